// Joins a segment's sums from all the parts that it is in, through a tree that only their number
// shapes. The last block to arrive at a node folds it and goes on up.
#pragma once

#include "cuda/stretch.cuh"

namespace upsweep::gpu {

/// One block's view of the trees, with a thread for each column.
template <class Total>
class PartTree {
 public:
  UPSWEEP_DEVICE PartTree(const Stretches& plan, const Scratch& scratch, std::uint32_t group,
                          std::uint32_t part, int pack, bool has_column)
      : plan_(plan),
        tag_(scratch.tag),
        part_(part),
        has_column_(has_column),
        slots_(scratch.slots + 1 + group * (std::int64_t{plan.width.value} * pack + 1)) {}

  /// Takes the part's sum. Says whether `total` is now the whole segment's. Every thread calls
  /// this.
  UPSWEEP_DEVICE bool join(std::int64_t segment, Total& total) const {
    const detail::Segments& segments = plan_.segments;
    const std::int64_t begin = boundary(segments, segment);
    const std::int64_t end = boundary(segments, segment + 1);
    require_offsets(begin >= 0 && begin <= end && end <= segments.length);
    const std::uint32_t first = part_at(min(begin + plan_.slack, end) + segment);
    const std::uint32_t count = part_at(end + segment) - first + 1;
    // A segment that begins with the next part has nothing here.
    if (part_ < first) return false;
    require_offsets(part_ - first < count);

    // A part's second set of slots is for the segment that it closes.
    const auto set_of = [&](std::uint32_t member) {
      const bool second = segments.offsets != nullptr && member == count - 1;
      return slots_ + (first + member + (second ? plan_.parts : 0)) * plan_.set_slots;
    };
    const auto slot_of = [&](std::uint32_t member) { return set_of(member) + 1 + threadIdx.x; };
    std::uint32_t own = part_ - first;
#pragma unroll 1
    for (int shift = 0; std::uint64_t{count - 1} >> shift != 0; shift += join_radix_bits) {
      const std::uint32_t leader = (own >> shift & -radix) << shift;
      const std::uint32_t members = min(((count - 1 - leader) >> shift) + 1, radix);
      if (members == 1) continue;
      // Each level has a tag of its own, since a node takes the place of its first member.
      if (has_column_) store_slot(slot_of(own), {to_word(total), tag_ + shift});
      // A part is the second member of at most one node, so that is where the count is kept.
      if (!arrives_last(set_of(leader + (1U << shift)), members)) return false;
      if (has_column_) {
        total = fold(slot_of(leader), plan_.set_slots << shift, members - 1,
                     slot_of(leader + ((members - 1) << shift)), tag_ + shift);
      }
      own = leader;
    }
    return true;
  }

 private:
  static constexpr std::uint32_t radix = 1 << join_radix_bits;

  [[nodiscard]] UPSWEEP_DEVICE std::uint32_t part_at(std::int64_t place) const {
    return static_cast<std::uint64_t>(min(place, plan_.path - 1)) / (plan_.depth * plan_.stretch);
  }

  [[nodiscard]] UPSWEEP_DEVICE bool arrives_last(Slot* counter, std::uint32_t blocks) const {
    // The barrier has every thread issue its store before the block arrives.
    if (threadIdx.x == 0) open_count(counter, tag_);
    __syncthreads();
    return __syncthreads_or(threadIdx.x == 0 && count_arrival(counter, tag_) == blocks - 1);
  }

  /// Folds `count` slots, `stride` apart, and then one more. Their blocks have arrived, but a store
  /// may not have landed.
  static UPSWEEP_DEVICE Total fold(const Slot* first, std::int64_t stride, int count,
                                   const Slot* last, std::uint64_t tag) {
    constexpr int in_flight = 8;
    auto total = static_cast<Total>(-0.0);
#pragma unroll 1
    for (int done = 0; done <= count;) {
      Slot seen[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i)
        seen[i] = load_slot(done + i < count ? first + (done + i) * stride : last);
      __syncwarp(__activemask());
      Total more = total;
      bool landed = true;
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        landed = landed && seen[i].tag == tag;
        if (done + i <= count) more += from_word<Total>(seen[i].payload);
      }
      if (landed) total = more, done += in_flight;
    }
    return total;
  }

  const Stretches& plan_;
  std::uint64_t tag_;
  std::uint32_t part_;
  bool has_column_;
  /// The block's share of the first set.
  Slot* slots_;
};

}  // namespace upsweep::gpu
