#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace upsweep::python {
namespace {

/// An input's stride along each dimension of the result, or zero where it says nothing of the
/// order.
Dims strides_along_result(const Request& request, const std::optional<Input>& input, int rank) {
  Dims strides;
  if (const ConstView* view = input ? input->array() : nullptr) {
    const bool drops_axes =
        request.operation == Operation::sum && !request.keepdims && !request.offsets;
    for (int d = 0; d < view->rank(); ++d) {
      const auto is_d = [&](std::int64_t axis) { return axis == d || axis == d - view->rank(); };
      if (drops_axes && std::any_of(request.axes->begin(), request.axes->end(), is_d)) continue;
      strides.push_back(view->shape[d] > 1 ? std::abs(view->strides[d]) : 0);
    }
  }
  while (strides.size() < rank) strides.insert(0, 0);
  return strides;
}

/// Moves each dimension of `order`, fastest first, ahead of those that the inputs have further out.
void follow_inputs(const Request& request, const Dims& shape, Layout layout, Dims& order) {
  const Dims inputs[] = {strides_along_result(request, request.a, shape.size()),
                         strides_along_result(request, request.x, shape.size())};
  const auto is_inside = [&](int one, int other) {
    std::optional<bool> verdict;
    for (const Dims& strides : inputs) {
      if (strides[one] == 0 || strides[other] == 0 || shape[one] == 1 || shape[other] == 1)
        continue;
      verdict = verdict.value_or(true) && strides[one] < strides[other];
      if (layout == Layout::first_input) break;
    }
    return verdict;
  };
  for (int i = 1; i < order.size(); ++i) {
    int place = i;
    for (int j = i - 1; j >= 0; --j) {
      const auto inside = is_inside(static_cast<int>(order[i]), static_cast<int>(order[j]));
      if (inside == false) break;
      if (inside == true) place = j;
    }
    order.insert(place, order.take(i));
  }
}

}  // namespace

Dims result_strides(const Request& request, const Dims& shape, Layout layout) {
  Dims order;
  for (int d = shape.size() - 1; d >= 0; --d) order.push_back(d);
  // linear_total's last dimension is none of its inputs', and must be contiguous.
  if (shape.size() > 1 && layout != Layout::row_major &&
      request.operation != Operation::linear_total) {
    follow_inputs(request, shape, layout, order);
  }
  Dims strides = shape;
  std::int64_t count = 1;
  for (const std::int64_t index : order) {
    const int d = static_cast<int>(index);
    strides[d] = count;
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(shape[d], 1), &count) ||
        count > std::int64_t{1} << 58) {
      throw std::invalid_argument("the result is too large: it may hold at most 2^58 elements");
    }
  }
  return strides;
}

std::size_t count_of(const Dims& shape) {
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= static_cast<std::size_t>(size);
  return count;
}

void prefer_huge_pages(void* data, std::size_t bytes) {
  constexpr std::uintptr_t huge_page = std::uintptr_t{1} << 21;
  if (bytes < 2 * huge_page) return;
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  const std::uintptr_t first = (address + huge_page - 1) & ~(huge_page - 1);
  const std::uintptr_t last = (address + bytes) & ~(huge_page - 1);
  // Only advice: a kernel that refuses it gives small pages.
  madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

}  // namespace upsweep::python
