// 64 bytes of lanes, in however many vectors that takes. Kernels are written in packs, so that the
// order of their additions is the same for every instruction set.
#pragma once

#include "cpu/kernels/convert.hpp"

namespace upsweep::cpu {
namespace {

inline constexpr int parts = 64 / vector_bytes;

template <class Lane>
struct Pack {
  static constexpr int lanes = 64 / sizeof(Lane);
  Vector<Lane> part[parts];

  /// The pack whose parts are `make(index)`.
  template <class Make>
  UPSWEEP_INLINE static Pack of(const Make& make) {
    Pack pack;
    unrolled<parts>([&](auto p) UPSWEEP_INLINE_LAMBDA { pack.part[p.value] = make(p); });
    return pack;
  }

  UPSWEEP_INLINE static Pack all(Lane value) {
    // Taking zero from a scalar spreads it over a vector, and keeps -0 as it is.
    return of([&](int) UPSWEEP_INLINE_LAMBDA { return value - Vector<Lane>{}; });
  }

  UPSWEEP_INLINE friend Pack operator+(const Pack& a, const Pack& b) {
    return of([&](int p) UPSWEEP_INLINE_LAMBDA { return a.part[p] + b.part[p]; });
  }
  UPSWEEP_INLINE friend Pack operator*(const Pack& a, const Pack& b) {
    return of([&](int p) UPSWEEP_INLINE_LAMBDA { return a.part[p] * b.part[p]; });
  }

  [[nodiscard]] UPSWEEP_INLINE Lane last() const { return part[parts - 1][width<Lane> - 1]; }
};

template <class Lane>
UPSWEEP_INLINE Vector<Lane> reversed(Vector<Lane> v) {
  return shuffle<width<Lane>, [](int lane) { return width<Lane> - 1 - lane; }>(v, v);
}

template <class Lane>
UPSWEEP_INLINE Vector<Lane> spread_last(Vector<Lane> v) {
  return shuffle<width<Lane>, [](int) { return width<Lane> - 1; }>(v, v);
}

/// The last lane, in every lane.
template <class Lane>
UPSWEEP_INLINE Pack<Lane> spread_last(const Pack<Lane>& pack) {
  const Vector<Lane> last = spread_last<Lane>(pack.part[parts - 1]);
  return Pack<Lane>::of([&](int) UPSWEEP_INLINE_LAMBDA { return last; });
}

/// One level of Sklansky's prefix network. Of each two neighbouring groups of `Size` lanes, the
/// later gets the last lane of the earlier, and the earlier gets `filler`.
template <int Size, class Lane>
UPSWEEP_INLINE Pack<Lane> preceding(const Pack<Lane>& pack, Lane filler) {
  const Vector<Lane> fillers = Pack<Lane>::all(filler).part[0];
  return Pack<Lane>::of([&](auto p) UPSWEEP_INLINE_LAMBDA {
    if constexpr (Size < width<Lane>) {
      constexpr auto source = [](int lane) {
        return (lane & Size) != 0 ? lane / Size * Size - 1 : width<Lane> + lane;
      };
      return shuffle<width<Lane>, source>(pack.part[p.value], fillers);
    } else if constexpr (constexpr int group = Size / width<Lane>; (p.value & group) != 0) {
      return spread_last<Lane>(pack.part[p.value / group * group - 1]);
    } else {
      return fillers;
    }
  });
}

/// Each lane's sum with those before it.
template <class Lane, int Size = 1>
UPSWEEP_INLINE Pack<Lane> running_sums(const Pack<Lane>& pack) {
  if constexpr (Size == Pack<Lane>::lanes) {
    return pack;
  } else {
    return running_sums<Lane, 2 * Size>(pack + preceding<Size>(pack, static_cast<Lane>(-0.0)));
  }
}

/// The sum of the first 2 * Size lanes, adding the upper half to the lower until one is left.
template <class Lane, int Size = Pack<Lane>::lanes / 2>
UPSWEEP_INLINE Lane sum_of_lanes(Pack<Lane> pack) {
  if constexpr (Size == 0) {
    return pack.part[0][0];
  } else if constexpr (Size < width<Lane>) {
    pack.part[0] +=
        shuffle<width<Lane>, [](int lane) { return lane ^ Size; }>(pack.part[0], pack.part[0]);
    return sum_of_lanes<Lane, Size / 2>(pack);
  } else {
    constexpr int half = Size / width<Lane>;
    unrolled<half>([&](int p) UPSWEEP_INLINE_LAMBDA { pack.part[p] += pack.part[p + half]; });
    return sum_of_lanes<Lane, Size / 2>(pack);
  }
}

/// The last lane of `before`, then all but the last of `pack`.
template <class Lane>
UPSWEEP_INLINE Pack<Lane> shifted(const Pack<Lane>& before, const Pack<Lane>& pack) {
  return Pack<Lane>::of([&](int p) UPSWEEP_INLINE_LAMBDA {
    return shuffle<width<Lane>, [](int lane) { return width<Lane> - 1 + lane; }>(
        p == 0 ? before.part[parts - 1] : pack.part[p - 1], pack.part[p]);
  });
}

/// With `?:`, GCC would choose between the two packs' addresses, and so keep both in memory.
template <class Lane>
UPSWEEP_INLINE Pack<Lane> chosen(bool first, const Pack<Lane>& a, const Pack<Lane>& b) {
  return Pack<Lane>::of([&](int p) UPSWEEP_INLINE_LAMBDA {
    const Vector<Lane> one = a.part[p];
    const Vector<Lane> other = b.part[p];
    return first ? one : other;
  });
}

/// The first `count` lanes, then `filler`.
template <class Lane>
UPSWEEP_INLINE Pack<Lane> padded(const Pack<Lane>& pack, int count, Lane filler) {
  if (count == Pack<Lane>::lanes) return pack;
  return Pack<Lane>::of([&](int p) UPSWEEP_INLINE_LAMBDA {
    return lane_numbers<Lane>() < count - p * width<Lane> ? pack.part[p]
                                                          : Pack<Lane>::all(filler).part[0];
  });
}

/// `count` elements of type T, `stride` bytes apart; the other lanes hold anything. Where `stride`
/// or `count` is a constant, only its own branch is compiled.
template <class Lane, class T = Lane>
UPSWEEP_INLINE Pack<Lane> load(const void* first, int64_t stride = bytes_of<T>,
                               int count = Pack<Lane>::lanes) {
  constexpr int lanes = width<Lane>;
  constexpr int64_t size = bytes_of<T>;
  return Pack<Lane>::of([&](int p) UPSWEEP_INLINE_LAMBDA {
    const int own = count - p * lanes;
    if (p > 0 && own <= 0) return Vector<Lane>{};
    const char* address = static_cast<const char*>(first) + p * lanes * stride;
    if (stride == size) {
      return widen<Lane, T>(own >= lanes ? load_dense<T, lanes>(address)
                                         : load_first<T, lanes>(address, own));
    }
    if constexpr (sizeof(Lane) >= 4) {
      if (stride == -size && own >= lanes) {
        return reversed<Lane>(widen<Lane, T>(load_dense<T, lanes>(address - (lanes - 1) * size)));
      }
      if (stride == -size && permutes_at_run_time) {
        return reverse_first<Lane>(
            widen<Lane, T>(load_first<T, lanes>(address - (own - 1) * size, own)), own);
      }
    }
    if (stride == 0) return widen<Lane, T>(Stored<T, lanes>{} + gather<T, lanes>(address, 0, 1)[0]);
    return widen<Lane, T>(gather<T, lanes>(address, stride, own));
  });
}

template <class T, class Lane>
UPSWEEP_INLINE void store(const Pack<Lane>& pack, void* first, int64_t stride = bytes_of<T>,
                          int count = Pack<Lane>::lanes, bool streams = false) {
  constexpr int lanes = width<Lane>;
  constexpr int64_t size = bytes_of<T>;
  unrolled<parts>([&](int p) UPSWEEP_INLINE_LAMBDA {
    const int own = count - p * lanes;
    if (p > 0 && own <= 0) return;
    char* address = static_cast<char*>(first) + p * lanes * stride;
    const Vector<Lane> v = pack.part[p];
    if (stride == size) {
      return own >= lanes ? store_dense<T, lanes>(address, narrow<T, Lane>(v), streams)
                          : store_first<T, lanes>(address, own, narrow<T, Lane>(v));
    }
    if constexpr (sizeof(Lane) >= 4) {
      if (stride == -size && own >= lanes) {
        return store_dense<T, lanes>(address - (lanes - 1) * size,
                                     narrow<T, Lane>(reversed<Lane>(v)), streams);
      }
      if (stride == -size && permutes_at_run_time) {
        return store_first<T, lanes>(address - (own - 1) * size, own,
                                     narrow<T, Lane>(reverse_first<Lane>(v, own)));
      }
    }
    scatter<T, lanes>(address, stride, own, narrow<T, Lane>(v));
  });
}

/// Calls `function(index, count)` for each whole pack of `size` elements, with a constant count,
/// and then for the rest. Where sizes are `ragged`, an empty rest is cheaper than a branch round
/// it.
template <class Lane, class Function>
UPSWEEP_INLINE void for_each_pack(int64_t size, const Function& function, bool ragged = false) {
  constexpr int lanes = Pack<Lane>::lanes;
  int64_t index = 0;
  for (; index + lanes <= size; index += lanes) function(index, lanes);
  const int rest = static_cast<int>(size & (lanes - 1));
  if (rest + int{ragged} != 0) function(index, rest);
}

/// The address may lie outside any array, so it is reached through an integer.
UPSWEEP_INLINE void prefetch(const char* address, int64_t ahead) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + ahead));
}

}  // namespace
}  // namespace upsweep::cpu
