// The sum of contiguous rows, read straight into registers.
//
// Which thread adds which elements is counted from the row's start, not from an aligned address,
// so a row gives the same bits wherever it lies.
#pragma once

#include "upsweep/cuda/plan_rows.hpp"
#include "upsweep/cuda/unaligned.cuh"
#include "upsweep/cuda/warp.cuh"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

template <class In>
class RowSummer {
 public:
  using Operator = detail::Plus<In>;
  using State = typename Operator::State;

  UPSWEEP_DEVICE explicit RowSummer(const RowSums& sums)
      : sums_(sums), lanes_(1 << sums.lane_bits), lane_(threadIdx.x & (lanes_ - 1)) {}

  /// This thread's share of one part of a row. The parts take slices of the row in turn.
  [[nodiscard]] UPSWEEP_DEVICE State own_total(const char* row, std::uint32_t part) const {
    // What follows the whole chunks is under 20 bytes, so each lane has at most one element of it.
    const std::int64_t index = sums_.chunks * per_chunk + lane_;
    const bool has_extra = part == 0 && index < sums_.rows.length;
    const In extra = has_extra ? reinterpret_cast<const In*>(row)[index] : In{};
    const std::uint64_t policy = cache_policy(sums_.evict_first);
    const State state =
        skew(row) == 0
            ? add_chunks(row, part, [&](const char* at) { return load_chunk(at, policy); })
            : add_chunks(row, part, [](const char* at) { return UnalignedChunk<In>(at); });
    return has_extra ? Operator::append(state, extra) : state;
  }

  /// The fold of a part's lanes, which is returned to the last. Every thread calls this.
  [[nodiscard]] UPSWEEP_DEVICE State fold_lanes(State state) const {
    state = warp_scan(Operator{}, state);
    if (lanes_ == warp_size) return state;
    __shared__ State warp_totals[warp_size];
    const int warp = threadIdx.x / warp_size;
    const int warps = lanes_ / warp_size;
    __syncthreads();
    if (lane_index() == warp_size - 1) warp_totals[warp] = state;
    __syncthreads();
    if (lane_ < lanes_ - warp_size) return state;
    return warp_scan(Operator{}, warp_totals[warp - (~lane_index() & (warps - 1))], warps);
  }

  /// The fold of a row's published parts, in index order, for the last lane. Every thread calls
  /// this.
  [[nodiscard]] UPSWEEP_DEVICE State fold_parts(const Slot* parts, std::uint64_t tag) const {
    constexpr int most = sum_most_parts / sum_threads;
    static_assert(sum_most_parts % sum_threads == 0 && sum_most_parts < tag_step);
    State total = Operator::identity();
    Slot seen[most];
#pragma unroll
    for (int i = 0; i < most; ++i) {
      const int part = lane_ + i * sum_threads;
      seen[i] = part < sums_.parts ? load_slot(parts + part) : Slot{to_word(total), tag};
    }
#pragma unroll
    for (int i = 0; i < most; ++i) {
      // Its store was issued before its block's arrival, but may not have landed.
      while (seen[i].tag != tag) seen[i] = load_slot(parts + lane_ + i * sum_threads);
      total += from_word<State>(seen[i].payload);
    }
    return fold_lanes(total);
  }

  [[nodiscard]] UPSWEEP_DEVICE bool is_last_lane() const { return lane_ == lanes_ - 1; }

 private:
  static constexpr int per_chunk = chunk_bytes / sizeof(In);

  static UPSWEEP_DEVICE State chunk_total(uint4 bits) {
    if constexpr (sizeof(In) == 1) {
      // Four bytes to an instruction: at this size, arithmetic is scarcer than bandwidth.
      using Word = std::conditional_t<std::is_signed_v<In>, int, unsigned>;
      Word total = 0;
      for (const std::uint32_t word : {bits.x, bits.y, bits.z, bits.w}) {
        const std::uint32_t bytes = std::is_same_v<In, detail::Bool> ? __vsetne4(word, 0) : word;
        total = __dp4a(static_cast<Word>(bytes), Word{0x01010101}, total);
      }
      return static_cast<State>(total);
    } else {
      const auto chunk = detail::bit_cast<Chunk<In>>(bits);
      State total = detail::convert<State>(chunk.element[0]);
#pragma unroll
      for (int i = 1; i < per_chunk; ++i) total = Operator::append(total, chunk.element[i]);
      return total;
    }
  }

  template <class Load>
  UPSWEEP_DEVICE State add_chunks(const char* row, std::uint32_t part, Load load) const {
    State state = Operator::identity();
    const int slice = lanes_ * sum_chunks_in_flight;
#pragma unroll 1
    for (std::int64_t first = part * slice + lane_; first < sums_.chunks;
         first += sums_.parts * slice) {
      // Chunks past the end are read from the last there is, so that no load depends on a test.
      const int last = static_cast<int>(min(sums_.chunks - 1 - first, std::int64_t{slice}));
      const char* address = row + first * chunk_bytes;
      uint4 chunks[sum_chunks_in_flight];
#pragma unroll
      for (int i = 0; i < sum_chunks_in_flight; ++i)
        chunks[i] = load(address + min(i * lanes_, last) * chunk_bytes);
      // Without this the compiler saves registers by waiting for each load before the next.
      __syncwarp(__activemask());
#pragma unroll
      for (int i = 0; i < sum_chunks_in_flight; ++i) {
        const State total = chunk_total(chunks[i]);
        if (i * lanes_ <= last) state += total;
      }
    }
    return state;
  }

  const RowSums& sums_;
  int lanes_;
  int lane_;
};

template <class In>
__global__ void __launch_bounds__(sum_threads, sum_resident_blocks)
    sum_rows(const __grid_constant__ RowSums sums, const Scratch scratch) {
  const RowSummer<In> summer(sums);
  const Rows& rows = sums.rows;
  std::uint32_t row =
      blockIdx.x * (sum_threads >> sums.lane_bits) + (threadIdx.x >> sums.lane_bits);
  const std::uint32_t blocks = rows.parts.value;
  const std::uint32_t block = rows.parts.split(row);
  const bool inside = row < sums.count;
  // A row's slots are its count of arrivals, then the totals of its parts.
  Slot* slots = scratch.slots + 1 + std::uint64_t{row} * (sums.parts + 1);
  const bool reports = sums.parts > 1 && summer.is_last_lane();
  if (reports) {
    open_count(slots, scratch.tag);
    prefetch(slots + 1 + block);
  }
  std::int64_t offset[role::count];
  rows.locate(row, offset);

  auto total = detail::Plus<In>::identity();
#pragma unroll 1
  for (std::uint32_t part = block; part < sums.parts; part += blocks) {
    if (inside)
      total = summer.own_total(rows.operands[role::input].data + offset[role::input], part);
    total = summer.fold_lanes(total);
    if (reports) store_slot(slots + 1 + part, {to_word(total), scratch.tag});
  }
  if (sums.parts > 1) {
    // The last block of the row to arrive folds all the parts.
    if (!__syncthreads_or(reports &&
                          (blocks == 1 || count_arrival(slots, scratch.tag) == blocks - 1)))
      return;
    total = summer.fold_parts(slots + 1, scratch.tag);
  }
  if (inside && summer.is_last_lane()) {
    const detail::Operand& output = rows.operands[role::output];
    detail::store_as(output.data + offset[role::output], output.dtype, total);
  }
}

}  // namespace upsweep::gpu
