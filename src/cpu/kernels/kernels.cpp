// Picks a kernel by operation, dtypes and strides. Compiled once for each instruction set, with
// UPSWEEP_KERNELS naming the table to define.
#include "cpu/kernels/columns.hpp"
#include "cpu/kernels/elementwise.hpp"
#include "cpu/kernels/rows.hpp"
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
  if constexpr (Op::inputs == 1) {
    if (has_short_rows<Op>(tile)) return cumsum_short_rows<Op>(tile);
  }
  switch (spacing_of<Op>(tile.steps, true)) {
    case forward: return row_scan<Op, forward>(tile);
    case backward: return row_scan<Op, backward>(tile);
    default: return row_scan<Op, any>(tile);
  }
}

template <class Op>
void total_rows(const Tile& tile) {
  if constexpr (Op::inputs == 2) {
    compose_rows<Op, any>(tile);
  } else if (has_short_rows<Op>(tile)) {
    sum_short_rows<Op>(tile);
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

/// `Total` has Op's input and state, so that scans to several dtypes share its kernels.
template <class Op, class Total>
AxisKernels scan_kernels(bool has_columns) {
  if (has_columns) return {scan_columns<Op>, total_columns<Total, false>};
  return {scan_rows<Op>, total_rows<Total>};
}

AxisKernels find_axis(Operation operation, DType input, DType output, bool has_columns) {
  using detail::Plus;
  using detail::Recurrence;
  AxisKernels found{};
  if (operation == Operation::sum) {
    detail::visit_dtype(input, [&]<class In>(In) {
      found.total = has_columns ? total_columns<Plus<In>, true> : total_rows<Plus<In>>;
    });
  } else if (operation == Operation::cumsum) {
    const auto pick = [&]<class In, class Out>(In, Out) {
      using Op = Plus<In, Out>;
      found = scan_kernels<Op, Plus<In, typename Op::State>>(has_columns);
    };
    if (!detail::visit_float_scan(input, output, pick)) {
      detail::visit_integer_scan(input, output, pick);
    }
  } else {
    detail::visit_float_scan(input, operation == Operation::linear_total ? input : output,
                             [&]<class In, class Out>(In, Out) {
                               found =
                                   scan_kernels<Recurrence<In, Out>, Recurrence<In>>(has_columns);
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

}  // namespace

const Kernels UPSWEEP_KERNELS{find_axis, find_add, find_convert};

}  // namespace upsweep::cpu
