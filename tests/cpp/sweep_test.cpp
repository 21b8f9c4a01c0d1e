// Random shapes, layouts, dtypes and options. Each case has a seed of its own.
#include <utility>

#include "support/checked.hpp"

namespace upsweep::test {
namespace {

using enum DType;

using Sweep = Checked;
UPSWEEP_INSTANTIATE(Sweep);

/// Mostly small, since most faults are at edges and the oracle is slow.
Dims draw_shape(Random& random) {
  std::int64_t budget = random.one_in(25) ? 400000 : 20000;
  Dims shape;
  for (std::int64_t rank = 1 + random.below(4); rank > 0; --rank) {
    std::int64_t size = random.extent(budget);
    if (size > 16 && random.one_in(3)) size -= size % 16;
    budget /= size;
    shape.insert(static_cast<int>(random.below(shape.size() + 1)), size);
  }
  return shape;
}

/// A shape that broadcasts to `shape`.
Dims draw_part(Random& random, Dims shape) {
  if (random.one_in(2)) return shape;
  for (std::int64_t& size : shape) size = random.one_in(2) ? 1 : size;
  if (!shape.empty() && random.one_in(3)) shape.take(0);
  return shape;
}

DType draw_result(Random& random, DType input) {
  while (!random.one_in(3)) {
    const DType result = random.pick(all_dtypes());
    if (holds(result, input)) return result;
  }
  return input;
}

Array draw_values(Random& random, DType dtype, const Dims& shape) {
  return random.fill(random.input_layout(dtype, shape));
}

Scan draw_scan(Random& random, const Dims& shape, DType result) {
  Scan options{.axis = static_cast<int>(random.below(shape.size())), .reverse = random.one_in(3)};
  const std::int64_t length = shape[options.axis];
  Dims starts = shape;
  if (random.one_in(4)) {
    const std::int64_t mean = random.extent(length);
    options.offsets = random.offsets(length, mean, random.one_in(2) ? int32 : int64);
    starts[options.axis] = options.offsets->shape[0] - 1;
  } else {
    starts.take(options.axis);
  }
  if (random.one_in(3)) {
    options.initial = random.one_in(3) ? Array::scalar(7)
                                       : draw_values(random, result, draw_part(random, starts));
  }
  return options;
}

void draw_cumsum(Checked& test, Random& random) {
  const DType dtype = random.one_in(4) ? float32 : random.pick(all_dtypes());
  const Array x = draw_values(random, dtype, draw_shape(random));
  const DType result = draw_result(random, dtype);
  Scan options = draw_scan(random, x.shape, result);
  options.exclusive = random.one_in(3);
  options.include_initial = !options.exclusive && !options.offsets && random.one_in(4);
  test.cumsum(x, random.output_layout(result, shape_of_cumsum(x.shape, options)), options);
}

void draw_sum(Checked& test, Random& random) {
  const DType dtype = random.one_in(4) ? float32 : random.pick(all_dtypes());
  const Array x = draw_values(random, dtype, draw_shape(random));
  const Scan scan = draw_scan(random, x.shape, dtype);
  Dims axes{scan.axis};
  for (int d = 0; d < x.rank() && !scan.offsets; ++d) {
    if (d != scan.axis && random.one_in(4)) axes.push_back(d);
  }
  const Reduction options{.axes = axes, .keepdims = random.one_in(2), .offsets = scan.offsets};
  test.sum(x, random.output_layout(draw_result(random, dtype), shape_of_sum(x.shape, options)),
           options);
}

void draw_add(Checked& test, Random& random) {
  const DType dtype = random.pick(all_dtypes());
  const DType result = draw_result(random, dtype);
  Array a = draw_values(random, dtype, draw_shape(random));
  Array b = draw_values(random, result, draw_part(random, a.shape));
  const Array out = random.output_layout(result, a.shape);
  if (random.one_in(2)) std::swap(a, b);
  test.add(a, b, out);
}

void draw_recurrence(Checked& test, Random& random) {
  const DType dtype = random.pick(real_floats);
  const Array b = draw_values(random, dtype, draw_shape(random));
  const DType result = random.one_in(4) ? random.pick(real_floats) : dtype;
  const Scan options = draw_scan(random, b.shape, result);
  Array a = Array::scalar(-0.9999);
  if (!random.one_in(4)) {
    // A factor that repeats along the axis must not exceed one, or the state would overflow.
    a = random.input_layout(dtype, draw_part(random, b.shape));
    if (a.step(options.axis, b.rank()) == 0) {
      a.fill([&](std::int64_t) { return 1 - random.unit() / 64; });
    } else {
      random.fill_gates(a, b.shape[options.axis]);
    }
  }
  if (random.one_in(5)) {
    test.linear_total(a, b, {.axis = options.axis, .reverse = options.reverse});
  } else {
    test.linear_scan(a, b, random.output_layout(result, b.shape), options);
  }
}

/// With --gtest_shuffle, cases differ with --gtest_random_seed and from one repeat to the next.
void sweep(Checked& test, void (*draw)(Checked&, Random&), int count) {
  const int round = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  for (int i = 0; i < count; ++i) {
    const std::uint64_t seed = std::uint64_t{1000000} * round + i;
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    draw(test, random);
  }
}

TEST_P(Sweep, Cumsum) { sweep(*this, draw_cumsum, 1000); }
TEST_P(Sweep, Sum) { sweep(*this, draw_sum, 600); }
TEST_P(Sweep, Add) { sweep(*this, draw_add, 400); }
TEST_P(Sweep, Recurrence) { sweep(*this, draw_recurrence, 600); }

TEST_P(Sweep, UnderGraphCapture) {
  if (!on_gpu()) GTEST_SKIP() << "only the GPU has graphs";
  captured = true;
  for (const auto draw : {draw_cumsum, draw_sum, draw_add, draw_recurrence}) sweep(*this, draw, 60);
}

}  // namespace
}  // namespace upsweep::test
