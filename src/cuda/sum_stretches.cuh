// The sums of wide columns and of long rows' segments. Walkers sum the stretches of a part, the
// block joins what they leave open, and the last block to reach a segment joins its parts. No block
// waits for another.
#pragma once

#include "cuda/part_tree.cuh"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

template <class Walker>
class PartSummer {
 public:
  using Total = typename Walker::Total;

  UPSWEEP_DEVICE PartSummer(const Stretches& plan, const Scratch& scratch)
      : plan_(plan), scratch_(scratch), part_(blockIdx.x), group_(plan.groups.split(part_)) {}

  /// A barrier must follow.
  UPSWEEP_DEVICE void find_cuts() const {
    const int index = threadIdx.x >> plan_.search_bits;
    const std::int64_t place = (std::int64_t{part_} * plan_.depth + index) * plan_.stretch;
    Cut cut = find_cut(plan_, index <= plan_.depth ? min(place, plan_.path) : plan_.path);
    if (index == 0 || index == plan_.depth) {
      // A part ends early where that spares a segment from being joined across blocks.
      const std::int64_t begin = boundary(plan_.segments, cut.segment);
      if (begin >= max(cut.step - plan_.slack, std::int64_t{0})) cut.step = min(begin, cut.step);
    }
    if (index <= plan_.depth && index << plan_.search_bits == threadIdx.x)
      shared().cuts[index] = cut;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
      require_offsets(boundary(plan_.segments, 0) == 0 &&
                      boundary(plan_.segments, plan_.segments.count) == plan_.segments.length);
    }
  }

  /// A barrier must follow.
  UPSWEEP_DEVICE void walk() const {
    const std::uint32_t walker = threadIdx.x / Walker::threads;
    std::uint32_t index = walker;
    std::uint32_t row = first_pack() + plan_.width.split(index);
    if (index >= plan_.depth || row >= plan_.packs) return;
    // A row's last pack moves back to end with the row, and repeats a few columns of the one
    // before.
    const std::int64_t column = min(std::int64_t{plan_.row_packs.split(row)} * Walker::columns,
                                    plan_.inner.size - Walker::columns);
    std::int64_t offset[role::count];
    plan_.rows.locate(row, offset);
    const auto start = [&](int operand) {
      return plan_.rows.operands[operand].data + offset[operand] +
             column * plan_.inner.stride[operand];
    };
    shared().outputs[threadIdx.x] = start(role::output);
    const Stretch stretch{shared().cuts[index], shared().cuts[index + 1], start(role::input),
                          shared().outputs[threadIdx.x]};
    const auto keep = [&](bool closes, int each, Sum sum) {
      shared().sums[closes][each][walker] = sum;
    };
    require_offsets(stretch.from.step <= stretch.to.step &&
                    stretch.from.segment <= stretch.to.segment &&
                    Walker(plan_, stretch).walk(keep));
  }

  /// Joins the sums that the walkers kept, with a thread for each column.
  UPSWEEP_DEVICE void join() const {
    const Cut* cuts = shared().cuts;
    const std::int64_t first = cuts[0].segment;
    const std::int64_t last = cuts[plan_.depth].segment;
    Total head = identity();
    Total tail = identity();
#pragma unroll 1
    for (std::uint32_t column = threadIdx.x; column < columns(); column += stretch_threads) {
      tail = identity();
#pragma unroll 2
      for (int index = 0; index < plan_.depth; ++index) {
        const auto kept = [&](bool closes) -> Total {
          return shared().sums[closes][column % Walker::columns]
                              [index * plan_.width.value + column / Walker::columns];
        };
        if (const std::int64_t segment = cuts[index].segment; segment < cuts[index + 1].segment) {
          tail += kept(true);
          if (segment == first && plan_.parts > 1) {
            head = tail;
          } else {
            write(column, segment, tail);
          }
          tail = identity();
        }
        tail += kept(false);
      }
    }
    if (plan_.parts == 1) return;
    const PartTree<Total> tree(plan_, scratch_, group_, part_, Walker::columns,
                               threadIdx.x < columns());
#pragma unroll 1
    for (int turn = 0; turn < 2; ++turn) {
      const bool closes = turn == 0;
      const std::int64_t segment = closes ? first : last;
      if (segment == (closes ? last : plan_.segments.count)) continue;
      Total total = closes ? head : tail;
      if (tree.join(segment, total) && threadIdx.x < columns()) write(threadIdx.x, segment, total);
    }
  }

 private:
  using Sum = typename Walker::Sum;
  static constexpr int walkers = stretch_threads / Walker::threads;

  struct Shared {
    Cut cuts[most_stretch_depth + 1];
    char* outputs[stretch_threads];
    /// Padded so that the columns of neighbouring packs lie in different banks.
    Sum sums[2][Walker::columns][walkers + all_banks_bytes / sizeof(Sum) / Walker::columns];
  };

  static UPSWEEP_DEVICE Shared& shared() { return *shared_at<Shared>(Walker::shared_bytes); }

  static UPSWEEP_DEVICE Total identity() { return static_cast<Total>(-0.0); }

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t first_pack() const {
    return group_ * plan_.width.value;
  }

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t columns() const {
    return min(plan_.width.value, plan_.packs - first_pack()) * Walker::columns;
  }

  UPSWEEP_DEVICE void write(std::uint32_t column, std::int64_t segment, Total total) const {
    char* address = shared().outputs[column / Walker::columns * Walker::threads] +
                    column % Walker::columns * plan_.inner.stride[role::output] +
                    segment * plan_.axis.stride[role::output];
    detail::store_as(address, plan_.rows.operands[role::output].dtype, total);
  }

  const Stretches& plan_;
  const Scratch& scratch_;
  std::uint32_t part_;
  std::uint32_t group_;

 public:
  static constexpr int shared_bytes = Walker::shared_bytes + sizeof(Shared);
};

template <class Walker>
__global__ void __launch_bounds__(stretch_threads, Walker::resident_blocks)
    sum_stretches(const __grid_constant__ Stretches plan, const Scratch scratch) {
  const PartSummer<Walker> summer(plan, scratch);
  summer.find_cuts();
  __syncthreads();
  summer.walk();
  if (plan.whole) return;
  __syncthreads();
  summer.join();
}

}  // namespace upsweep::gpu
