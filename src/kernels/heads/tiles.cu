#include <cub/block/block_scan.cuh>

#include "kernels/heads/tiles.cuh"
#include "tasks/detect/tile_merging.h"

namespace saccade::kernels {
namespace {

using tasks::Piece;

constexpr int threads = tasks::most_pieces_kept;

// How many of a slot's objects, which are in order, come before one of that score.
__device__ int count_better(const Found* objects, int count, float score, bool ties_too) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) / 2;
    if (objects[middle].score > score || (ties_too && objects[middle].score == score)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

// Lists the places in `found` of a request's objects, best first, and returns their number.
__device__ int sort_objects(const BoxBatch& batch, int first, int parts, int* order) {
  int total = 0;
  for (int part = 0; part < parts; ++part) {
    total += batch.counts[first + part];
  }
  for (int number = threadIdx.x; number < total; number += threads) {
    int part = 0;
    int index = number;
    while (index >= batch.counts[first + part]) {
      index -= batch.counts[first + part++];
    }
    const Found* object = batch.found_in(first + part) + index;
    int rank = index;
    for (int other = 0; other < parts; ++other) {
      if (other != part) {
        rank += count_better(batch.found_in(first + other), batch.counts[first + other],
                             object->score, other < part);
      }
    }
    order[rank] = static_cast<int>(object - batch.found);
  }
  __syncthreads();
  return total;
}

// A block for each slot, of which a request's first does the work. Thread i holds object i.
__global__ void __launch_bounds__(threads) merge_tiles(BoxBatch batch, int* batch_order) {
  constexpr int round_size = 256;
  using Scan = cub::BlockScan<int, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage scan;
  // Shared variables may not have constructors.
  __shared__ alignas(Piece) std::byte round_bytes[round_size * sizeof(Piece)];
  __shared__ int takers[round_size];
  auto* round = reinterpret_cast<Piece*>(round_bytes);

  const int first = blockIdx.x;
  const int thread = threadIdx.x;
  const int parts = batch.slots[first].parts;
  if (parts <= 1) {
    return;
  }
  int* order = batch_order + first * batch.format.max_detections;
  const int total = sort_objects(batch, first, parts, order);

  Piece own;
  int kept = 0;
  for (int done = 0; done < total; done += round_size) {
    const int count = min(round_size, total - done);
    if (thread < count) {
      const Found& object = batch.found[order[done + thread]];
      round[thread] = Piece(object, batch.slots + first, object.slot - first, object.candidate);
      takers[thread] = threads;
    }
    __syncthreads();
    for (int index = 0; index < count; ++index) {
      const Piece& piece = round[index];
      if (!piece.is_usable(batch.format)) {
        continue;
      }
      if (thread < kept && own.is_same_object(piece)) {
        atomicMin(&takers[index], thread);
      }
      __syncthreads();
      if (takers[index] == thread) {
        own.absorb(piece);
      } else if (takers[index] == threads && thread == kept) {
        own = piece;
      }
      kept += takers[index] == threads && kept < threads ? 1 : 0;
    }
    __syncthreads();
  }

  const int stays = thread < kept && own.stays(kept) ? 1 : 0;
  int place = 0;
  int count = 0;
  Scan(scan).ExclusiveSum(stays, place, count);
  count = min(count, batch.format.max_detections);
  if (stays != 0 && place < count) {
    batch.found_in(first)[place] = {own, first + own.slot, own.index};
  }
  if (thread == 0) {
    batch.counts[first] = count;
  }
  batch.write_record(first, count);
}

}  // namespace

void launch_merge_tiles(const BoxBatch& batch, int slots, int* order, gpu::StreamView stream) {
  merge_tiles<<<slots, threads, 0, stream>>>(batch, order);
  gpu::check(cudaGetLastError(), "launching the kernel that merges tiles");
}

}  // namespace saccade::kernels
