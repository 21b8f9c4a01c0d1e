// Scans and reductions: the three ways in which threads go through a plan's blocks.
#include <memory>
#include <utility>
#include <vector>

#include "cpu/backend.hpp"
#include "cpu/threads.hpp"
#include "cpu/worker.hpp"
#include "upsweep/detail/operators.hpp"

namespace upsweep::cpu {
namespace {

using detail::AxisProblem;
using detail::Operation;
using std::int64_t;
namespace role = detail::role;

template <class Op>
class Schedule {
 public:
  Schedule(const AxisProblem& problem, const Cpu& place)
      : problem_(problem),
        place_(place),
        plan_(plan_axis(problem, place, sizeof(State))),
        blocks_(plan_.units * plan_.steps.count),
        workspace_(workspace(plan_.threads * Worker<Op>::workspace_bytes)) {}

  void run() {
    if (!plan_.shares_units) return split_units();
    is_scan(problem_.operation) ? share_scan() : share_reduction();
  }

 private:
  using State = typename Op::State;

  /// Arrays of one state for each column of a strip, each on cache lines of its own.
  class Totals {
   public:
    Totals(const AxisPlan& plan, int64_t count)
        : stride_(plan.columns.piece + ceiling_divide(state_padding, sizeof(State))),
          states_(std::make_unique_for_overwrite<State[]>(count * stride_)) {}
    State* operator[](int64_t index) const { return &states_[index * stride_]; }

   private:
    int64_t stride_;
    std::unique_ptr<State[]> states_;
  };

  [[nodiscard]] Worker<Op> worker_for(int thread) const {
    return {problem_, plan_, workspace_ + thread * Worker<Op>::workspace_bytes};
  }

  /// Each thread takes whole units, and needs nothing from the others.
  void split_units() {
    in_parallel(place_, plan_.threads, [&](int thread, int threads) {
      auto worker = worker_for(thread);
      const int64_t begin = share_begin(plan_.units, thread, threads) * plan_.steps.count;
      const int64_t end = share_begin(plan_.units, thread + 1, threads) * plan_.steps.count;
      for (int64_t index = begin; index < end; ++index) worker.run_alone(worker.locate(index));
    });
  }

  /// Threads total their share of the blocks, and then one folds the totals in order.
  void share_reduction() {
    std::vector<std::pair<Block, Handover>> blocks(blocks_);
    const Totals heads(plan_, blocks_);
    const Totals tails(plan_, blocks_);
    in_parallel(place_, plan_.threads, [&](int thread, int threads) {
      auto worker = worker_for(thread);
      const int64_t end = share_begin(blocks_, thread + 1, threads);
      for (int64_t index = share_begin(blocks_, thread, threads); index < end; ++index) {
        const Block block = worker.locate(index);
        worker.reduce(block, heads[index]);
        blocks[index] = {block, worker.total_tail(block, tails[index])};
      }
    });
    auto worker = worker_for(0);
    for (int64_t index = 0; index < blocks_; ++index) {
      worker.finish_head(blocks[index].first, heads[index]);
      worker.absorb(blocks[index].second, tails[index]);
    }
  }

  /// Has each thread fault in a stretch of a fresh output. Taking blocks in turn, they would all
  /// wait for the same huge page to be cleared, one page after another.
  void touch_output() {
    const int64_t block_bytes =
        plan_.steps.piece * plan_.columns.piece * size_of(problem_.operands[role::output].dtype);
    const int64_t stride = ceiling_divide(1 << 20, block_bytes);
    if (blocks_ < 8 * stride) return;
    in_parallel(place_, plan_.threads, [&](int thread, int threads) {
      auto worker = worker_for(thread);
      const int64_t end = share_begin(blocks_, thread + 1, threads);
      for (int64_t index = share_begin(blocks_, thread, threads); index < end; index += stride) {
        const Block block = worker.locate(index);
        // A write that changes nothing, since the output may be the input.
        __atomic_fetch_or(static_cast<volatile char*>(
                              problem_.operands[role::output].data + block.offsets[role::output] +
                              block.begin * problem_.axis.stride[role::output]),
                          0, __ATOMIC_RELAXED);
      }
    });
  }

  /// Threads take blocks in turn. Each publishes a block's total a round before it scans the block,
  /// which is then still in its cache, and folds everyone's totals for itself.
  void share_scan() {
    struct alignas(64) Slot {
      std::atomic<int64_t> block = -1;
      Handover handover{};
    };
    // A thread that publishes block b has seen the totals before b - 2 * threads. So every thread
    // has published one from b - 3 * threads on, and has read all before b - 5 * threads.
    const int64_t ring = 6 * plan_.threads;
    std::vector<Slot> slots(ring);
    const Totals tails(plan_, ring);
    touch_output();
    in_parallel(place_, plan_.threads, [&](int thread, int threads) {
      auto worker = worker_for(thread);
      const auto locate = [&](int64_t index) {
        return worker.locate(std::min(index, blocks_ - 1));
      };
      const auto publish = [&](int64_t index, const Block& block) {
        if (index >= blocks_) return false;
        Slot& slot = slots[index % ring];
        slot.handover = worker.total_tail(block, tails[index % ring]);
        if (!worker.is_settled(slot.handover, tails[index % ring])) return false;
        slot.block.store(index, std::memory_order_release);
        return true;
      };
      Block current = locate(thread);
      Block next = locate(thread + threads);
      bool published = publish(thread, current);
      for (int64_t index = thread, absorbed = 0; index < blocks_; index += threads) {
        const bool published_next = publish(index + threads, next);
        for (; absorbed < index; ++absorbed) {
          wait_for(slots[absorbed % ring].block, absorbed);
          worker.absorb(slots[absorbed % ring].handover, tails[absorbed % ring]);
        }
        const Block upcoming = locate(index + 2 * threads);
        worker.scan(current, &upcoming);
        if (!std::exchange(published, published_next)) {
          Slot& slot = slots[index % ring];
          slot.handover = worker.settle(slot.handover, tails[index % ring]);
          slot.block.store(index, std::memory_order_release);
        }
        current = std::exchange(next, upcoming);
      }
    });
  }

  const AxisProblem& problem_;
  const Cpu& place_;
  const AxisPlan plan_;
  const int64_t blocks_;
  char* workspace_;
};

}  // namespace

void run(const AxisProblem& problem, const Cpu& place) {
  using detail::Plus;
  const StandardArithmetic arithmetic;
  const DType output = problem.operands[role::output].dtype;
  if (problem.operands[role::second].present) {
    Schedule<detail::Recurrence<double>>(problem, place).run();
  } else if (is_float(output)) {
    Schedule<Plus<double>>(problem, place).run();
  } else if (problem.operation == Operation::cumsum && size_of(output) <= 4) {
    Schedule<Plus<std::uint32_t, std::uint32_t>>(problem, place).run();
  } else {
    Schedule<Plus<std::uint64_t>>(problem, place).run();
  }
}

}  // namespace upsweep::cpu
