// Every operation on misaligned, strided and overlapping arrays.
#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Layout = Checked;
UPSWEEP_INSTANTIATE(Layout);

/// Runs every operation along an axis of `x`, into arrays laid out as `out` is.
void check_all(Checked& test, const Array& x, const Array& out, int axis) {
  test.cumsum(x, out.snapshot(), {.axis = axis});
  test.cumsum(x, out.snapshot(), {.axis = axis, .exclusive = true, .reverse = true});
  test.sum(x, out.snapshot().slice(axis, 0, 1), {.axes = Dims{axis}, .keepdims = true});
  test.add(x, test.random.values(x.dtype, x.shape), out.snapshot());
  if (!is_float(x.dtype)) return;
  test.linear_scan(test.random.gates(x.dtype, x.shape, axis), x, out.snapshot(), {.axis = axis});
}

/// Poisoned arrays of one shape, with each kind of stride.
std::vector<Array> layouts(DType dtype, std::int64_t rows, std::int64_t columns) {
  const Array dense(dtype, {rows, columns});
  return {dense,
          dense.flip(0),
          dense.flip(1),
          Array(dtype, {columns, rows}).transpose(),
          Array(dtype, {rows, columns + 3}).slice(1, 1, columns),
          Array(dtype, {rows, 2 * columns}).slice(1, 0, columns, 2)};
}

TEST_P(Layout, EveryMisalignmentOfVectors) {
  for (const DType dtype : each_size) {
    const std::int64_t shifts = 16 / size_of(dtype);
    for (std::int64_t from = 0; from < shifts; ++from) {
      for (std::int64_t to = 0; to < shifts; ++to) {
        const Dims shape{from == to || from * to == 0 ? 40000 / size_of(dtype) : 100};
        check_all(*this, random.values(dtype, shape, from), Array(dtype, shape, to), 0);
      }
    }
  }
}

TEST_P(Layout, EveryMisalignmentOfMatricesAndWiderOutputs) {
  for (std::int64_t shift = 0; shift < 32; ++shift) {
    const Dims shape{70, shift % 2 == 0 ? 128 : 131};
    for (const int axis : {0, 1}) {
      check_all(*this, random.values(bfloat16, shape, shift), Array(float32, shape, shift / 3),
                axis);
    }
  }
}

TEST_P(Layout, RowsThatEndWithinASector) {
  const std::pair<DType, DType> pairs[] = {
      {uint8, uint8},     {uint8, int32}, {float16, float16}, {bfloat16, float32},
      {float32, float32}, {int32, int64}, {float64, float64}};
  for (const auto& [dtype, result] : pairs) {
    for (const std::int64_t columns : {33, 57, 64, 65, 107, 131, 301}) {
      for (const std::int64_t steps : {9, 40, 100, 700}) {
        const Array x = random.values(dtype, {steps < 100 ? 3 : 1, steps, columns}, steps % 3);
        check_all(*this, x, Array(result, x.shape, columns % 3), 1);
        cumsum(x, result, {.axis = 1, .include_initial = true});
        cumsum(x, x, {.axis = 1});
      }
    }
  }
}

void check_strides(Checked& test, DType dtype, std::int64_t rows, std::int64_t columns) {
  std::vector<Array> inputs = layouts(dtype, rows, columns);
  inputs.push_back(Array(dtype, {1, columns}).repeat(0, rows));
  inputs.push_back(Array(dtype, {rows, 1}).repeat(1, columns));
  for (const Array& x : inputs) {
    for (const Array& out : layouts(dtype, rows, columns)) {
      for (const int axis : {0, 1}) check_all(test, test.random.fill(x), out, axis);
    }
  }
}

TEST_P(Layout, EveryPairOfStridesOnASquare) { check_strides(*this, float32, 67, 130); }
TEST_P(Layout, EveryPairOfStridesOnAStrip) { check_strides(*this, float64, 4500, 3); }
TEST_P(Layout, EveryPairOfStridesOfComplexNumbers) { check_strides(*this, complex64, 33, 50); }

TEST_P(Layout, PermutationsOfThreeDimensions) {
  const Dims orders[] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
  for (const Dims& order : orders) {
    const Array x = random.values(float32, {5, 37, 66}).permute(order);
    for (const int axis : {0, 1, 2}) check_all(*this, x, Array(float32, x.shape), axis);
  }
}

TEST_P(Layout, ManyDimensionsThatDoNotMerge) {
  Array x = random.values(float32, {3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3});
  for (int d = 0; d < x.rank(); ++d) x = x.slice(d, 0, 2);
  for (const int axis : {0, 5, 10}) check_all(*this, x, Array(float32, x.shape), axis);
  sum(x, float32);
}

TEST_P(Layout, InPlace) {
  for (const Dims& shape :
       {Dims{1, 300001, 1}, Dims{900, 7, 1}, Dims{1, 70001, 3}, Dims{2, 900, 130}}) {
    const auto fresh = [&] { return random.values(float32, shape, 1); };
    const Array offsets = random.offsets(shape[1], 50);
    for (const Scan& options :
         {Scan{.axis = 1}, Scan{.axis = 1, .exclusive = true, .reverse = true},
          Scan{.axis = 1, .exclusive = true, .offsets = offsets}}) {
      const Array x = fresh();
      cumsum(x, x, options);
    }
    const Array a = random.gates(float32, shape, 1);
    const Array b = fresh();
    linear_scan(a, b, b, {.axis = 1});
    linear_scan(a, fresh(), a, {.axis = 1});
    add(b, b, b);
    add(fresh(), b, b);
  }
}

TEST_P(Layout, OverlapGivesWhatNoOverlapWould) {
  const std::int64_t length = 40001;
  for (const std::int64_t shift : {1, 5, 9000}) {
    const Array whole = random.values(float32, {length + shift});
    const Array low = whole.slice(0, 0, length);
    const Array high = whole.slice(0, shift, length);
    for (const auto& [x, out] : {std::pair(low, high), {high, low}, {low, low.flip(0)}}) {
      cumsum(random.fill(x), out);
      add(random.fill(x), random.values(float32, {length}), out);
      linear_scan(Array::scalar(0.5), random.fill(x), out);
    }
  }
  const Array square = random.values(float32, {150, 150});
  add(square, square.transpose(), square);
  add(square, square.slice(0, 0, 1), square);
  cumsum(square, square.transpose());
  cumsum(random.values(float32, {150, 150}), square,
         {.initial = square.slice(0, 0, 1).reshape({150})});
  sum(square, square.slice(0, 3, 1), {.axes = Dims{0}, .keepdims = true});
}

TEST_P(Layout, OutputOverlapsANarrowerInputOrGrowsOverIt) {
  const Array wide = random.values(int64, {20001});
  Array narrow = wide;
  narrow.dtype = int32;
  cumsum(narrow, wide);
  cumsum(wide.slice(0, 0, 20000), wide, {.include_initial = true});
  cumsum(wide.slice(0, 1, 20000), wide, {.reverse = true, .include_initial = true});
}

}  // namespace
}  // namespace upsweep::test
