// The GPU's plans are host code, so they are checked here with no GPU, over many drawn layouts.
#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

#include "core/check.hpp"
#include "core/fold.hpp"
#include "upsweep/cuda/plan_map.hpp"
#include "upsweep/cuda/plan_parts.hpp"
#include "upsweep/cuda/plan_stretches.hpp"

namespace upsweep::gpu {
namespace {

constexpr Chip h100{132, 226 * 1024};
constexpr Chip l4{58, shared_limit};

/// Plans never read the arrays, so any address will do.
char* address(std::int64_t value) {
  return reinterpret_cast<char*>(value);  // NOLINT(performance-no-int-to-ptr)
}

struct Case {
  detail::AxisProblem problem;
  KernelTraits traits{};
  std::string description;
};

struct Types {
  DType input;
  DType output;
};

constexpr std::array<Types, 7> type_pairs = {{{DType::uint8, DType::uint8},
                                              {DType::uint8, DType::int64},
                                              {DType::float16, DType::float16},
                                              {DType::bfloat16, DType::float32},
                                              {DType::float32, DType::float32},
                                              {DType::int32, DType::int64},
                                              {DType::float64, DType::float64}}};

/// A scan or a sum along axis 1.
Case make_case(const ConstView& x, const ConstView& out, Kernel kernel, bool reverse = false) {
  core::Operands operands(x.shape);
  operands.bind(role::input, x);
  operands.bind(role::output, out);
  return {kernel == Kernel::scan ? operands.fold_scan(detail::Operation::cumsum, 1, reverse)
                                 : operands.fold_reduction(detail::Operation::sum, 1, false),
          {kernel, size_of(x.dtype), size_of(out.dtype), 8},
          core::to_string(x.shape) + core::to_string(x.strides) + core::to_string(out.strides) +
              std::string(name_of(x.dtype)) + " to " + std::string(name_of(out.dtype))};
}

Case contiguous(const Dims& shape, Types types, Kernel kernel, std::int64_t shift = 0) {
  const Dims result = kernel == Kernel::scan ? shape : Dims{shape[0], 1, shape[2]};
  return make_case({address(4096 + shift * size_of(types.input)), types.input, shape},
                   {address(1 << 20), types.output, result}, kernel);
}

class Draw {
 public:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  std::int64_t size(int most_bits) { return 1 + below(std::int64_t{1} << below(most_bits + 1)); }
  Types types() { return type_pairs[below(type_pairs.size())]; }

  /// A view in any order of dimensions, with gaps and negative strides.
  ConstView view(const Dims& shape, DType type) {
    std::array<int, 3> order = {2, 1, 0};
    if (below(3) == 0) std::shuffle(order.begin(), order.end(), engine_);
    Dims strides = shape;
    std::int64_t stride = below(6) == 0 ? 2 : 1;
    for (const int d : order) {
      strides[d] = below(6) == 0 ? -stride : stride;
      stride = stride * shape[d] + (below(3) == 0 ? below(9) : 0);
    }
    return {address((std::int64_t{1} << 50) + below(2) * below(16) * size_of(type)), type, shape,
            strides};
  }

  Case scan() {
    const Dims shape = {size(10), size(14), size(10)};
    const Types pair = types();
    const ConstView x = view(shape, pair.input);
    return make_case(x, view(shape, pair.output), Kernel::scan, below(2) == 0);
  }

 private:
  std::mt19937_64 engine_{2027};
};

TEST(Plan, DivisorIsExact) {
  Draw draw;
  for (int i = 0; i < 100000; ++i) {
    const auto divisor =
        static_cast<std::uint32_t>(std::min<std::int64_t>(draw.size(31), INT32_MAX));
    const auto multiple = static_cast<std::uint32_t>(draw.below(INT32_MAX)) / divisor * divisor;
    for (const std::uint32_t number : {multiple, std::max(multiple, 1U) - 1, 0x7fffffffU}) {
      ASSERT_EQ(Divisor(divisor).divide(number), number / divisor) << number << " / " << divisor;
    }
  }
}

/// No two elements of the operand's first tile share memory, and all lie within [begin, end).
void expect_own_memory(const Tiling& tiling, int operand, int size, int begin, int end) {
  const Staging& staging = tiling.staging[operand];
  const auto lowest =
      reinterpret_cast<std::int64_t>(tiling.operands[operand].data) + staging.full.global_shift;
  const int skew =
      staging.transfer == Transfer::elements ? 0 : static_cast<int>(lowest % chunk_bytes);
  const int origin = staging.base + skew - staging.full.shared_shift;
  // A chunk of shared memory is loaded whole, so it must mirror one chunk of global memory.
  const bool mirrors = operand == role::input && staging.transfer != Transfer::elements;
  std::vector<std::int64_t> source(end / chunk_bytes + 1, -1);
  std::vector<bool> taken(end);
  for (int row = 0; row < tiling.dims[dim::batch].extent; ++row) {
    for (int step = 0; step < tiling.dims[dim::step].extent; ++step) {
      for (int column = 0; column < tiling.dims[dim::column].extent; ++column) {
        const int at = origin + staging.offset(column, step, row);
        ASSERT_TRUE(at >= begin && at + size <= end && at % size == 0 && !taken[at]) << at;
        taken[at] = true;
        if (!mirrors) continue;
        const std::int64_t global = lowest - staging.full.global_shift +
                                    column * tiling.dims[dim::column].stride[operand] +
                                    step * tiling.dims[dim::step].stride[operand] +
                                    row * tiling.dims[dim::batch].stride[operand];
        std::int64_t& chunk = source[at / chunk_bytes];
        ASSERT_TRUE((global - at) % chunk_bytes == 0 &&
                    (chunk < 0 || chunk == global / chunk_bytes));
        chunk = global / chunk_bytes;
      }
    }
  }
}

TEST(Plan, TilesCoverAnyLayoutAndFitEveryChip) {
  Draw draw;
  for (int i = 0; i < 3000; ++i) {
    const Case each = draw.scan();
    SCOPED_TRACE(each.description);
    const Tiling tiling = plan_tiles(each.problem, each.traits, l4);
    ASSERT_LE(tiling.shared_bytes, l4.shared_bytes);
    for (const TiledDim& tiled : tiling.dims) {
      ASSERT_LE(tiled.extent, tiled.size);
      ASSERT_EQ(tiled.tiles.value,
                ceil_div(tiled.size - tiled.overlap, tiled.extent - tiled.overlap));
    }
    ASSERT_GE(tiling.runs.value * tiling.run_steps.value, tiling.dims[dim::step].extent);
    ASSERT_EQ(tiling.tree.levels > 0, tiling.dims[dim::step].tiles.value > 1);
    if (tiling.cooperative) {
      ASSERT_LE(tiling.runs.value * tiling.columns.value * tiling.dims[dim::batch].extent,
                tile_threads);
    }
    const Staging& output = tiling.staging[role::output];
    const bool own_region = output.transfer != Transfer::none && !output.over_input;
    expect_own_memory(tiling, role::input, each.traits.input_size, 0,
                      own_region ? output.base : tiling.states);
    if (own_region) {
      expect_own_memory(tiling, role::output, each.traits.output_size, output.base, tiling.states);
    }
    if (HasFatalFailure()) return;
  }
}

struct Summary {
  /// Which kernel runs, and everything in its plan that affects the order of additions.
  std::array<std::int64_t, 5> order;
  int shared_bytes;
  std::int64_t scratch_slots;
};

Summary summarize(const Case& each, const Chip& chip) {
  if (each.traits.kernel == Kernel::scan && suits_ring(each.problem, each.traits)) {
    const Ring ring = plan_ring(each.problem, each.traits, chip);
    return {{0, ring.warps, ring.run_steps}, ring.shared_bytes, ring.scratch_slots};
  }
  if (each.traits.kernel != Kernel::scan && suits_row_sums(each.problem, each.traits.input_size)) {
    const RowSums sums = plan_row_sums(each.problem, each.traits.input_size, chip);
    return {{1, sums.parts, sums.lane_bits, sums.chunks}, 0, sums.scratch_slots};
  }
  const Walk walk = choose_walk(each.problem, each.traits.input_size);
  if (each.traits.kernel != Kernel::scan && walk != Walk::none) {
    const Stretches plan = plan_stretches(each.problem, walk, each.traits.input_size);
    return {{3, plan.depth, plan.stretch, plan.slack}, 0, plan.scratch_slots};
  }
  const Tiling tiling = plan_tiles(each.problem, each.traits, chip);
  return {{2, tiling.runs.value, tiling.run_steps.value, tiling.passes, tiling.tree.radix_bits},
          tiling.shared_bytes,
          tiling.scratch_slots};
}

TEST(Plan, OrderOwesNothingToBatchAddressOrChip) {
  Draw draw;
  for (int i = 0; i < 20000; ++i) {
    const std::int64_t length = 1 + draw.size(22);
    const std::int64_t inner = i % 3 == 0 ? 1 : draw.size(10);
    const Types types = draw.types();
    const Kernel kernel = i % 2 == 0 ? Kernel::scan : Kernel::commutative_reduction;
    const Case batch = contiguous({draw.size(10), length, inner}, types, kernel, draw.below(16));
    const Summary small_chip = summarize(batch, l4);
    ASSERT_EQ(summarize(contiguous({1, length, inner}, types, kernel), h100).order,
              small_chip.order)
        << batch.description;
    ASSERT_LE(small_chip.shared_bytes, l4.shared_bytes) << batch.description;
  }
}

TEST(Plan, ScratchIsUnderTwoPercentOfTheDataMoved) {
  Draw draw;
  for (int i = 0; i < 20000; ++i) {
    const Dims shape = {draw.size(10), 1 + draw.size(22), i % 3 == 0 ? 1 : draw.size(12)};
    const Types types = draw.types();
    const bool scans = i % 2 == 0;
    const Case each =
        contiguous(shape, types, scans ? Kernel::scan : Kernel::commutative_reduction);
    const std::int64_t moved = shape[0] * shape[1] * shape[2] *
                               (size_of(types.input) + (scans ? size_of(types.output) : 0));
    ASSERT_LE(summarize(each, h100).scratch_slots * sizeof(Slot), moved / 50 + 64)
        << each.description;
  }
}

TEST(Plan, StripsOverlapInRaggedRowsExceptInPlace) {
  for (const DType type : {DType::float16, DType::float32, DType::float64}) {
    const ConstView x(address(4096), type, {2, 1000, 1001});
    const Case apart = contiguous(x.shape, {type, type}, Kernel::scan);
    const Case in_place = make_case(x, x, Kernel::scan);
    EXPECT_EQ(plan_tiles(apart.problem, apart.traits, h100).dims[dim::column].overlap,
              sector_bytes / size_of(type) - 1);
    EXPECT_EQ(plan_tiles(in_place.problem, in_place.traits, h100).dims[dim::column].overlap, 0);
    EXPECT_EQ(summarize(apart, h100).order, summarize(in_place, h100).order);
  }
}

TEST(Plan, StretchesCoverThePathInShortChains) {
  Draw draw;
  int planned = 0;
  for (int i = 0; i < 20000; ++i) {
    const Dims shape = {draw.size(4), draw.size(30), i % 3 == 0 ? 1 : draw.size(16)};
    Case each = contiguous(shape, draw.types(), Kernel::commutative_reduction);
    const int size = each.traits.input_size;
    if (i % 2 == 0) {
      each.problem.segments = {.offsets = address(8), .count = draw.size(24), .length = shape[1]};
    }
    const Walk walk = choose_walk(each.problem, size);
    if (walk == Walk::none || shape[1] * shape[2] > std::int64_t{1} << 36) continue;
    ++planned;
    SCOPED_TRACE(each.description);
    const Stretches plan = plan_stretches(each.problem, walk, size);
    const std::int64_t threads = walk == Walk::row ? warp_size : 1;
    const std::int64_t part = plan.depth * plan.stretch;
    ASSERT_EQ(plan.parts, ceil_div(plan.path, part));
    ASSERT_LE(plan.stretch, longest_chain * threads);
    ASSERT_LT(plan.slack, plan.stretch);
    ASSERT_LE(threads * plan.depth * plan.width.value, stretch_threads);
    ASSERT_LE((plan.depth + 1) << plan.search_bits, stretch_threads);
    if (plan.parts > 1) {
      ASSERT_LE(plan.width.value * pack_columns(walk, size), stretch_threads);
      ASSERT_LE(plan.scratch_slots * sizeof(Slot),
                shape[0] * plan.path * shape[2] * size / 50 + 64);
    }
  }
  EXPECT_GT(planned, 1000);
}

TEST(Plan, PartsOfAnOversizedProblemCoverItOnce) {
  detail::MapProblem problem;
  problem.operands[role::output].data = address(4096);
  std::int64_t count = 1;
  for (int d = 0; d < max_map_dims + 3; ++d) {
    problem.dims.push_back({2 + d % 2, {0, 0, count}});
    count *= 2 + d % 2;
  }
  std::int64_t next = 0;
  for_each_part(problem, &detail::MapProblem::dims, fits_one_mapping,
                [&](const detail::MapProblem& part) {
                  EXPECT_LE(part.dims.size(), max_map_dims);
                  EXPECT_EQ(part.operands[role::output].data, address(4096 + next));
                  const detail::Dim& last = part.dims[part.dims.size() - 1];
                  next += last.size * last.stride[role::output];
                });
  EXPECT_EQ(next, count);
}

}  // namespace
}  // namespace upsweep::gpu
