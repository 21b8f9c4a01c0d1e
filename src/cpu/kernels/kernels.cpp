// Picks a kernel by operation, dtypes and strides. Compiled once for each instruction set, with
// UPSWEEP_KERNELS naming the table to define.
#include "cpu/kernels/columns.hpp"
#include "cpu/kernels/elementwise.hpp"
#include "cpu/kernels/recurrence_rows.hpp"
#include "cpu/kernels/rows.hpp"
#include "cpu/kernels/short_rows.hpp"
#include "cpu/kernels/transpose.hpp"
#include "upsweep/detail/dispatch.hpp"

namespace upsweep::cpu {
namespace {

using detail::Operation;
using enum Spacing;

template <class Op, Spacing Spaced>
constexpr auto row_scan = [] {
  if constexpr (Op::inputs == 2) {
    return linear_scan_rows<Op, Spaced>;
  } else {
    return cumsum_rows<Op, Spaced>;
  }
}();

template <class Op>
void scan_rows(const Tile& tile) {
  if constexpr (has_short_kernels<Op>) {
    if (has_short_rows(tile, short_scan_steps)) return cumsum_short_rows<Op>(tile);
  }
  switch (spacing_of<Op>(tile.steps, true)) {
    case forward: return row_scan<Op, forward>(tile);
    case backward: return row_scan<Op, backward>(tile);
    default: return row_scan<Op, any>(tile);
  }
}

template <class Op>
void total_rows(const Tile& tile) {
  if constexpr (has_short_kernels<Op>) {
    if (has_short_rows(tile, short_sum_steps)) return sum_short_rows<Op>(tile);
  }
  if constexpr (Op::inputs == 2) {
    compose_rows<Op, any>(tile);
  } else {
    switch (spacing_of<Op>(tile.steps, false)) {
      case forward: return sum_rows<Op, forward>(tile);
      case backward: return sum_rows<Op, backward>(tile);
      default: return sum_rows<Op, any>(tile);
    }
  }
}

template <class Op>
void scan_columns(const Tile& tile) {
  const bool dense = spacing_of<Op>(tile.columns, true) == forward;
  if constexpr (Op::inputs == 2) {
    (dense ? linear_scan_columns<Op, forward> : linear_scan_columns<Op, any>)(tile);
  } else {
    (dense ? cumsum_columns<Op, forward> : cumsum_columns<Op, any>)(tile);
  }
}

/// Only a sum is `Free` to add in an order that no scan has.
template <class Op, bool Free>
void total_columns(const Tile& tile) {
  if constexpr (Op::inputs == 2) {
    compose_columns<Op, any>(tile);
  } else if (spacing_of<Op>(tile.columns, false) != forward) {
    sum_columns<Op, any>(tile);
  } else if constexpr (Free) {
    sum_narrow_columns<Op>(tile);
  } else {
    sum_columns<Op, forward>(tile);
  }
}

/// Runs a kernel with 32-bit totals, which has twice the lanes, and then widens them in place.
template <void (*Kernel)(const Tile&)>
void with_wide_totals(const Tile& tile) {
  constexpr int lanes = Pack<uint64_t>::lanes;
  Kernel(tile);
  for (int64_t i = (tile.runs.size * tile.columns.size - 1) / lanes * lanes; i >= 0; i -= lanes) {
    store<uint64_t>(load<uint64_t, std::int32_t>(static_cast<uint32_t*>(tile.totals) + i),
                    static_cast<uint64_t*>(tile.totals) + i);
  }
}

template <class In, class State, bool Free>
auto total_kernel(bool has_columns) {
  if constexpr (sizeof(In) <= 2 && std::is_same_v<State, uint64_t>) {
    static_assert(most_block_steps << 16 <= int64_t{1} << 31, "a block's total must fit in int32");
    using Op = detail::Plus<In, uint32_t>;
    return has_columns ? with_wide_totals<total_columns<Op, Free>>
                       : with_wide_totals<total_rows<Op>>;
  } else {
    using Op = std::conditional_t<std::is_same_v<State, Affine>, detail::Recurrence<In>,
                                  detail::Plus<In, State>>;
    return has_columns ? total_columns<Op, Free> : total_rows<Op>;
  }
}

template <class Op>
AxisKernels scan_kernels(bool has_columns) {
  return {has_columns ? scan_columns<Op> : scan_rows<Op>,
          total_kernel<typename Op::Input, typename Op::State, false>(has_columns)};
}

AxisKernels find_axis(Operation operation, DType input, DType output, bool has_columns) {
  using detail::Plus;
  using detail::Recurrence;
  AxisKernels found{};
  if (operation == Operation::sum) {
    detail::visit_dtype(input, [&]<class In>(In) {
      found.total = total_kernel<In, detail::Accumulator<In>, true>(has_columns);
    });
  } else if (operation == Operation::cumsum) {
    const auto pick = [&]<class In, class Out>(In, Out) {
      found = scan_kernels<Plus<In, Out>>(has_columns);
    };
    if (!detail::visit_float_scan(input, output, pick)) {
      detail::visit_integer_scan(input, output, pick);
    }
  } else {
    detail::visit_float_scan(input, operation == Operation::linear_total ? input : output,
                             [&]<class In, class Out>(In, Out) {
                               found = scan_kernels<Recurrence<In, Out>>(has_columns);
                             });
  }
  return found;
}

AddKernel find_add(DType a, DType b, DType output) {
  AddKernel found = nullptr;
  detail::visit_wrapping(output, [&]<class T>(T) {
    found = add_rows<T>;
    if constexpr (detail::is_half<T>) {
      if (b != output) found = a != output ? add_rows<T, float, float> : add_rows<T, T, float>;
    }
  });
  return found;
}

ConvertKernel find_convert(DType from, DType to) {
  ConvertKernel found = nullptr;
  detail::visit_dtype(from, [&]<class From>(From) {
    detail::visit_wrapping(to, [&]<class To>(To) { found = convert_elements<From, To>; });
  });
  return found;
}

TransposeKernel find_transpose(int size) {
  if (size <= 2) return size == 1 ? transpose<std::uint8_t> : transpose<std::uint16_t>;
  return size == 4 ? transpose<uint32_t> : transpose<uint64_t>;
}

}  // namespace

const Kernels UPSWEEP_KERNELS{find_axis, find_add, find_convert, find_transpose};

}  // namespace upsweep::cpu
