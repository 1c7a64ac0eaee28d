#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/comparison.h"
#include "engine/cuda/conv/references.h"
#include "engine/cuda/program.h"
#include "engine/passes.h"
#include "gpu/cuda_branches.h"
#include "kernels/image/changes.h"

namespace saccade::engine::cuda {

// One lane's means of running the network on those frames of a batch that have changed.
class ChangeFilter {
 public:
  // Enqueues all the work for a program's batch of packed slots, whose results go from place
  // `first` on. `origins` has each slot's frame in the whole batch.
  using Analyse =
      std::function<void(const Program&, const FrameSlot* slots, const int* origins, int first)>;

  struct Setup {
    std::span<const Program> programs;
    std::span<const float> milliseconds;  // For a batch of each program.
    References& references;
    const gpu::Stream& stream;
    int most_cells;
    bool as_graph;  // Otherwise the host waits to learn how many frames have changed.
    Analyse analyse;
  };

  explicit ChangeFilter(Setup setup);

  // Enqueues the comparison and the packing, and passes the turn. `slots` is on the card.
  void compare(const FrameSlot* slots, std::span<const Comparison> comparisons,
               ComparisonTurn& turn);

  // Enqueues the analysis of the frames that have changed.
  void analyse() const;

  // Once the stream has finished: each frame's place among the results, or -1 if it is still.
  std::span<const int> places() const { return {places_.data<int>(), frames_}; }

 private:
  void plan_branches();
  void capture();
  void rehearse();
  kernels::ChangeBatch describe(const FrameSlot* slots) const;
  void pack(const kernels::ChangeBatch& batch) const;
  void link(std::span<const Comparison> comparisons);
  void enqueue(int branch) const;

  Setup setup_;
  int room_;
  std::size_t frames_ = 0;
  std::vector<Passes> branches_;
  std::vector<int> host_choices_;  // The branch for each number of changed frames.
  gpu::DeviceBuffer choices_;
  gpu::DeviceBuffer choice_;
  gpu::PinnedBuffer host_links_;
  gpu::DeviceBuffer links_;
  gpu::DeviceBuffer cells_;
  gpu::DeviceBuffer changed_;
  gpu::DeviceBuffer packed_slots_;
  gpu::DeviceBuffer origins_;
  gpu::PinnedBuffer places_;
  gpu::PinnedBuffer empty_slot_{sizeof(FrameSlot)};  // Kept, since freeing it would stall the card.
  gpu::Event packed_;
  std::optional<gpu::GraphExec> graph_;
};

}  // namespace saccade::engine::cuda
