#include "engine/cpu/program.h"

#include <algorithm>
#include <exception>
#include <new>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/cpu/chain.h"
#include "engine/cpu/conv/convolution.h"
#include "engine/cpu/layers.h"
#include "engine/cpu/team.h"

namespace saccade::engine::cpu {
namespace {

constexpr std::size_t page_bytes = 4096;

// Always adds something, so that no allocation is empty.
std::size_t whole_pages(std::size_t bytes) {
  return (bytes / page_bytes + 1) * page_bytes;
}

Floats allocate(const Program& program) {
  const std::size_t bytes =
      whole_pages(program.plan().arena_bytes) + whole_pages(program.scratch_bytes());
  try {
    return Floats(bytes / sizeof(float));
  } catch (const std::bad_alloc&) {
    throw UsageError(fmt::format("there is not {} of memory for a batch of {} on the CPU",
                                 format_bytes(bytes), program.plan().batch));
  }
}

}  // namespace

graph::Layout best_layout() {
  return {.strided_images = fastest_kernels() != nullptr};
}

Program::Program(graph::Plan plan, int threads) : plan_(std::move(plan)), threads_(threads) {
  const Team team(threads);
  // The steps hold the weights as the file had them, which tasks no longer need.
  for (const graph::Step& step : std::exchange(plan_.steps, {})) {
    try {
      tasks_.push_back(compile(step));
    } catch (const std::exception& error) {
      throw UsageError(fmt::format("the CPU cannot run layer '{}': {}", step.name, error.what()));
    }
    scratch_bytes_ = std::max(scratch_bytes_, tasks_.back().scratch_bytes);
  }
  if (!slow_layers_.empty()) {
    log::warning("oneDNN has no fast code on this CPU for these layers: {}",
                 join(slow_layers_, ", "));
  }
}

Task Program::compile(const graph::Step& step) {
  const auto compile_work = [&]<typename Work>(const Work& work) -> Task {
    if constexpr (std::is_same_v<Work, graph::ConvStep>) {
      Convolution convolution = compile_convolution(work);
      log::debug("layer '{}' runs on {}", step.name, convolution.implementation);
      if (convolution.implementation.starts_with("ref")) {
        slow_layers_.push_back(step.name);
      }
      return std::move(convolution.task);
    } else if constexpr (std::is_same_v<Work, graph::ChainStep>) {
      return compile_chain(work);
    } else if constexpr (std::is_same_v<Work, graph::SpliceStep>) {
      return compile_splice(work);
    } else if constexpr (std::is_same_v<Work, graph::SeparableStep> ||
                         std::is_same_v<Work, graph::ExcitationStep> ||
                         std::is_same_v<Work, graph::AttentionStep>) {
      throw Error("the CPU was given a plan that was laid out for a GPU");
    } else {
      return {[work](const Bindings& bindings) { run_layer(work, bindings); }};
    }
  };
  return std::visit(compile_work, step.work);
}

void Program::run(const Bindings& bindings, std::size_t first_step) const {
  for (std::size_t step = first_step; step < tasks_.size(); ++step) {
    tasks_[step].run(bindings);
  }
}

Workspace::Workspace(const Program& program) : memory_(allocate(program)) {
  auto* arena = reinterpret_cast<std::byte*>(memory_.data());
  bindings_.scratch = arena + whole_pages(program.plan().arena_bytes);
  bindings_.scratch_bytes = program.scratch_bytes();
  for (const graph::Storage& storage : program.plan().storages) {
    // No step writes to a constant.
    bindings_.storages.push_back(storage.constant
                                     ? const_cast<float*>(storage.constant->reals.data())
                                     : reinterpret_cast<float*>(arena + storage.arena_offset));
  }
}

}  // namespace saccade::engine::cpu
