// A warp's walk along a stretch of one segmented line, a round of steps at a time.
#pragma once

#include "cuda/stretch.cuh"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

template <class In>
class RowWalker {
 public:
  using Total = detail::Accumulator<In>;
  using Sum = Total;
  static constexpr int threads = row_walk.threads;
  static constexpr int columns = 1;
  static constexpr int resident_blocks = row_walk.resident_blocks;

  UPSWEEP_DEVICE RowWalker(const Stretches& plan, const Stretch& stretch)
      : plan_(plan), stretch_(stretch), segment_(stretch.from.segment), first_(stretch.from.step) {}

  /// As ColumnWalker's.
  template <class Keep>
  [[nodiscard]] UPSWEEP_DEVICE bool walk(Keep keep) {
    Word values[run_steps];
    load(first_, values);
    own_marks() = {};
    begin_ = relative(offset(segment_));
    // The open segment's sum is `carry`, plus every lane's `loose` if a round had no end.
    Sum carry = Plus::identity();
    Sum loose = Plus::identity();
    bool is_loose = false;
    std::int64_t next_end = first_;
    do {
      const int steps = static_cast<int>(min(stretch_.to.step - first_, std::int64_t{round_steps}));
      const bool has_ends = next_end <= first_ + steps;
      std::uint32_t closed = 0;
      if (has_ends) {
        __syncwarp();
        if (!mark_ends<1>(steps, closed, next_end)) {
          while (!mark_ends<offsets_in_flight>(steps, closed, next_end)) {
          }
        }
        lay_out(values);
      } else {
#pragma unroll
        for (const Word& value : values) loose = Plus::append(loose, from_word<In>(value));
      }
      load(first_ + steps, values);
      if (has_ends) {
        if (is_loose) carry += fold(loose);
        loose = Plus::identity();
        const Sum before_run = sum_runs(carry);
        while (closed > (offsets_in_flight - 1) * warp_size)
          write_totals<offsets_in_flight>(closed, before_run, keep);
#pragma unroll 1
        while (closed > 0) write_totals<1>(closed, before_run, keep);
      }
      is_loose = !has_ends;
      first_ += steps;
      begin_ = -1;
    } while (first_ < stretch_.to.step);
    carry += fold(loose);
    if (lane_index() == 0) keep(false, 0, carry);
    return good_ && segment_ == stretch_.to.segment;
  }

 private:
  using Plus = detail::Plus<In>;
  using Word = std::conditional_t<sizeof(In) <= 4, std::uint32_t, std::uint64_t>;
  using Bits = std::conditional_t<sizeof(In) == 1, std::uint8_t,
                                  std::conditional_t<sizeof(In) == 2, std::uint16_t, Word>>;
  static constexpr int run_steps = row_run_bytes / sizeof(Word);
  static constexpr int round_steps = warp_size * run_steps;

  /// A warp's shared memory.
  struct Round {
    /// Whether each step ends a segment.
    Chunk<std::uint32_t, run_steps / 4> marks[warp_size];
    /// The steps, and once those are read, each run's sums at the steps that end segments.
    union {
      Word words[round_steps + warp_size];
      Sum sums[round_steps + warp_size];
    };
  };

  static UPSWEEP_DEVICE Round& round() { return shared_at<Round>(0)[threadIdx.x / warp_size]; }

  static UPSWEEP_DEVICE auto& own_marks() { return round().marks[lane_index()]; }

  /// A gap after each run lets lanes take neighbouring steps, or neighbouring runs, in one sweep of
  /// the banks.
  static UPSWEEP_DEVICE unsigned padded(unsigned step) { return step + step / run_steps; }

  static UPSWEEP_DEVICE Sum fold(Sum own) {
    return from_lane(warp_scan(Plus{}, own), warp_size - 1);
  }

  [[nodiscard]] UPSWEEP_DEVICE const char* address_of(std::uint32_t segment) const {
    return plan_.segments.offsets + segment * plan_.segments.stride;
  }

  [[nodiscard]] UPSWEEP_DEVICE std::int64_t offset(std::uint32_t segment) const {
    return read_offset(address_of(segment), plan_.segments.wide);
  }

  /// Starts to load a round, with neighbouring steps in neighbouring lanes.
  UPSWEEP_DEVICE void load(std::int64_t first, Word (&values)[run_steps]) const {
    const std::int64_t stride = plan_.axis.stride[role::input];
    const char* address = stretch_.input + (first + lane_index()) * stride;
    const auto read = [](const char* at) { return Word{__ldg(reinterpret_cast<const Bits*>(at))}; };
    const int steps = static_cast<int>(min(stretch_.to.step - first, std::int64_t{round_steps}));
    if (steps == round_steps && stride == sizeof(In)) {
#pragma unroll
      for (int i = 0; i < run_steps; ++i) values[i] = read(address + i * warp_size * sizeof(In));
      return;
    }
#pragma unroll
    for (int i = 0; i < run_steps; ++i, address += warp_size * stride) {
      values[i] = to_word(detail::convert<In>(-0.0F));
      if (i * warp_size + lane_index() < steps) values[i] = read(address);
    }
  }

  static UPSWEEP_DEVICE void lay_out(const Word (&values)[run_steps]) {
    Word* words = round().words + padded(lane_index());
#pragma unroll
    for (int i = 0; i < run_steps; ++i) words[padded(i * warp_size)] = values[i];
  }

  /// An offset as a number of the round's steps. Those outside the round are just outside it.
  [[nodiscard]] UPSWEEP_DEVICE int relative(std::int64_t position) const {
    return position < first_
               ? -1
               : static_cast<int>(min(position - first_, std::int64_t{round_steps + 1}));
  }

  /// Reads the ends of the stretch's segments from `skipped` after the open one, a lane's apart.
  template <int Count>
  UPSWEEP_DEVICE void read_ends(std::uint32_t skipped, std::int64_t (&ends)[Count]) const {
    const auto last = static_cast<std::uint32_t>(stretch_.to.segment);
    const std::uint32_t own = segment_ + skipped + lane_index() + 1;
#pragma unroll
    for (int i = 0; i < Count; ++i) ends[i] = offset(min(own + i * warp_size, last));
#pragma unroll
    for (int i = 0; i < Count; ++i) ends[i] = own + i * warp_size <= last ? ends[i] : INT64_MAX;
  }

  /// Marks the last steps of further segments, and adds those that end in the round to `count`. If
  /// there are no more, says so and gives the end of the next.
  template <int Count>
  UPSWEEP_DEVICE bool mark_ends(int steps, std::uint32_t& count, std::int64_t& next_end) const {
    std::int64_t ends[Count];
    read_ends(count, ends);
    const std::uint32_t ahead = segment_ + count + offsets_ahead + lane_index() * Count;
    if (ahead < stretch_.to.segment) prefetch(address_of(ahead));
#pragma unroll
    for (const std::int64_t position : ends) {
      const int end = relative(position);
      if (end > 0 && end <= steps) reinterpret_cast<char*>(round().marks)[end - 1] = 1;
      if (const unsigned beyond = __ballot_sync(all_lanes, end > steps); beyond != 0) {
        next_end = from_lane(position, __ffs(beyond) - 1);
        count += __ffs(beyond) - 1;
        return true;
      }
      count += warp_size;
    }
    return false;
  }

  /// Sums each lane's run between its marks. Returns the sum of the open segment before the run,
  /// and moves `carry` to the round's end.
  static UPSWEEP_DEVICE Sum sum_runs(Sum& carry) {
    __syncwarp();
    const auto marks = own_marks();
    own_marks() = {};
    Word values[run_steps];
#pragma unroll
    for (int i = 0; i < run_steps; ++i)
      values[i] = round().words[padded(lane_index() * run_steps) + i];
    __syncwarp();
    Sum sum = Plus::identity();
    bool cut = false;
#pragma unroll
    for (int i = 0; i < run_steps; ++i) {
      sum = Plus::append(sum, from_word<In>(values[i]));
      if ((marks.element[i / 4] & 1U << i % 4 * 8) != 0) {
        round().sums[padded(lane_index() * run_steps) + i] = sum;
        sum = Plus::identity();
      }
    }
#pragma unroll
    for (const std::uint32_t word : marks.element) cut = cut || word != 0;
    // Sums join back to the nearest run with a mark, or else to the carry.
    const unsigned cuts = __ballot_sync(all_lanes, cut) << (warp_size - 1 - lane_index());
    const int reach = cuts == 0 ? lane_index() : __clz(cuts);
    if (lane_index() == 0 && !cut) sum = carry + sum;
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const Sum earlier = from_lane_below(sum, distance);
      if (distance <= reach) sum = earlier + sum;
    }
    const Sum below = from_lane_below(sum, 1);
    const Sum before = lane_index() == 0 ? carry : below;
    carry = from_lane(sum, warp_size - 1);
    __syncwarp();
    return before;
  }

  /// Writes the totals of further segments, of the `count` that remain. Neighbouring lanes write
  /// neighbouring ones.
  template <int Count, class Keep>
  UPSWEEP_DEVICE void write_totals(std::uint32_t& count, Sum before_run, Keep keep) {
    std::int64_t ends[Count];
    read_ends(0, ends);
#pragma unroll
    for (const std::int64_t position : ends) {
      const int batch = min(count, warp_size);
      const bool exists = lane_index() < batch;
      const int end = exists ? relative(position) : 0;
      const int below = from_lane_below(end, 1);
      const int begin = lane_index() == 0 ? begin_ : below;
      const unsigned last = max(end - 1, 0);
      const Sum before = from_lane(before_run, last / run_steps);
      Sum total = end > 0 ? round().sums[padded(last)] : Plus::identity();
      if (begin <= static_cast<int>(last / run_steps * run_steps)) total = before + total;
      if (begin == end) total = 0;
      if (exists) {
        good_ = good_ && end >= max(begin, 0);
        write(segment_ + lane_index(), total, keep);
      }
      begin_ = from_lane(end, batch - 1);
      segment_ += batch;
      count -= batch;
    }
  }

  template <class Keep>
  UPSWEEP_DEVICE void write(std::uint32_t segment, Sum total, Keep keep) const {
    if (segment == stretch_.from.segment && !plan_.whole) return keep(true, 0, total);
    detail::store_as(stretch_.output + segment * plan_.axis.stride[role::output],
                     plan_.rows.operands[role::output].dtype, total);
  }

  const Stretches& plan_;
  const Stretch& stretch_;
  /// The open segment, the round's first step, and where the one begins relative to the other.
  std::uint32_t segment_;
  std::int64_t first_;
  int begin_ = 0;
  bool good_ = true;

 public:
  static constexpr int shared_bytes = stretch_threads / warp_size * sizeof(Round);
};

}  // namespace upsweep::gpu
