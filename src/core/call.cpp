#include "core/call.hpp"

#include <cstdlib>
#include <new>

#include "core/check.hpp"
#include "core/fold.hpp"
#include "cpu/backend.hpp"
#include "cuda/backend.hpp"

namespace upsweep::core {
namespace {

template <class Problem>
void run_at(const Place& place, const Problem& problem) {
  if (const Cpu* host = std::get_if<Cpu>(&place)) {
    cpu::run(problem, *host);
  } else {
    gpu::run(problem, std::get<Cuda>(place));
  }
}

/// The addresses of a view's first byte and of the byte after its last.
std::pair<std::uintptr_t, std::uintptr_t> bounds(const ConstView& view) {
  auto low = reinterpret_cast<std::uintptr_t>(view.data);
  auto high = low + size_of(view.dtype);
  for (int d = 0; d < view.rank(); ++d) {
    const std::int64_t span = (view.shape[d] - 1) * view.strides[d] * size_of(view.dtype);
    (span < 0 ? low : high) += span;
  }
  return {low, high};
}

bool may_overlap(const ConstView& a, const ConstView& b) {
  const auto [a_low, a_high] = bounds(a);
  const auto [b_low, b_high] = bounds(b);
  return a_low < b_high && b_low < a_high;
}

bool same_elements(const ConstView& a, const View& b) {
  if (a.data != b.data || size_of(a.dtype) != size_of(b.dtype) || a.shape != b.shape) return false;
  for (int d = 0; d < a.rank(); ++d) {
    if (a.shape[d] > 1 && a.strides[d] != b.strides[d]) return false;
  }
  return true;
}

/// The real (0) or imaginary (1) parts of a complex array.
View part_of(View view, std::int64_t part) {
  view.dtype = real_type(view.dtype);
  view.data = static_cast<char*>(view.data) + part * size_of(view.dtype);
  for (std::int64_t& stride : view.strides) stride *= 2;
  return view;
}

}  // namespace

void Call::run(const detail::AxisProblem& problem) const { run_at(place_, problem); }
void Call::run(const detail::MapProblem& problem) const { run_at(place_, problem); }

View Call::temporary(DType dtype, const Dims& shape, const ConstView& like) {
  View view(nullptr, dtype, shape);
  ConstView model = like;
  model.shape = shape;
  std::int64_t count = 1;
  for (const std::int64_t d : by_rising_stride(model)) {
    view.strides[static_cast<int>(d)] = count;
    count *= shape[static_cast<int>(d)];
  }
  const auto bytes = static_cast<std::size_t>(count) * size_of(dtype);
  if (const Cuda* device = std::get_if<Cuda>(&place_)) {
    temporaries_.push_back(gpu::allocate(bytes, *device));
  } else {
    temporaries_.emplace_back(::operator new(bytes), [](void* data) { ::operator delete(data); });
  }
  view.data = temporaries_.back().get();
  return view;
}

void Call::copy(const Input& from, const View& to) const {
  if (is_complex(to.dtype) && !is_complex(dtype_of_input(from))) {
    copy(from, part_of(to, 0));
    copy(0, part_of(to, 1));
    return;
  }
  Operands operands(to.shape);
  operands.bind(detail::role::input, from);
  operands.bind(detail::role::output, ConstView(to));
  run(operands.fold_map());
}

ConstView Call::readable(const ConstView& view, DType dtype, const View& out, InPlace in_place) {
  if (view.dtype == dtype &&
      (!may_overlap(view, out) || (in_place == InPlace::yes && same_elements(view, out)))) {
    return view;
  }
  ConstView distinct = view;
  for (int d = 0; d < view.rank(); ++d) {
    if (view.strides[d] == 0) distinct.shape[d] = 1;
  }
  View staged = temporary(dtype, distinct.shape, distinct);
  copy(distinct, staged);
  for (int d = 0; d < view.rank(); ++d) {
    if (view.strides[d] == 0) staged.strides[d] = 0;
  }
  staged.shape = view.shape;
  return staged;
}

}  // namespace upsweep::core
