// add: dtypes, scalars, broadcasting and layouts.
#include <cmath>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Add = Checked;
UPSWEEP_INSTANTIATE(Add);

TEST_P(Add, Lengths) {
  for (const DType dtype : each_size) {
    for (const std::int64_t length : {0, 1, 7, 16, 63, 65, 1023, 4097, 300001}) {
      add(random.values(dtype, {length}), random.values(dtype, {length}), dtype);
    }
  }
}

TEST_P(Add, EveryPairOfDTypes) {
  for (const DType a : all_dtypes()) {
    for (const DType b : all_dtypes()) {
      const DType out = is_complex(a) && !is_complex(b) ? a : b;
      add(random.values(a, {3, 131}), random.values(b, {3, 131}), out);
      if (holds(float64, a) && holds(float64, b)) {
        add(random.values(b, {131}), random.values(a, {131}), float64);
      }
    }
  }
}

TEST_P(Add, EveryHalf) {
  for (const DType dtype : {float16, bfloat16}) {
    Array every = Array(uint16, {1 << 16}).fill([](std::int64_t i) { return i; });
    Array any = random.values(uint16, {4, 1 << 16});
    every.dtype = any.dtype = dtype;
    add(every, any, dtype);
    add(every.slice(0, 1, 65535), every.slice(0, 0, 65535), dtype);
    add(every, Array::scalar(-0.0), float32);
  }
}

TEST_P(Add, Scalars) {
  for (const DType dtype : all_dtypes()) {
    const Array x = random.values(dtype, {1001});
    add(x, Array::scalar(true), dtype);
    add(Array::scalar(-3), x, dtype);
    add(x, random.values(dtype, {}), dtype);
    if (dtype >= float16) add(x, Array::scalar(0.1), dtype);
    if (is_complex(dtype)) add(x, Array::scalar(std::complex(0.1, -7.0)), dtype);
  }
  EXPECT_EQ(add(Array::scalar(1), Array::scalar(2.5), float32).values(), Numbers{3.5});
}

TEST_P(Add, Broadcasts) {
  const std::pair<Dims, Dims> pairs[] = {{{300, 512}, {512}},    {{300, 513}, {300, 1}},
                                         {{20001, 3}, {3}},      {{20001, 3}, {20001, 1}},
                                         {{301, 1}, {1, 257}},   {{5, 1, 7, 1}, {6, 1, 33}},
                                         {{4, 70, 65}, {70, 1}}, {{0, 3}, {3}}};
  for (const DType dtype : {uint8, bfloat16, float32, complex64}) {
    for (const auto& [a, b] : pairs) add(random.values(dtype, a), random.values(dtype, b), dtype);
  }
}

TEST_P(Add, Transposed) {
  for (const DType dtype : each_size) {
    for (const Dims& shape : {Dims{256, 384}, Dims{131, 257}, Dims{3, 5001}, Dims{5001, 3}}) {
      const Array rows = random.values(dtype, shape);
      const Array columns = random.values(dtype, {shape[1], shape[0]}).transpose();
      add(rows, columns, dtype);
      add(columns, rows, dtype);
      add(columns, columns.flip(0), dtype);
      add(rows, rows, Array(dtype, {shape[1], shape[0]}).transpose());
    }
  }
  add(random.values(float32, {5, 40, 70}), random.values(float16, {70, 5, 40}).permute({1, 2, 0}),
      float32);
}

TEST_P(Add, ManyDimensions) {
  const Dims shape{2, 3, 2, 2, 3, 2, 2, 2, 3, 2, 2, 2};
  const Array a = random.values(float32, shape);
  add(a, random.values(float32, shape).permute({11, 8, 10, 9, 1, 7, 6, 5, 4, 3, 2, 0}), float32);
}

TEST_P(Add, SpecialValues) {
  const Numbers specials{0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 65504, 0x1.fep127};
  for (const DType dtype : real_floats) {
    const Array x = Array::of(dtype, specials);
    add(x, x.reshape({x.shape[0], 1}), dtype);
  }
}

}  // namespace
}  // namespace upsweep::test
