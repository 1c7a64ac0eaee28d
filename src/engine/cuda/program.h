#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/cuda/context.h"
#include "engine/cuda/weights.h"
#include "gpu/device.h"
#include "graph/plan.h"

namespace saccade::engine::cuda {

// NHWC with channels in eights, which tensor cores and our kernels' vectors need.
constexpr graph::Layout layout_for(Precision precision) {
  return {.element = precision == Precision::fp32 ? Element::f32 : Element::f16,
          .channel_multiple = 8,
          .strided_images = true};
}

using Launch = std::function<void(const Context&)>;

// A plan with a kernel chosen for each step. Any number of contexts may run it at once.
struct Program {
  graph::Plan plan;
  std::vector<Launch> launches;  // One for each step.

  // Enqueues the steps from `first` up to `last`, or to the end.
  void launch(const Context& context, std::size_t first = 0, std::size_t last = SIZE_MAX) const;

  template <typename T>
  T* address(const Context& context, int storage) const {
    return reinterpret_cast<T*>(context.arena.data() + plan.storages[storage].arena_offset);
  }
};

// One graph's programs for several batch sizes, which share their weights.
class Programs {
 public:
  Programs(const graph::Graph& graph, std::span<const int> batches, graph::Feed feed,
           const gpu::Device& device);

  // In the order of the batch sizes.
  std::span<const Program> all() const { return programs_; }

  // One that can run any of them.
  Context make_context() const { return {arena_bytes_, workspace_bytes_}; }

 private:
  Weights weights_;
  std::vector<Program> programs_;
  std::size_t arena_bytes_ = 0;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace saccade::engine::cuda
