#include <bit>
#include <cub/block/block_scan.cuh>
#include <limits>

#include "base/error.h"
#include "gpu/cuda_transfer.h"
#include "kernels/heads/masks.cuh"
#include "tasks/segment/decoding.h"

namespace saccade::kernels {
namespace {

using tasks::MaskDecoder;
using Store = MaskEncoder::Store;

constexpr int threads = 256;
constexpr int blocks_for_each_slot = 48;
constexpr int heading_words = 2;
// One column lies between two of the map's.
constexpr int patch_room = 2 * tasks::most_map_rows;

using Scan = cub::BlockScan<int, threads, cub::BLOCK_SCAN_WARP_SCANS>;

struct Scratch {
  float patch[patch_room];
  Scan::TempStorage scan;
  unsigned long long first_word;
};

// By a whole block, with a thread for each column. Returns the number of edges, and writes them
// unless `edges` is null.
__device__ int trace_mask(const MaskDecoder& mask, std::uint32_t* edges, Scratch& scratch) {
  int total = 0;
  for (int first = mask.first_column(); first < mask.end_column();) {
    int width = min(threads, mask.end_column() - first);
    while (width > 1 && mask.columns(first, first + width).patch_size() > patch_room) {
      width /= 2;
    }
    const MaskDecoder part = mask.columns(first, first + width);
    for (int index = threadIdx.x; index < part.patch_size(); index += threads) {
      scratch.patch[index] = part.patch_value(index);
    }
    __syncthreads();
    const int column = first + threadIdx.x;
    int count = 0;
    if (column < first + width) {
      part.trace(column, scratch.patch, [&](std::uint32_t /*edge*/) { ++count; });
    }
    int before = 0;
    int in_part = 0;
    Scan(scratch.scan).ExclusiveSum(count, before, in_part);
    if (edges != nullptr && count > 0) {
      std::uint32_t* next = edges + total + before;
      part.trace(column, scratch.patch, [&](std::uint32_t edge) { *next++ = edge; });
    }
    __syncthreads();
    total += in_part;
    first += width;
  }
  return total;
}

// A row of blocks for each slot, and a block for each object in turn.
__global__ void __launch_bounds__(threads) encode_masks(BoxBatch batch, Store* store) {
  __shared__ Scratch scratch;
  const int slot = blockIdx.y;
  const tasks::OutputFormat& format = batch.format;
  const int count = batch.slots[slot].parts > 0 ? batch.counts[slot] : 0;
  auto* places = reinterpret_cast<MaskPlace*>(batch.record(slot) + BoxBatch::extras_offset(format));
  for (int index = blockIdx.x; index < count; index += gridDim.x) {
    const Found object = batch.found_in(slot)[index];
    const Placement& placement = batch.slots[object.slot].placement;
    const MaskDecoder mask(format, sample_of(batch.output, format, object.slot), object.candidate,
                           object.box, placement);
    // Counted first, and then written where there is room for that many.
    const unsigned size = heading_words + trace_mask(mask, nullptr, scratch);
    if (threadIdx.x == 0) {
      scratch.first_word = atomicAdd(&store->used, size);
    }
    __syncthreads();
    const unsigned long long first = scratch.first_word;
    __syncthreads();
    if (first + size > store->capacity) {
      continue;
    }
    std::uint32_t* words = store->words + first;
    if (threadIdx.x == 0) {
      places[index] = {static_cast<std::uint32_t>(first), size};
      words[0] = placement.frame_height;
      words[1] = placement.frame_width;
    }
    trace_mask(mask, words + heading_words, scratch);
  }
}

__global__ void __launch_bounds__(threads) send_words(const Store* store, Store* host_store) {
  constexpr int at_once = sizeof(uint4) / sizeof(std::uint32_t);
  const unsigned long long used = min(store->used, store->capacity);
  const unsigned thread = blockIdx.x * threads + threadIdx.x;
  for (unsigned long long index = thread; index * at_once < used; index += gridDim.x * threads) {
    reinterpret_cast<uint4*>(store->host_words)[index] =
        reinterpret_cast<const uint4*>(store->words)[index];
  }
  if (thread == 0) {
    host_store->used = store->used;
  }
}

}  // namespace

MaskEncoder::MaskEncoder(int max_batch, gpu::StreamView stream) {
  allocate(words_for_each_slot * max_batch);
  begin_batch(stream);
}

void MaskEncoder::allocate(std::size_t words) {
  if (words > std::numeric_limits<std::uint32_t>::max()) {
    throw Error("a batch's masks are too intricate to hold; lower model.max_detections");
  }
  words_ = {};
  host_words_ = {};
  words_ = gpu::DeviceBuffer(words * sizeof(std::uint32_t));
  host_words_ = gpu::PinnedBuffer(words_.size());
  *host_store_.data<Store>() = {words_.data<std::uint32_t>(), host_words_.data<std::uint32_t>(),
                                words};
}

void MaskEncoder::begin_batch(gpu::StreamView stream) {
  host_store_.data<Store>()->used = 0;
  gpu::launch_copy(store_.data(), host_store_.data(), sizeof(Store), stream);
}

void MaskEncoder::launch(const BoxBatch& batch, int slots, gpu::StreamView stream) const {
  constexpr int sending_blocks = 8;
  encode_masks<<<dim3(blocks_for_each_slot, slots), threads, 0, stream>>>(batch,
                                                                          store_.data<Store>());
  gpu::check(cudaGetLastError(), "launching the mask kernel");
  send_words<<<sending_blocks, threads, 0, stream>>>(store_.data<Store>(),
                                                     host_store_.data<Store>());
  gpu::check(cudaGetLastError(), "launching the kernel that sends masks");
}

bool MaskEncoder::make_room() {
  const Store store = *host_store_.data<Store>();
  if (store.used <= store.capacity) {
    return false;
  }
  allocate(std::bit_ceil(store.used));
  return true;
}

std::span<const std::uint32_t> MaskEncoder::words(const MaskPlace& place) const {
  if (std::size_t{place.first} + place.count > host_store_.data<Store>()->capacity ||
      place.count < heading_words) {
    throw Error("the GPU returned a mask that lies outside its buffer");
  }
  return {host_words_.data<std::uint32_t>() + place.first, place.count};
}

}  // namespace saccade::kernels
