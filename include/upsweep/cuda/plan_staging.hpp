// Plans how an operand's tile lies in shared memory and how it is copied. Host code.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "upsweep/cuda/tiling.hpp"
#include "upsweep/cuda/tuning.hpp"

namespace upsweep::gpu {

/// Bytes in one sweep of shared memory's banks, and in one bank.
inline constexpr int all_banks_bytes = 128;
inline constexpr int bank_bytes = 4;

template <class T>
constexpr T ceil_div(T number, std::type_identity_t<T> divisor) {
  return (number + divisor - 1) / divisor;
}

constexpr int round_up(int number, int multiple) { return ceil_div(number, multiple) * multiple; }

/// The least odd multiple of `unit` that is at least `number`.
constexpr int round_up_odd(int number, int unit) { return (ceil_div(number, unit) | 1) * unit; }

/// Plans one operand, whose elements have `size` bytes, within a tiling whose geometry is chosen.
class StagingPlanner {
 public:
  StagingPlanner(Tiling& tiling, int operand, int size)
      : tiling_(tiling), staging_(tiling.staging[operand]), operand_(operand), size_(size) {
    staging_ = {};
    for (int d = 0; d < dim::count; ++d) {
      if (extent(d) == 1 || stride(d) == 0) continue;
      int at = count_++;
      for (; at > 0 && stride(order_[at - 1]) > stride(d); --at) order_[at] = order_[at - 1];
      order_[at] = d;
    }
  }

  /// Lays the tile out from `base` as it lies in global memory, with padding where that spares
  /// bank conflicts, and returns the region's end. `dense` leaves all padding out.
  int lay_out(int base, bool dense) {
    staging_.base = base;
    int piece_dims = 0;
    int piece = size_;
    for (std::int64_t next = size_; piece_dims < count_; ++piece_dims) {
      const int d = order_[piece_dims];
      if (stride(d) != next || (!dense && conflicts(d))) break;
      piece = static_cast<int>(next) * extent(d);
      next = covers(d) ? next * length(d) : 0;
    }
    // A piece sits at its global address modulo a chunk, and whole chunks are written, so
    // unaligned pieces need a chunk's boundary between them.
    const bool aligned = starts_aligned(piece_dims);
    const bool chunked = piece_dims == count_ || (!dense && piece >= sector_bytes);
    const int slack = aligned || operand_ == role::output ? 0 : chunk_bytes - 1;
    int span = size_;
    for (int i = 0; i < count_; ++i) {
      const int d = order_[i];
      int pitch = span;
      if (chunked && i < piece_dims) {
        pitch = static_cast<int>(stride(d));
      } else if (chunked) {
        pitch = span + slack + static_cast<int>((stride(d) - span - slack) & (chunk_bytes - 1));
        if (pitch % chunk_bytes == 0 && lanes_cross(d)) pitch = spread(pitch, d, chunk_bytes);
      } else if (!dense && i > 0 && lanes_cross(d) && size_ <= 8 && span >= chunk_bytes) {
        pitch = spread(pitch, d, std::max<int>(bank_bytes, std::bit_ceil<unsigned>(size_)));
      }
      staging_.pitch[d] = tiling_.dims[d].stride[operand_] < 0 ? -pitch : pitch;
      span += (extent(d) - 1) * pitch;
    }
    plan_copy(chunked);
    return round_up(base + chunk_bytes - 1 + span, chunk_bytes);
  }

  /// Puts the output in the input's place.
  void lay_over_input() {
    staging_.over_input = true;
    std::copy_n(tiling_.staging[role::input].pitch, dim::count, staging_.pitch);
    plan_copy(true);
  }

 private:
  [[nodiscard]] int extent(int d) const { return tiling_.dims[d].extent; }
  [[nodiscard]] std::int64_t stride(int d) const {
    return std::abs(tiling_.dims[d].stride[operand_]);
  }
  [[nodiscard]] std::int64_t length(int d) const {
    const bool longer = d == dim::step && operand_ == role::output && tiling_.include_total;
    return tiling_.dims[d].size + static_cast<int>(longer);
  }
  [[nodiscard]] bool covers(int d) const { return extent(d) >= length(d); }

  /// Whether the lanes of a warp read neighbours along `d` at once.
  [[nodiscard]] bool lanes_cross(int d) const {
    return d == dim::column || (d == dim::batch && tiling_.row_threads() < warp_size);
  }

  /// Whether a warp's batch rows, left unpadded, would fall on too few banks.
  [[nodiscard]] bool conflicts(int d) const {
    if (d != dim::batch || !lanes_cross(d) || stride(d) % (2 * chunk_bytes) != 0) return false;
    const auto period = std::min<std::int64_t>(all_banks_bytes, stride(d) & -stride(d));
    const auto rows_per_bank = warp_size / tiling_.row_threads() * period / all_banks_bytes;
    return rows_per_bank > std::max(2, size_ / 2);
  }

  /// Pads a pitch so that the lanes which cross `d` start in different banks.
  [[nodiscard]] int spread(int pitch, int d, int least_unit) const {
    const unsigned row = tiling_.runs.value * std::max(extent(dim::column) * size_, bank_bytes);
    const int unit = d == dim::batch ? static_cast<int>(std::bit_ceil(row)) : 0;
    return unit >= all_banks_bytes ? pitch : round_up_odd(pitch, std::max(unit, least_unit));
  }

  /// Whether every piece of every tile begins on a chunk's boundary.
  [[nodiscard]] bool starts_aligned(int piece_dims) const {
    auto address = reinterpret_cast<std::int64_t>(tiling_.operands[operand_].data);
    std::int64_t steps = 0;
    for (int d = 0; d < dim::count; ++d) {
      const auto* piece_end = order_.begin() + piece_dims;
      if (std::find(order_.begin(), piece_end, d) == piece_end) {
        if (length(d) > 1) steps |= stride(d);
        continue;
      }
      if (!covers(d)) steps |= tiling_.dims[d].first(1) * stride(d);
      if (tiling_.dims[d].stride[operand_] < 0) {
        address += stride(d);
        steps |= length(d) * stride(d);
      }
    }
    for (int d = 0; d < tiling_.outer_count; ++d) steps |= tiling_.outer[d].stride[operand_];
    return (address | steps) % chunk_bytes == 0;
  }

  /// The pieces from one chunk of a strand to the next: a number after which both memories are
  /// aligned as before, and that leaves every thread a strand if `across` do not.
  [[nodiscard]] int strand_gap(int across) const {
    const std::int64_t alignment = operand_ == role::output ? sector_bytes : chunk_bytes;
    const auto period = static_cast<int>(alignment / std::gcd(alignment, staging_.level_stride[1]));
    return std::max(tile_threads / (across * period), 1) * period;
  }

  /// Assigns the dimensions to the copy's levels, given the pitches.
  void plan_copy(bool chunked) {
    int counts[3] = {1, 1, 1};
    int level = 0;
    int piece_dims = 0;
    staging_.level_stride[0] = staging_.level_pitch[0] = size_;
    for (int i = 0; i < count_; ++i) {
      const int d = order_[i];
      const int pitch = staging_.pitch[d] * (tiling_.dims[d].stride[operand_] < 0 ? -1 : 1);
      const int before = order_[std::max(i - 1, 0)];
      const std::int64_t so_far = counts[0] / extent(before) * length(before);
      const bool joins = i > 0 && level == 0 && covers(before) &&
                         stride(d) == so_far * staging_.level_stride[0] &&
                         pitch == so_far * staging_.level_pitch[0];
      if (joins) {
        counts[0] = static_cast<int>(so_far) * extent(d);
      } else {
        level += static_cast<int>(i > 0);
        counts[level] = extent(d);
        staging_.level_stride[level] = stride(d);
        staging_.level_pitch[level] = pitch;
      }
      piece_dims += static_cast<int>(level == 0);
      staging_.level[d] = static_cast<std::uint8_t>(level);
    }
    const int piece = counts[0] * size_;
    chunked = chunked && staging_.level_stride[0] == size_ && staging_.level_pitch[0] == size_ &&
              (level == 0 || piece >= sector_bytes);
    const bool few_pieces = level == 0 || piece >= least_bulk_bytes;
    staging_.transfer = !chunked     ? Transfer::elements
                        : few_pieces ? Transfer::pieces
                                     : Transfer::chunks;
    staging_.full = staging_.footprint(tiling_.dims, operand_, {extent(0), extent(1), extent(2)});
    if (chunked) {
      const bool aligned = starts_aligned(piece_dims);
      counts[0] = ceil_div(piece + (aligned ? 0 : chunk_bytes - 1), chunk_bytes);
      counts[1] = few_pieces ? counts[1] : std::min(counts[1], strand_gap(counts[0] * counts[2]));
    }
    staging_.piece_units = Divisor(counts[0]);
    staging_.middle = Divisor(counts[1]);
    staging_.units = counts[0] * counts[1] * counts[2];
  }

  Tiling& tiling_;
  Staging& staging_;
  int operand_;
  int size_;

  /// The dimensions along which the operand moves within a tile, by rising stride.
  std::array<int, dim::count> order_{};
  int count_ = 0;
};

}  // namespace upsweep::gpu
