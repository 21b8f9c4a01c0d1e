// Elementwise problems, a tile of two dimensions at a time. Kernels take dense rows of the output's
// dtype, so any other operand is first gathered and converted in the cache.
#include <bit>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "cpu/backend.hpp"
#include "cpu/kernels.hpp"
#include "cpu/strided.hpp"
#include "cpu/threads.hpp"
#include "upsweep/detail/dispatch.hpp"

namespace upsweep::cpu {
namespace {

using detail::Dim;
using detail::MapProblem;
using detail::Operand;
using std::int64_t;
namespace role = detail::role;

constexpr int64_t buffer_bytes = 32 << 10;
/// One for each input, one to convert from, and one for a strided output.
constexpr int buffer_count = 4;
constexpr int64_t output_bytes_per_thread = 64 << 10;
/// Rows shorter than this are gathered into one, since a kernel would be all tail.
constexpr int64_t short_row_bytes = 32;

struct MapPlan {
  Operand operands[3];
  /// The dtype in which the kernel reads each input.
  DType read_as[2];
  Cut columns;
  Cut rows;
  detail::DimList rest;
  bool streams;

  explicit MapPlan(const MapProblem& problem);
  MapPlan(const MapPlan&) = delete;  // Scalars point into it.

  [[nodiscard]] bool adds() const { return operands[role::second].present; }

 private:
  void hold_scalar(int operand);
};

/// Makes a scalar an array, of the dtype that it is added in.
void MapPlan::hold_scalar(int operand) {
  Operand& held = operands[operand];
  if (adds() && is_float(read_as[operand]) && size_of(read_as[operand]) == 2) {
    read_as[operand] = DType::float32;
  }
  detail::visit_dtype(read_as[operand], [&]<class T>(T) {
    for (int part = 0; part < 2; ++part) {
      const T value = held.scalar_as<T>(part);
      memcpy(&held.scalar[part], &value, sizeof(T));
    }
  });
  held.dtype = read_as[operand];
  held.data = reinterpret_cast<char*>(held.scalar);
}

MapPlan::MapPlan(const MapProblem& problem) : rest(problem.dims) {
  std::copy_n(problem.operands, 3, operands);
  // The kernels take a scalar, or an element repeated along each row, as their second addend.
  if (adds() && rest[0].stride[role::input] == 0 && operands[role::second].data != nullptr) {
    std::swap(operands[role::input], operands[role::second]);
    for (Dim& dim : rest) std::swap(dim.stride[role::input], dim.stride[role::second]);
  }
  const Operand& output = operands[role::output];
  const int size = size_of(output.dtype);
  int widest = size;
  int across = 0;  // The dimension along which an input that is transposed is dense.
  for (int operand = 0; operand < (adds() ? 2 : 1); ++operand) {
    read_as[operand] = output.dtype;
    if (operands[operand].data == nullptr) hold_scalar(operand);
    widest = std::max(widest, size_of(operands[operand].dtype));
    for (int d = 1; d < rest.size(); ++d) {
      const int64_t stride = std::abs(rest[d].stride[operand]);
      if (stride != 0 && stride < std::abs(rest[across].stride[operand])) across = d;
    }
  }

  streams = is_worth_streaming(count_of(rest) * size, rest[0].size * size) && across == 0 &&
            rest[0].stride[role::output] == size &&
            is_aligned_to_stream(reinterpret_cast<std::intptr_t>(output.data)) &&
            output.data != operands[role::input].data && output.data != operands[role::second].data;
  for (int d = 1; d < rest.size(); ++d)
    streams &= is_aligned_to_stream(rest[d].stride[role::output]);

  const int64_t capacity = buffer_bytes >> std::countr_zero(static_cast<unsigned>(widest));
  const Dim row = rest.size() > 1 ? rest.take(std::max(across, 1)) : detail::unit_dim;
  const int64_t side = widest <= 2 ? 128 : 64;
  columns = Cut(rest.take(0), across == 0 ? capacity : capacity / std::min(row.size, side));
  rows = Cut(row, row.size == 1 ? 1 : capacity / columns.piece);
}

/// One thread's share of the tiles.
class MapWorker {
 public:
  MapWorker(const MapPlan& plan, char* buffers)
      : plan_(plan), buffers_(buffers), dtype_(plan.operands[role::output].dtype) {
    if (plan.adds()) add_ = kernels().add(plan.read_as[0], plan.read_as[1], dtype_);
  }

  void run_tile(int64_t index) {
    offsets_ = {};
    columns_ = plan_.columns.enter(index, offsets_);
    rows_ = plan_.rows.enter(index, offsets_);
    enter(plan_.rest, index, offsets_);
    const int size = size_of(dtype_);
    const Grid output = grid(role::output);
    if (!plan_.adds()) {
      const Rows from = stage(role::input);
      return copy_grid({from.data, from.stride, size}, output, rows_, columns_, size);
    }
    const bool direct = is_usable(output, size);
    const Rows sums =
        direct ? Rows{output.data, output.row_stride} : Rows{buffer(3), columns_ * size};
    const bool joined = has_short_rows();
    add_(stage(role::input), stage(role::second), sums, joined ? 1 : rows_,
         joined ? rows_ * columns_ : columns_, plan_.streams && !joined);
    if (!direct) copy_grid({sums.data, sums.stride, size}, output, rows_, columns_, size);
  }

 private:
  [[nodiscard]] char* buffer(int index) const { return buffers_ + index * buffer_bytes; }

  [[nodiscard]] Grid grid(int operand) const {
    return {plan_.operands[operand].data + offsets_[operand], plan_.rows.dim.stride[operand],
            plan_.columns.dim.stride[operand]};
  }

  [[nodiscard]] bool has_short_rows() const { return columns_ * size_of(dtype_) < short_row_bytes; }

  /// Whether a kernel can work on the tile's part of an operand where it is.
  [[nodiscard]] bool is_usable(const Grid& grid, int size) const {
    return grid.is_dense(has_short_rows() ? rows_ : 1, columns_, size);
  }

  /// The tile's part of an input, as the kernel reads it.
  Rows stage(int operand) {
    const DType from = plan_.operands[operand].dtype;
    const DType to = plan_.read_as[operand];
    const int size = size_of(from);
    Grid source = grid(operand);
    if (from == to && is_usable(source, size)) return {source.data, source.row_stride};
    if (from == to && operand == role::second && source.column_stride == 0 && !has_short_rows()) {
      return {source.data, source.row_stride, true};
    }

    const Rows staged{buffer(operand), columns_ * size_of(to)};
    // A broadcast input often has the same part in one tile as in the last.
    const Part part{source.data, rows_, columns_};
    if (std::exchange(staged_[operand], part) == part) return staged;
    if (!source.is_dense(rows_, columns_, size)) {
      const Grid dense{buffer(from == to ? operand : 2), columns_ * size, size};
      copy_grid(source, dense, rows_, columns_, size);
      source = dense;
    }
    if (from != to) kernels().convert(from, to)(source.data, staged.data, rows_ * columns_);
    return staged;
  }

  using Part = std::tuple<const char*, int64_t, int64_t>;

  const MapPlan& plan_;
  char* buffers_;
  DType dtype_;
  AddKernel add_ = nullptr;
  Part staged_[2];
  Offsets offsets_{};
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

void run(const MapProblem& problem, const Cpu& place) {
  const StandardArithmetic arithmetic;
  const MapPlan plan(problem);
  const int64_t tiles = plan.columns.count * plan.rows.count * count_of(plan.rest);
  const int64_t bytes = count_of(problem.dims) * size_of(problem.operands[role::output].dtype);
  const int wanted = useful_threads(place, bytes / output_bytes_per_thread);
  char* buffers = workspace(wanted * buffer_count * buffer_bytes);
  in_parallel(place, wanted, [&](int thread, int threads) {
    MapWorker worker(plan, buffers + thread * buffer_count * buffer_bytes);
    const int64_t end = share_begin(tiles, thread + 1, threads);
    for (int64_t tile = share_begin(tiles, thread, threads); tile < end; ++tile)
      worker.run_tile(tile);
  });
}

}  // namespace upsweep::cpu
