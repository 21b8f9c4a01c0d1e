// One call of an operation: where it runs, and the temporary arrays it needs on the way.
#pragma once

#include <memory>
#include <vector>

#include "upsweep/detail/problem.hpp"
#include "upsweep/upsweep.hpp"

namespace upsweep::core {

/// Whether an operation can write each element of its output over that element of an input.
enum class InPlace : bool { no, yes };

class Call {
 public:
  explicit Call(const Place& place) : place_(place) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  /// The first temporary may be what keeps the device current, so it goes last.
  ~Call() {
    while (!temporaries_.empty()) temporaries_.pop_back();
  }

  void run(const detail::AxisProblem& problem) const;
  void run(const detail::MapProblem& problem) const;

  /// A dense array that lasts as long as the call, with its dimensions in the memory order of
  /// `like`, which has the same rank.
  View temporary(DType dtype, const Dims& shape, const ConstView& like);

  /// Converts `from` and broadcasts it to `to`, which is `from` itself or clear of it.
  void copy(const Input& from, const View& to) const;

  /// `view` as a back end can read it while writing `out`: itself if it has this dtype and is
  /// clear of `out`, else a converted copy. Broadcast dimensions are not expanded.
  ConstView readable(const ConstView& view, DType dtype, const View& out, InPlace in_place);

 private:
  const Place& place_;
  std::vector<std::shared_ptr<void>> temporaries_;
};

/// The view with a dimension of size one inserted at `axis`.
template <class Void>
BasicView<Void> with_unit_dim(BasicView<Void> view, int axis) {
  view.shape.insert(axis, 1);
  view.strides.insert(axis, 0);
  return view;
}

/// The shape of an array, or none for a scalar.
inline Dims shape_of(const Input& input) {
  return input.array() != nullptr ? input.array()->shape : Dims{};
}

}  // namespace upsweep::core
