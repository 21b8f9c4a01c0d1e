#include "stress/cases.hpp"

#include "support/checked.hpp"
#include "support/options.hpp"

namespace upsweep::test {
namespace {

using enum DType;

Case cumsum_case(const char* name, const Array& x, const Array& out, const Scan& options = {}) {
  return {name, with_options({x}, options), out,
          [=](const Place& place, const View& view) {
            cumsum(place, x.view(), view, translate<CumsumOptions>(options));
          },
          [=] { return oracle::cumsum(x, out, options); }};
}

Case cumsum_case(const char* name, const Array& x, DType dtype, const Scan& options = {}) {
  return cumsum_case(name, x, Array(dtype, shape_of_cumsum(x.shape, options)), options);
}

Case sum_case(const char* name, const Array& x, DType dtype, const Reduction& options = {}) {
  const Array out(dtype, shape_of_sum(x.shape, options));
  return {
      name, with_options({x}, {.offsets = options.offsets}), out,
      [=](const Place& place, const View& view) { sum(place, x.view(), view, translate(options)); },
      [=] { return oracle::sum(x, out, options); }};
}

Case add_case(const char* name, const Array& a, const Array& b, std::int64_t shift = 0) {
  const Array out(a.dtype, a.shape, shift);
  return {name,
          {a, b},
          out,
          [=](const Place& place, const View& view) { add(place, a.input(), b.input(), view); },
          [=] { return oracle::add(a, b, out); }};
}

Case linear_scan_case(const char* name, const Array& a, const Array& b, const Scan& options = {}) {
  const Array out(b.dtype, b.shape);
  return {name, with_options({a, b}, options), out,
          [=](const Place& place, const View& view) {
            linear_scan(place, a.input(), b.view(), view, translate<LinearScanOptions>(options));
          },
          [=] { return oracle::linear_scan(a, b, out, options); }};
}

Case linear_total_case(const char* name, const Array& a, const Array& b) {
  const Array out(float64, {3});
  return {
      name,
      {a, b},
      out,
      [=](const Place& place, const View& view) { linear_total(place, a.input(), b.view(), view); },
      [=] { return oracle::linear_total(a, b, out, {}); }};
}

}  // namespace

// Sizes are the least that do the job, since racecheck is slow.
std::vector<Case> make_cases() {
  Random random;
  const Array offsets = random.offsets(100'001, 40);
  return {
      cumsum_case("ring_one_tile_each", random.values(float32, {50'001}, 1), float32),
      cumsum_case("ring_without_tickets", random.values(float64, {1000, 521}), float64,
                  {.axis = 1, .reverse = true}),
      cumsum_case("ring_widening", random.values(int8, {3, 20'001}, 3), int64,
                  {.axis = 1, .include_initial = true}),

      cumsum_case("tiles_unchained", random.values(float32, {301, 257}), float32, {.axis = 1}),
      cumsum_case("tiles_chained_direct", random.values(float32, {5001, 32}), float32),
      cumsum_case("tiles_chained_staged", random.values(float64, {30'001, 3}), float64,
                  {.exclusive = true, .initial = random.values(float64, {3})}),
      cumsum_case("tiles_overlapping_warps", random.values(float32, {701, 131}), float32),
      cumsum_case("tiles_overlapping_strips", random.values(float16, {701, 131}), float16),
      cumsum_case("tiles_complex", random.values(complex64, {20'001}), complex64),
      cumsum_case("tiles_short_lines", random.values(int16, {5001, 3}), int32,
                  {.axis = 1, .include_initial = true}),
      cumsum_case("tiles_unaligned_chunks", random.values(float16, {301, 131}).slice(1, 2, 129),
                  Array(float16, {301, 133}, 1).slice(1, 4, 129), {.axis = 1}),
      cumsum_case("tiles_unaligned_pieces", random.values(float32, {41, 703}).slice(1, 2, 701),
                  Array(float32, {41, 703}).slice(1, 2, 701), {.axis = 1, .reverse = true}),
      cumsum_case("tiles_shifted_to_the_last_byte", random.values(uint8, {2, 150}, 15),
                  Array(uint8, {2, 154}, 11).slice(1, 0, 150), {.axis = 0}),
      cumsum_case("tiles_strided", random.values(bfloat16, {60'001}).slice(0, 0, 20'001, 3),
                  Array(float32, {40'001}).slice(0, 0, 20'001, 2)),
      cumsum_case("tiles_segmented", random.values(float32, {100'001}), float32,
                  {.offsets = random.offsets(100'001, 5000, int32)}),
      cumsum_case("tiles_segmented_initial", random.values(int32, {100'001}), int32,
                  {.reverse = true,
                   .initial = random.values(int32, {offsets.shape[0] - 1}),
                   .offsets = offsets}),

      sum_case("sum_vector", random.values(float32, {300'001}), float32),
      sum_case("sum_unaligned_rows", random.values(uint8, {9, 5003}, 1), uint64, {.axes = Dims{1}}),
      sum_case("sum_short_lines", random.values(float32, {3001, 5}), float32, {.axes = Dims{1}}),
      sum_case("sum_short_rows", random.values(float16, {301, 101}), float16, {.axes = Dims{1}}),
      sum_case("sum_narrow_columns", random.values(float64, {30'001, 3}), float64,
               {.axes = Dims{0}}),
      sum_case("sum_wide_columns", random.values(float32, {901, 516}), float32, {.axes = Dims{0}}),
      sum_case("sum_ragged_columns", random.values(uint8, {2001, 301}, 1), int32,
               {.axes = Dims{0}}),
      sum_case("sum_through_a_temporary", random.values(float32, {31, 7, 129}), float32,
               {.axes = Dims{0, 2}}),
      sum_case("sum_segments", random.values(float32, {100'001}), float32,
               {.offsets = random.offsets(100'001, 20)}),
      sum_case("sum_long_segments", random.values(float16, {300'001}), float16,
               {.offsets = random.offsets(300'001, 50'000)}),
      sum_case("sum_segmented_columns", random.values(float32, {3001, 40}), float32,
               {.axes = Dims{0}, .offsets = random.offsets(3001, 300)}),

      add_case("add_vectors", random.values(float16, {50'003}), random.values(float16, {50'003})),
      add_case("add_broadcast", random.values(float64, {101, 333}), random.values(int32, {333}), 1),
      add_case("add_scalar", random.values(uint8, {50'003}, 5), Array::scalar(3), 2),
      add_case("add_transposed", random.values(float32, {130, 257}),
               random.values(float32, {257, 130}).transpose()),

      linear_scan_case("recurrence_vector", random.gates(float32, {50'001}),
                       random.values(float32, {50'001})),
      linear_scan_case("recurrence_segmented_columns", Array::scalar(0.99),
                       random.values(float32, {2001, 33}), {.offsets = random.offsets(2001, 200)}),
      linear_total_case("recurrence_total", random.gates(float64, {20'001}),
                        random.values(float64, {20'001})),

      // This fills every stage of every ring of an H100, and then some again.
      cumsum_case("ring_reusing_stages", random.values(float64, {3'600'001}), float64),
  };
}

}  // namespace upsweep::test
