// A thread's walk down a stretch of neighbouring columns, read straight into registers.
#pragma once

#include "cuda/stretch.cuh"
#include "upsweep/cuda/unaligned.cuh"
#include "upsweep/detail/operators.hpp"

namespace upsweep::gpu {

template <class In>
class ColumnWalker {
 public:
  using Total = detail::Accumulator<In>;
  /// A part is short enough for its bytes to be summed in 32 bits.
  using Sum = std::conditional_t<sizeof(In) == 1, std::int32_t, Total>;
  static constexpr int shared_bytes = 0;
  static constexpr int threads = column_walk.threads;
  static constexpr int columns = Chunk<In>::size;
  static constexpr int resident_blocks = column_walk.resident_blocks;

  UPSWEEP_DEVICE ColumnWalker(const Stretches& plan, const Stretch& stretch)
      : plan_(plan), stretch_(stretch) {}

  /// Writes the totals of the stretch's segments but for two, which it gives to `keep(closes,
  /// column, sum)`: the first that it closes, and the one that it leaves open. Says whether
  /// the offsets were good.
  template <class Keep>
  [[nodiscard]] UPSWEEP_DEVICE bool walk(Keep keep) const {
    const detail::Segments& segments = plan_.segments;
    const Cut& from = stretch_.from;
    // Steps count from the stretch's first. Those outside it are negative.
    const auto begin_of = [&](std::int64_t segment) {
      return boundary(segments, min(segment, segments.count));
    };
    const auto relative = [&](std::int64_t step) {
      return step < from.step || step > stretch_.to.step ? -1 : static_cast<int>(step - from.step);
    };
    const char* address = stretch_.input + from.step * plan_.axis.stride[role::input];
    int begin = relative(begin_of(from.segment));
    std::int64_t next = begin_of(from.segment + 1);
#pragma unroll 1
    for (int index = 0;; ++index) {
      const bool closes = from.segment + index < stretch_.to.segment;
      const int end = relative(closes ? next : stretch_.to.step);
      const int steps = end - max(begin, 0);
      if (steps < 0) return false;
      next = begin_of(from.segment + index + 2);
      Sum sums[columns];
#pragma unroll
      for (Sum& sum : sums) sum = closes && begin == end ? Sum{} : static_cast<Sum>(-0.0);
      add_steps(address, steps, sums);
      if (closes && (index > 0 || plan_.whole)) {
        write(from.segment + index, sums);
      } else {
#pragma unroll
        for (int column = 0; column < columns; ++column) keep(closes, column, sums[column]);
      }
      if (!closes) return true;
      address += steps * plan_.axis.stride[role::input];
      begin = end;
    }
  }

 private:
  static UPSWEEP_DEVICE void add(uint4 bits, Sum (&sums)[columns]) {
    if constexpr (sizeof(In) == 1) {
      // A dot product picks a byte, extends it and adds it in one instruction.
      using Word = std::conditional_t<std::is_signed_v<In>, int, unsigned>;
      const std::uint32_t words[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
      for (int i = 0; i < columns; ++i) {
        const std::uint32_t word =
            std::is_same_v<In, detail::Bool> ? __vsetne4(words[i / 4], 0) : words[i / 4];
        sums[i] = __dp4a(static_cast<Word>(word), Word{1} << i % 4 * 8, static_cast<Word>(sums[i]));
      }
    } else {
      const auto chunk = detail::bit_cast<Chunk<In>>(bits);
#pragma unroll
      for (int i = 0; i < columns; ++i) sums[i] += detail::convert<Sum>(chunk.element[i]);
    }
  }

  UPSWEEP_DEVICE void add_steps(const char* address, int count, Sum (&sums)[columns]) const {
    const std::int64_t stride = plan_.axis.stride[role::input];
    if (plan_.aligned) {
      const std::uint64_t policy = cache_policy(plan_.evict_first);
      return add_chunks(address, count, sums,
                        [&](const char* at) { return load_chunk(at, policy); });
    }
    // The words round the array's last chunk may reach beyond it.
    const char* last = address + (count - 1) * stride;
    const bool at_end =
        sizeof(In) < bank_bytes && count > 0 && last + chunk_bytes + bank_bytes > plan_.bounds.end;
    add_chunks(address, count - (at_end ? 1 : 0), sums,
               [](const char* at) { return UnalignedChunk<In>(at); });
    if (at_end) {
      uint4 bits;
      memcpy(&bits, last, chunk_bytes);
      add(bits, sums);
    }
  }

  template <class Load>
  UPSWEEP_DEVICE void add_chunks(const char* address, int count, Sum (&sums)[columns],
                                 Load load) const {
    // Chunks that need shifting take more registers.
    constexpr int in_flight = sizeof(In) < 4 && !std::is_same_v<decltype(load(address)), uint4>
                                  ? pack_chunks_in_flight / 2
                                  : pack_chunks_in_flight;
#pragma unroll 1
    for (; count > 0; count -= in_flight) {
      decltype(load(address)) chunks[in_flight] = {};
#pragma unroll
      for (int i = 0; i < in_flight; ++i, address += plan_.axis.stride[role::input]) {
        if (i < count) chunks[i] = load(address);
      }
      // Without this the compiler saves registers by waiting for each load before the next.
      __syncwarp(__activemask());
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (i < count) add(chunks[i], sums);
      }
    }
  }

  UPSWEEP_DEVICE void write(std::int64_t segment, const Sum (&sums)[columns]) const {
    char* address = stretch_.output + segment * plan_.axis.stride[role::output];
    const std::int64_t stride = plan_.inner.stride[role::output];
    detail::visit_total_type<Total>(plan_.rows.operands[role::output].dtype, [&]<class Out>(Out) {
      using Stored = Chunk<Out, (sizeof(Out) > sizeof(In) ? Chunk<Out>::size : columns)>;
      const bool in_chunks = stride == sizeof(Out) && skew(address) % sizeof(Stored) == 0;
#pragma unroll
      for (int first = 0; first < columns; first += Stored::size) {
        Stored stored;
#pragma unroll
        for (int i = 0; i < Stored::size; ++i) {
          stored.element[i] = detail::convert<Out>(sums[first + i]);
        }
        if (in_chunks) {
          *reinterpret_cast<Stored*>(address + first * sizeof(Out)) = stored;
        } else {
#pragma unroll
          for (int i = 0; i < Stored::size; ++i) {
            *reinterpret_cast<Out*>(address + (first + i) * stride) = stored.element[i];
          }
        }
      }
    });
  }

  const Stretches& plan_;
  const Stretch& stretch_;
};

}  // namespace upsweep::gpu
