#include "kernels/image/changes.h"

namespace saccade::kernels {
namespace {

constexpr int measure_threads = 128;
constexpr int compare_threads = 512;

// A thread for each cell, and a grid row for each frame.
__global__ void __launch_bounds__(measure_threads) measure_cells(ChangeBatch batch) {
  const int frame = blockIdx.y;
  const int cell = blockIdx.x * measure_threads + threadIdx.x;
  const FrameSlot slot = batch.slots[frame];
  if (batch.links[frame].reference != nullptr && cell < cell_count(slot)) {
    batch.cells[frame * batch.most_cells + cell] = measure_cell(slot, cell);
  }
}

// The block of a chain's first frame walks the whole chain. A thread always takes the same cells,
// so it never writes one of the reference that another has yet to read.
__global__ void __launch_bounds__(compare_threads) compare_cells(ChangeBatch batch) {
  const FrameLink first = batch.links[blockIdx.x];
  if (first.reference == nullptr) {
    batch.changed[blockIdx.x] = 1;
    return;
  }
  if (!first.is_first) {
    return;
  }
  const Cell* last = first.reference;
  int count = 0;
  for (int frame = blockIdx.x; frame >= 0; frame = batch.links[frame].next) {
    const Cell* own = batch.cells + frame * batch.most_cells;
    const bool is_due = batch.links[frame].is_due;
    count = cell_count(batch.slots[frame]);
    bool differs = is_due;
    for (int cell = threadIdx.x; cell < count && !is_due; cell += compare_threads) {
      differs |= cells_differ(own[cell], last[cell]);
    }
    const bool changed = __syncthreads_or(differs) != 0;
    last = changed ? own : last;
    if (threadIdx.x == 0) {
      batch.changed[frame] = changed ? 1 : 0;
    }
  }
  for (int cell = threadIdx.x; cell < count && last != first.reference; cell += compare_threads) {
    first.reference[cell] = last[cell];
  }
}

// One block, with a thread for each frame and each packed slot.
__global__ void __launch_bounds__(most_packed) pack_changed(ChangeBatch batch, PackedBatch packed) {
  __shared__ bool changed[most_packed];
  const int index = threadIdx.x;
  changed[index] = index < batch.frames && batch.changed[index] != 0;
  const int count = __syncthreads_count(changed[index]);
  int place = 0;
  for (int earlier = 0; earlier < index; ++earlier) {
    place += changed[earlier] ? 1 : 0;
  }
  if (changed[index]) {
    packed.slots[place] = batch.slots[index];
    packed.origins[place] = index;
  }
  if (index < batch.frames) {
    packed.places[index] = changed[index] ? place : -1;
  }
  if (index >= count) {
    packed.slots[index] = FrameSlot{};
    packed.origins[index] = 0;
  }
  if (index == 0) {
    *packed.choice = packed.choices[count];
  }
}

}  // namespace

void launch_measure_cells(const ChangeBatch& batch, gpu::StreamView stream) {
  const dim3 grid((batch.most_cells + measure_threads - 1) / measure_threads, batch.frames);
  measure_cells<<<grid, measure_threads, 0, stream>>>(batch);
  gpu::check(cudaGetLastError(), "launching the kernel that measures cells");
}

void launch_compare_cells(const ChangeBatch& batch, gpu::StreamView stream) {
  compare_cells<<<batch.frames, compare_threads, 0, stream>>>(batch);
  gpu::check(cudaGetLastError(), "launching the kernel that compares cells");
}

void launch_pack_changed(const ChangeBatch& batch, const PackedBatch& packed,
                         gpu::StreamView stream) {
  pack_changed<<<1, packed.room, 0, stream>>>(batch, packed);
  gpu::check(cudaGetLastError(), "launching the kernel that packs changed frames");
}

}  // namespace saccade::kernels
