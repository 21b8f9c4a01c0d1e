// inclusive_scan with the caller's own types and operators, against a plain loop. Every operator is
// exact, and all but the maximum show any term that is missing, repeated or out of order.
#include <algorithm>
#include <cstring>

#include "support/backend.hpp"
#include "support/random.hpp"
#include "upsweep/cuda/inclusive_scan.cuh"

namespace upsweep::test {
namespace {

/// An operator of these tests also names its elements, and draws the one for a position.
struct Maximum {
  using Value = float;

  __host__ __device__ float operator()(float x, float y) const { return x < y ? y : x; }

  /// Negative, so that zero is no identity, and rising, so that the result keeps changing.
  static float draw(Random& random, std::int64_t position) {
    return static_cast<float>(position - (1 << 23) - random.below(1 << 22));
  }
};

/// Maps h to scale * h + shift, modulo 2^16. It is narrow enough for the ring kernel.
struct Composition {
  struct Value {
    std::uint16_t scale, shift;
    __host__ __device__ Value(std::uint32_t scale, std::uint32_t shift)
        : scale(scale), shift(shift) {}
  };
  static_assert(!std::is_default_constructible_v<Value>);

  __host__ __device__ Value operator()(Value first, Value then) const {
    const std::uint32_t scale = then.scale;
    return {scale * first.scale, scale * first.shift + then.shift};
  }

  /// An odd scale forgets nothing that came before it.
  static Value draw(Random& random, std::int64_t /*position*/) {
    return Value(random.below(1 << 16) | 1, random.below(1 << 16));
  }
};

/// 2 x 2 matrices modulo 2^32, which are wide enough to need the tile kernel.
struct MatrixProduct {
  struct alignas(16) Value {
    std::uint32_t a, b, c, d;
  };

  __host__ __device__ Value operator()(const Value& x, const Value& y) const {
    return {x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d, x.c * y.a + x.d * y.c,
            x.c * y.b + x.d * y.d};
  }

  /// An odd determinant keeps long products from decaying to zero.
  static Value draw(Random& random, std::int64_t /*position*/) {
    const auto entry = [&] { return static_cast<std::uint32_t>(random.below(1LL << 32)); };
    return {entry() | 1U, entry() & ~1U, entry(), entry() | 1U};
  }
};

/// Wrapping sums of vectors of any size, with a cross term that depends on the order and on the
/// functor's own state.
template <class Word, int Count>
struct TwistedSum {
  struct Value {
    Word word[Count];
  };

  Word twist;

  __host__ __device__ Value operator()(const Value& x, const Value& y) const {
    Value sum{};
    for (int i = 0; i < Count; ++i) sum.word[i] = x.word[i] + y.word[i];
    sum.word[Count - 1] += twist * x.word[0] * y.word[1];
    return sum;
  }

  static Value draw(Random& random, std::int64_t /*position*/) {
    Value value{};
    for (Word& word : value.word) word = static_cast<Word>(random.below(1LL << 62));
    return value;
  }
};

/// Random elements and their scan. Any start of the one gives that start of the other.
template <class Operator>
struct Sample {
  using Value = typename Operator::Value;

  Operator op;
  std::vector<Value> input;
  std::vector<Value> expected;

  Sample(Operator op, std::int64_t bytes) : op(op) {
    Random random;
    for (std::int64_t i = 0; i < bytes / std::int64_t{sizeof(Value)}; ++i) {
      input.push_back(Operator::draw(random, i));
      expected.push_back(i == 0 ? input[0] : op(expected.back(), input[i]));
    }
  }

  [[nodiscard]] std::int64_t size() const { return std::ssize(input); }
};

/// Where the arrays begin, in multiples of the element's alignment past a multiple of 256 bytes.
struct Placement {
  int input_shift = 0;
  int output_shift = 0;
  bool in_place = false;
};

class CustomOperator : public Backend {
 protected:
  /// No tile is as large as this.
  static constexpr std::int64_t tile_bytes = 48 << 10;

  template <class Visit>
  static void for_each_sample(std::int64_t bytes, Visit visit) {
    visit(Sample(Maximum{}, bytes));
    visit(Sample(Composition{}, bytes));
    visit(Sample(MatrixProduct{}, bytes));
    visit(Sample(TwistedSum<std::uint8_t, 3>{37}, bytes));
    visit(Sample(TwistedSum<std::uint32_t, 3>{1001}, bytes));
    visit(Sample(TwistedSum<std::uint64_t, 16>{77}, bytes));
  }

  template <class Operator>
  testing::AssertionResult scans(const Sample<Operator>& sample, std::int64_t count,
                                 Placement placement = {}) {
    using Value = typename Operator::Value;
    const std::int64_t bytes = count * sizeof(Value);
    const Array in(DType::uint8, {bytes}, placement.input_shift * alignof(Value));
    const Array out = placement.in_place
                          ? in
                          : Array(DType::uint8, {bytes}, placement.output_shift * alignof(Value));
    std::memcpy(&in.buffer->bytes[in.origin], sample.input.data(), bytes);
    testing::AssertionResult result = run({in}, out, [&](const Place& place) {
      inclusive_scan(std::get<Cuda>(place), static_cast<const Value*>(in.view().data),
                     static_cast<Value*>(out.view().data), count, sample.op);
    });
    const char* actual = &out.buffer->bytes[out.origin];
    const auto* expected = reinterpret_cast<const char*>(sample.expected.data());
    const std::int64_t equal = std::mismatch(actual, actual + bytes, expected).first - actual;
    if (result && equal < bytes) {
      result = testing::AssertionFailure() << "element " << equal / sizeof(Value) << " is wrong";
    }
    return result << ", of " << count << " with " << sizeof(Value) << " bytes aligned to "
                  << alignof(Value) << ", at shifts " << placement.input_shift << " and "
                  << placement.output_shift;
  }
};

INSTANTIATE_TEST_SUITE_P(, CustomOperator, testing::Values(Target{.gpu = true}),
                         testing::PrintToStringParamName());

TEST_P(CustomOperator, ShortVectors) {
  for_each_sample(tile_bytes, [&](const auto& sample) {
    for (int count = 0; count < 70; ++count) ASSERT_TRUE(scans(sample, count));
  });
}

// Whatever the tuning, a full tile is a multiple of 128 elements.
TEST_P(CustomOperator, TileBoundaries) {
  for_each_sample(2 * tile_bytes, [&](const auto& sample) {
    for (int count = 128; count < sample.size(); count += 128) {
      for (const int extra : {-1, 0, 1}) ASSERT_TRUE(scans(sample, count + extra));
    }
  });
}

TEST_P(CustomOperator, HundredsOfTilesKeepTheirOrder) {
  for_each_sample(320 * tile_bytes,
                  [&](const auto& sample) { EXPECT_TRUE(scans(sample, sample.size())); });
}

TEST_P(CustomOperator, UnalignedPointers) {
  for_each_sample(3 * tile_bytes, [&](const auto& sample) {
    for (const int input_shift : {0, 1, 3, 14}) {
      for (const int output_shift : {0, 1, 6, 15}) {
        ASSERT_TRUE(scans(sample, 9, {input_shift, output_shift}));
        ASSERT_TRUE(scans(sample, sample.size() - 1, {input_shift, output_shift}));
      }
    }
  });
}

TEST_P(CustomOperator, InPlace) {
  for_each_sample(20 * tile_bytes, [&](const auto& sample) {
    for (const int shift : {0, 1}) {
      EXPECT_TRUE(scans(sample, 100, {.input_shift = shift, .in_place = true}));
      EXPECT_TRUE(scans(sample, sample.size(), {.input_shift = shift, .in_place = true}));
    }
  });
}

TEST_P(CustomOperator, InAGraph) {
  captured = true;
  for_each_sample(20 * tile_bytes, [&](const auto& sample) {
    EXPECT_TRUE(scans(sample, 100));
    EXPECT_TRUE(scans(sample, sample.size()));
  });
}

TEST_P(CustomOperator, EachCallUsesItsOwnFunctor) {
  for (const std::uint32_t twist : {3, 5}) {
    const Sample sample(TwistedSum<std::uint32_t, 3>{twist}, 3 * tile_bytes);
    EXPECT_TRUE(scans(sample, sample.size()));
  }
}

TEST_P(CustomOperator, BadArgumentsThrowAndWriteNothing) {
  const Array array = Random().values(DType::float32, {16});
  EXPECT_TRUE(run({array}, std::nullopt, [&](const Place& place) {
    auto* data = static_cast<float*>(array.view().data);
    const auto scan = [&](const float* in, float* out, std::int64_t count) {
      inclusive_scan(std::get<Cuda>(place), in, out, count, Maximum{});
    };
    EXPECT_THROW(scan(data, data, -1), std::invalid_argument);
    EXPECT_THROW(scan(data, data, std::int64_t{1} << 62), std::invalid_argument);
    EXPECT_THROW(scan(nullptr, data, 8), std::invalid_argument);
    EXPECT_THROW(scan(data, nullptr, 8), std::invalid_argument);
    EXPECT_THROW(scan(data, data + 7, 8), std::invalid_argument);
    EXPECT_THROW(scan(data + 7, data, 8), std::invalid_argument);
    EXPECT_THROW(inclusive_scan(Cuda{.device = 1000}, data, data, 8, Maximum{}), CudaError);
    EXPECT_NO_THROW(scan(nullptr, nullptr, 0));
  }));
}

}  // namespace
}  // namespace upsweep::test
