// The one tuning table. The figures were measured on an H100 and an H200.
//
// Values marked "order" decide the order of additions. Changing one changes the last bits of
// float64 results, so every chip shares them.
#pragma once

#include <cstdint>

namespace upsweep::gpu {

// What every supported chip has. Compute 8.9 and 12.0 set the limit on shared memory.
inline constexpr int warp_size = 32;
inline constexpr int multiprocessor_registers = 65536;
inline constexpr int static_shared_bytes = 1024;
inline constexpr int shared_limit = 99 * 1024 - static_shared_bytes;
inline constexpr int default_shared_limit = 48 * 1024 - static_shared_bytes;
/// Shared memory that a block costs beyond its dynamic share.
inline constexpr int block_overhead_bytes = 1024 + static_shared_bytes;

/// Order. Those of an H100. Long lines are cut to suit it on every chip.
inline constexpr int tuned_multiprocessors = 132;

/// Sums that read no more than this ask L2 to evict their input first. That gains 3 to 12% from 50
/// to 270 MB, and loses 6% at 1 GB.
inline constexpr std::int64_t evict_first_bytes = std::int64_t{400} << 20;

// scan_ring.

/// Order. Rows that move fewer bytes would draw tickets faster than one counter gives them out.
inline constexpr int ring_row_bytes = 8192;
/// Order. Warps in each of the two roles that touch every element.
inline constexpr int ring_warps = 8;
/// Order. Bytes that a run reads and writes. 184 loses 2% on an H200, and 312 leaves too few
/// stages.
inline constexpr int ring_run_bytes = 216;
inline constexpr int ring_longest_run_bytes = 264;
/// Order. Totals that each lane folds, of the warp that makes carries.
inline constexpr int ring_tiles_per_lane = 4;
/// Room for six stages of full tiles. Four lose 3% on an H100, and seven 6% on an H200.
inline constexpr int ring_bytes = 212 * 1024;
inline constexpr int max_stages = 8;
inline constexpr int ring_warps_per_multiprocessor = 10;
/// With fewer, the warp that folds carries spills.
inline constexpr int ring_registers = 80;
/// Tiles that move this much are handed out by ticket even where no order is needed: blocks run at
/// different speeds, and a fixed share for each loses 9%.
inline constexpr int ring_ticket_bytes = 12 * 1024;

// sum_rows.

/// Order. Shorter rows are summed faster in tiles. So are those, up to the second size, that do
/// not end on a word.
inline constexpr int sum_row_bytes = 2048;
inline constexpr int sum_ragged_row_bytes = 1 << 20;
/// Order. A slice is what a block has in flight: so many chunks for each thread.
inline constexpr int sum_threads = 256;
inline constexpr int sum_chunks_in_flight = 8;
/// Order. One block sums a row of up to so many slices sooner than several could meet.
inline constexpr int sum_whole_slices = 4;
/// Order. Fewer, longer parts lose 2% to blocks that finish late.
inline constexpr int sum_most_parts = 2048;
/// Blocks resident on a multiprocessor (with four, loads spill), and in the grid for each.
inline constexpr int sum_resident_blocks = 3;
inline constexpr int sum_blocks_per_multiprocessor = 16;

// sum_stretches.

/// Order. Parts are cut to fill whole waves, and as few as will do: one is up to 15% faster than
/// four.
inline constexpr int most_stretch_waves = 6;
inline constexpr int stretch_threads = 256;
inline constexpr int most_stretch_depth = 32;
/// Order. Parts are joined through a tree of this radix.
inline constexpr int join_radix_bits = 4;
/// Order. The most terms that a thread adds one after the other, which bounds the error.
inline constexpr int longest_chain = 4096;
/// Order. Narrower rows are summed faster in tiles.
inline constexpr int least_pack_row_bytes = 128;
/// Order. A smaller batch row may be all there is, and then has too few parts to fill the chip.
inline constexpr int ample_bytes = 32 << 20;
/// Order. Its 2-byte columns then gain up to 40% from blocks this narrow. Other sizes lose as much
/// in a large batch as they gain alone.
inline constexpr int narrow_block_packs = 8;
inline constexpr int pack_chunks_in_flight = 8;
/// Order, in every member.
struct WalkTuning {
  /// Threads that walk a stretch together.
  int threads;
  /// A stretch is a multiple of `unit` places, and where there are several has `least_stretch`.
  int unit;
  int least_stretch;
  /// How far a part's start may move back to that of a segment.
  int slack;
  /// Blocks that registers leave room for on a multiprocessor.
  int resident_blocks;
};
inline constexpr WalkTuning column_walk{1, pack_chunks_in_flight, 16, 64, 3};
inline constexpr WalkTuning row_walk{warp_size, warp_size, 4096, 512, 2};
/// Order. The segments of shorter rows are summed faster in tiles.
inline constexpr int least_walked_row = 16384;
/// Order. A lane's share of a round, at 4 bytes a step or more. With 64, the fixed cost of a round
/// loses 10%.
inline constexpr int row_run_bytes = 128;
/// Offsets that a lane reads at once where segments are many, and how far ahead it prefetches.
inline constexpr int offsets_in_flight = 4;
inline constexpr int offsets_ahead = 256;

// scan_tiles and reduce_tiles.

/// Order. Every thread pays a fixed cost to find its run, so 256 threads were slower throughout.
inline constexpr int tile_threads = 128;
/// Order. Six tiles fill a multiprocessor of an H100. 26 KB loses up to 10% where tiles wait.
inline constexpr int tile_bytes = 32 * 1024;
inline constexpr int tile_blocks = 6;
/// Order. Narrow tiles that hold wider results beside their input gain 15% on lines that then fit
/// one tile.
inline constexpr int widening_tile_bytes = 42 * 1024;
/// Order. Input bytes across a strip of columns. Rows that do not start on a sector take twice
/// that, which gains 20%.
inline constexpr int strip_bytes = 128;
/// Order. Lines up to this long, in rows that do not start on a sector, are stored through shared
/// memory if they keep their size: their tiles are wide, so little of them then overlaps.
inline constexpr int staged_steps = 64;
/// Order. The least bytes that a sum reads for each slot it publishes, to keep scratch under 2%.
inline constexpr int bytes_per_slot = 928;
/// Order. A scan of one-word states across runs trades barriers for combinations, which are cheap.
inline constexpr int run_scan_radix = 4;
/// Order. The tree of totals has this radix, as far as a thread's share of a level allows.
inline constexpr unsigned tree_radix = 16;
inline constexpr unsigned least_nodes_per_thread = 2;
inline constexpr unsigned most_nodes_per_thread = 4;
/// Order. Wider nodes are fetched one at a time, and gain 5 to 8% from a radix within these.
inline constexpr unsigned least_wide_radix = 8;
inline constexpr unsigned most_wide_radix = 64;
/// Order. One-word nodes that a thread fetches in one trip to L2. Two of three words would spill.
inline constexpr int nodes_in_flight = 4;
/// Tiles of narrow, whole lines wait for nothing, and more of them to a multiprocessor gain 9%.
inline constexpr int narrow_tile_bytes = 24 * 1024;
/// Tiles of whole lines shrink until a small problem has this many.
inline constexpr int fewest_tiles = 512;
/// A tile with more segments than this for each step, nearly all empty, looks its steps up instead.
inline constexpr int segments_per_step = 8;
/// Lines up to this long are walked several at a time.
inline constexpr int short_line_steps = 12;
/// Pieces from this size up go by the bulk copy engine. At 256 bytes it takes twice as long.
inline constexpr int least_bulk_bytes = 1024;
/// The most that a band of tiles, across all columns, may hold for L2 to keep it once prefetched.
inline constexpr int prefetch_band_bytes = 6 << 20;
/// Cycles between the starts of the first wave's blocks, for each tile_bytes. If all load at once,
/// the first tiles land last and the whole wave waits for them: 3 to 7 microseconds.
inline constexpr int stagger_cycles = 24;

// add_vectors and map_elements.

inline constexpr int add_threads = 256;
inline constexpr int map_threads = 256;
inline constexpr int map_blocks = 6;

}  // namespace upsweep::gpu
