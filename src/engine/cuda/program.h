#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "engine/cuda/context.h"
#include "engine/cuda/conv/tuner.h"
#include "engine/cuda/weights.h"
#include "gpu/device.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cuda {

// NHWC with channels in eights, which tensor cores and our kernels' vectors need.
constexpr graph::Layout layout_for(Precision precision) {
  return {.element = layer_element(precision),
          .channel_multiple = 8,
          .strided_images = true,
          .streams = 5};
}

// A model's graph after the rewrites for the card, from which all its plans are made.
struct CardGraph {
  explicit CardGraph(const graph::Graph& original);

  graph::Layout layout;
  graph::Graph graph;
};

using Launch = std::function<void(std::byte* arena, const Queue&)>;

// A plan with a kernel chosen for each step. Any number of contexts may run it at once.
struct Program {
  graph::Plan plan;
  std::vector<Launch> launches;  // One for each step.
  // For the steps that others wait for: which of a context's events marks their end.
  std::map<int, std::size_t> events;

  // Enqueues the steps from `first` on. Side streams fork from the context's own and join it again,
  // so a capture of that stream gets them as branches.
  void launch(const Context& context, std::size_t first = 0) const;

  // Enqueues one step, on the context's own stream.
  void launch_step(const Context& context, std::size_t step) const;

  template <typename T>
  T* address(const Context& context, int storage) const {
    return reinterpret_cast<T*>(context.arena.data() + plan.storages[storage].arena_offset);
  }
};

// One graph's programs for several batch sizes, which share their weights.
class Programs {
 public:
  Programs(const CardGraph& model, std::span<const int> batches, graph::Feed feed,
           const gpu::Device& device);

  // In the order of the batch sizes.
  std::span<const Program> all() const { return programs_; }

  // One that can run any of them.
  Context make_context() const;

 private:
  void reserve_for(const Program& program, const Convolutions& convolutions);

  Weights weights_;
  std::vector<Program> programs_;
  std::size_t arena_bytes_ = 0;
  std::vector<std::size_t> workspace_bytes_{0};  // For each stream.
  std::size_t event_count_ = 0;
};

}  // namespace saccade::engine::cuda
