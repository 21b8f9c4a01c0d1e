// What a line has come to at the start of a block.
#pragma once

#include <algorithm>
#include <cstdint>

namespace upsweep::cpu {

/// What a block passes on to the next.
struct Handover {
  /// How many totals there are: none if the block ends with a line or a segment.
  std::int64_t columns;
  /// Whether their line or segment began in the block, so that they owe nothing to earlier ones.
  bool restarts;
};

/// Folds the totals of blocks in order, for each column. Whichever thread made them, the same
/// totals go through here, so the result does not depend on threads.
template <class Op>
class Carry {
 public:
  using State = typename Op::State;

  Carry(State* earlier, State* recent) : earlier_(earlier), recent_(recent) {}

  void absorb(const Handover& handover, const State* totals) {
    const std::int64_t columns = handover.columns;
    if (columns == 0) return;
    if (handover.restarts) {
      std::copy_n(totals, columns, earlier_);
      recent_blocks_ = 0;
    } else if (recent_blocks_++ == 0) {
      std::copy_n(totals, columns, recent_);
    } else {
      for (std::int64_t i = 0; i < columns; ++i) recent_[i] = Op::combine(recent_[i], totals[i]);
    }
    if (recent_blocks_ == group) {
      for (std::int64_t i = 0; i < columns; ++i) earlier_[i] = at(i);
      recent_blocks_ = 0;
    }
  }

  [[nodiscard]] State at(std::int64_t column) const {
    return recent_blocks_ == 0 ? earlier_[column] : Op::combine(earlier_[column], recent_[column]);
  }

 private:
  /// Blocks are summed in groups, so that no total goes through a long chain of roundings. That
  /// would do nothing for the recurrence, whose product is rounded at every step anyway.
  static constexpr int group = Op::inputs == 2 ? 1 : 512;

  State* earlier_;
  State* recent_;
  int recent_blocks_ = 0;
};

}  // namespace upsweep::cpu
