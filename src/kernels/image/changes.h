#pragma once

#include "compute/cells.h"
#include "gpu/cuda_owners.h"

// Finds the frames of a batch that have changed, and packs them. Every pointer is one that the
// device can use, and is read when the kernels run.
namespace saccade::kernels {

// How one frame is compared. The frames of one source form a chain, in their order.
struct FrameLink {
  Cell* reference = nullptr;  // The source's last analysed frame. With none, the frame has changed.
  int next = -1;              // The source's next frame in this batch.
  bool is_first = true;
  bool is_due = false;  // It counts as changed, and the reference is not read.
};

struct ChangeBatch {
  int frames = 0;
  int most_cells = 0;  // Of any frame.
  const FrameSlot* slots = nullptr;
  const FrameLink* links = nullptr;
  Cell* cells = nullptr;   // Scratch, with `most_cells` for each frame.
  int* changed = nullptr;  // 1 or 0 for each frame.
};

// Fills `cells`.
void launch_measure_cells(const ChangeBatch& batch, gpu::StreamView stream);

// Fills `changed`, comparing each frame with the last of its chain that changed, and leaves that
// one's cells as the reference.
void launch_compare_cells(const ChangeBatch& batch, gpu::StreamView stream);

constexpr int most_packed = 256;

struct PackedBatch {
  int room = 0;                // From the batch's frames up to most_packed.
  FrameSlot* slots = nullptr;  // Those that changed, in order, then empty ones up to `room`.
  int* origins = nullptr;      // For each of those slots, its frame in the batch.
  int* places = nullptr;       // For each frame, its packed slot or -1. Only written.
  // `*choice` becomes `choices[n]`, where n frames have changed.
  const int* choices = nullptr;
  int* choice = nullptr;
};

void launch_pack_changed(const ChangeBatch& batch, const PackedBatch& packed,
                         gpu::StreamView stream);

}  // namespace saccade::kernels
