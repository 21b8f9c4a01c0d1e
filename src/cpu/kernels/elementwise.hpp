// Kernels that add and convert dense elements.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/kernels/pack.hpp"

namespace upsweep::cpu {
namespace {

inline constexpr int64_t elementwise_ahead = 2048;

template <class T, class A = T, class B = T>
void add_rows(Rows a, Rows b, Rows out, int64_t rows, int64_t columns, bool streams) {
  // Bools are added as bytes of 0 or 1, and storing the sum makes it one again.
  using Lane = std::conditional_t<std::is_same_v<T, detail::Bool>, std::uint8_t, detail::Addend<T>>;
  for (int64_t row = 0; row < rows; ++row) {
    const auto add_row = [&](const auto& second) UPSWEEP_INLINE_LAMBDA {
      for_each_pack<Lane>(columns, [&](int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
        const char* first = a.data + row * a.stride + column * bytes_of<A>;
        char* sum = out.data + row * out.stride + column * bytes_of<T>;
        prefetch(first, elementwise_ahead);
        if (!streams) prefetch(sum, elementwise_ahead);
        store<T>(load<Lane, A>(first, sizeof(A), count) + second(column, count), sum, sizeof(T),
                 count, streams);
      });
    };
    const char* addends = b.data + row * b.stride;
    if (b.repeats) {
      add_row([repeated = load<Lane, B>(addends, 0)](int64_t, int)
                  UPSWEEP_INLINE_LAMBDA { return repeated; });
      continue;
    }
    add_row([&](int64_t column, int count) UPSWEEP_INLINE_LAMBDA {
      prefetch(addends + column * bytes_of<B>, elementwise_ahead);
      return load<Lane, B>(addends + column * bytes_of<B>, sizeof(B), count);
    });
  }
  finish_streaming(streams);
}

template <class From, class To>
void convert_elements(const char* from, char* to, int64_t size) {
  if constexpr (detail::is_real<From> && detail::is_real<To>) {
    using Lane = std::conditional_t<sizeof(From) == 8 || sizeof(To) == 8, double, float>;
    for_each_pack<Lane>(size, [&](int64_t index, int count) UPSWEEP_INLINE_LAMBDA {
      prefetch(to + index * bytes_of<To>, elementwise_ahead);
      store<To>(load<Lane, From>(from + index * bytes_of<From>, sizeof(From), count),
                to + index * bytes_of<To>, sizeof(To), count);
    });
  } else {
    const auto* __restrict source = reinterpret_cast<const From*>(from);
    auto* __restrict target = reinterpret_cast<To*>(to);
    for (int64_t i = 0; i < size; ++i) target[i] = detail::convert<To>(source[i]);
  }
}

}  // namespace
}  // namespace upsweep::cpu
