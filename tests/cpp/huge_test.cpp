// Arrays past 2^32 elements. Tests skip where memory is short.
#include <algorithm>
#include <cmath>

#include "support/backend.hpp"

namespace upsweep::test {
namespace {

using enum DType;

constexpr std::int64_t past_32_bits = (std::int64_t{1} << 32) + 70001;

/// Fills and checks its array a piece at a time, since a second copy might not fit.
class Huge : public Backend {
 protected:
  static constexpr std::int64_t piece = 1 << 22;

  /// Makes an array of `count` copies of `value`, or marks the test as skipped.
  template <class T>
  T* make(std::int64_t count, T value) {
    const std::int64_t bytes = count * std::int64_t{sizeof(T)};
    if (bytes > Memory::available(on_gpu())) {
      [&] { GTEST_SKIP() << "needs " << (bytes >> 30) << " GiB"; }();
      return nullptr;
    }
    const Memory& memory = memories_.emplace_back(on_gpu(), bytes);
    const std::vector<T> values(piece, value);
    for (std::int64_t i = 0; i < count; i += piece) {
      memory.write(i * sizeof(T), values.data(), std::min(piece, count - i) * sizeof(T));
    }
    return reinterpret_cast<T*>(memory.data());
  }

  /// Expects `accepts(index, value)` for pieces of the array made last: those at both ends, on
  /// both sides of each multiple of 2^31, and some between.
  template <class T, class Accepts>
  void expect_last(Accepts accepts) {
    const Memory& memory = memories_.back();
    const std::int64_t count = memory.size() / std::int64_t{sizeof(T)};
    std::vector<T> values(piece);
    for (std::int64_t first = 0; first < count; first += piece) {
      if ((first / piece + 1) % 128 > 1 && first + piece < count) continue;
      const std::int64_t size = std::min(piece, count - first);
      memory.read(first * sizeof(T), values.data(), size * sizeof(T));
      for (std::int64_t i = 0; i < size; ++i) {
        if (!accepts(first + i, values[i])) FAIL() << "element " << first + i << " is wrong";
      }
    }
  }

 private:
  std::vector<Memory> memories_;
};
UPSWEEP_INSTANTIATE(Huge);

using Byte = std::uint8_t;

TEST_P(Huge, TotalDoesNotStall) {
  const std::int64_t count = 1 << 28;
  auto* x = make(count, 1.0F);
  if (IsSkipped()) return;
  launch([&](const Place& place) { cumsum(place, {x, count}, {x, count}); });
  expect_last<float>(
      [](std::int64_t i, float value) { return value == static_cast<float>(i + 1); });
}

TEST_P(Huge, Vector) {
  auto* x = make<Byte>(past_32_bits, 3);
  if (IsSkipped()) return;
  const View view(x, past_32_bits);
  launch([&](const Place& place) { cumsum(place, view, view, {.reverse = true}); });
  expect_last<Byte>([](std::int64_t i, Byte value) {
    return value == static_cast<Byte>(3 * (past_32_bits - i));
  });
}

TEST_P(Huge, RowsAndColumns) {
  const std::int64_t width = 70001;
  const Dims shape{past_32_bits / width + 1, width};
  auto* x = make<Byte>(shape[0] * width, 1);
  if (IsSkipped()) return;
  const View view(x, shape);
  launch([&](const Place& place) {
    cumsum(place, view, view, {.axis = 1});
    cumsum(place, view, view, {.axis = 0});
  });
  expect_last<Byte>([&](std::int64_t i, Byte value) {
    return value == static_cast<Byte>((i / width + 1) * (i % width + 1));
  });
}

TEST_P(Huge, Sums) {
  const std::int64_t rows = past_32_bits / 3;
  auto* x = make<Byte>(past_32_bits, 255);
  auto* totals = make<std::int64_t>(4, 0);
  if (IsSkipped()) return;
  launch([&](const Place& place) {
    sum(place, {x, past_32_bits}, totals);
    sum(place, {x, Dims{rows, 3}}, {totals + 1, 3}, {.axes = Dims{0}});
  });
  expect_last<std::int64_t>([&](std::int64_t i, std::int64_t value) {
    return value == 255 * (i == 0 ? past_32_bits : rows);
  });
}

TEST_P(Huge, SumsOfWideColumnsAndOfSegments) {
  const std::int64_t width = 301;
  const std::int64_t rows = past_32_bits / width;
  const std::int64_t edges[] = {0, 1000, past_32_bits - 1000, past_32_bits};
  const Memory offsets(on_gpu(), sizeof(edges));
  offsets.write(0, edges, sizeof(edges));
  auto* x = make<Byte>(past_32_bits, 255);
  auto* totals = make<std::int64_t>(3 + width, 0);
  if (IsSkipped()) return;
  launch([&](const Place& place) {
    sum(place, {x, past_32_bits}, {totals, 3}, {.offsets = ConstView(offsets.data(), int64, {4})});
    sum(place, {x, Dims{rows, width}}, {totals + 3, width}, {.axes = Dims{0}});
  });
  expect_last<std::int64_t>([&](std::int64_t i, std::int64_t value) {
    return value == 255 * (i < 3 ? edges[i + 1] - edges[i] : rows);
  });
}

TEST_P(Huge, Segments) {
  const std::int64_t edge = past_32_bits - 1000;
  const std::int64_t edges[] = {0, edge, past_32_bits};
  const Memory offsets(on_gpu(), sizeof(edges));
  offsets.write(0, edges, sizeof(edges));
  auto* x = make<Byte>(past_32_bits, 1);
  if (IsSkipped()) return;
  const View view(x, past_32_bits);
  launch([&](const Place& place) {
    cumsum(place, view, view, {.offsets = ConstView(offsets.data(), int64, {3})});
  });
  expect_last<Byte>([&](std::int64_t i, Byte value) {
    return value == static_cast<Byte>(i < edge ? i + 1 : i + 1 - edge);
  });
}

TEST_P(Huge, Add) {
  auto* x = make<Byte>(past_32_bits, 3);
  if (IsSkipped()) return;
  const ConstView view(x, past_32_bits);
  launch([&](const Place& place) { add(place, view, view, {x, past_32_bits}); });
  expect_last<Byte>([](std::int64_t, Byte value) { return value == 6; });
}

TEST_P(Huge, Recurrence) {
  constexpr Float16 one{0x3c00};
  auto* x = make(past_32_bits, one);
  if (IsSkipped()) return;
  const View view(x, past_32_bits);
  launch([&](const Place& place) { linear_scan(place, -1.0, view, view); });
  expect_last<Float16>([&](std::int64_t i, Float16 value) {
    return (value.bits & 0x7fff) == (i % 2 == 0 ? one.bits : 0);
  });
}

TEST_P(Huge, PositionsPast32Bits) {
  const Dims shape{65536, 100000};
  auto* x = make(shape[0] * shape[1], 1e-5F);
  if (IsSkipped()) return;
  launch([&](const Place& place) { cumsum(place, {x, shape}, {x, shape}, {.axis = 1}); });
  expect_last<float>([&](std::int64_t i, float value) {
    return value == static_cast<float>(static_cast<double>(i % shape[1] + 1) * double{1e-5F});
  });
}

TEST_P(Huge, OffsetsPast32Bits) {
  const Dims shape{309504, 1, 16384};
  auto* x = make(shape[0] * shape[2], 0.0F);
  if (IsSkipped()) return;
  auto* out = make(shape[0] * shape[2], NAN);
  if (IsSkipped()) return;
  launch([&](const Place& place) { cumsum(place, {x, shape}, {out, shape}, {.axis = 1}); });
  expect_last<float>([](std::int64_t, float value) { return value == 0; });
}

}  // namespace
}  // namespace upsweep::test
