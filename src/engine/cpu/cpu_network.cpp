#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/threads/cores.h"
#include "engine/cpu/cpu_engine.h"
#include "engine/cpu/program.h"
#include "engine/cpu/team.h"

namespace saccade::engine {
namespace {

class CpuNetwork final : public Network {
 public:
  explicit CpuNetwork(graph::Plan plan)
      : costs_(graph::count_costs(plan)),
        program_(std::move(plan), available_cores()),
        workspace_(program_) {}

  std::vector<graph::Tensor> run(std::span<const graph::Tensor> inputs) override {
    feed(inputs);
    const cpu::Team team(program_.threads());
    program_.run(workspace_.bindings());

    std::vector<graph::Tensor> outputs;
    outputs.reserve(program_.plan().outputs.size());
    for (const graph::View& view : program_.plan().outputs) {
      const float* first = workspace_.bindings().at(view);
      outputs.push_back({view.shape, {first, first + graph::element_count(view.shape)}});
    }
    return outputs;
  }

  double time(int repeats) override {
    const cpu::Team team(program_.threads());
    const auto start = std::chrono::steady_clock::now();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      program_.run(workspace_.bindings(), program_.plan().feed_steps);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return elapsed.count() / repeats;
  }

  std::vector<graph::Cost> layers() const override { return costs_; }

  // Within whole runs, so that each layer finds the caches as it would in use.
  std::vector<double> time_layers(int repeats) override {
    const cpu::Team team(program_.threads());
    std::vector<double> seconds(costs_.size());
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (std::size_t layer = 0; layer < seconds.size(); ++layer) {
        const auto start = std::chrono::steady_clock::now();
        program_.run_step(workspace_.bindings(), program_.plan().feed_steps + layer);
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        seconds[layer] += elapsed.count() / repeats;
      }
    }
    return seconds;
  }

 private:
  void feed(std::span<const graph::Tensor> inputs) const {
    const std::vector<graph::View>& views = program_.plan().inputs;
    if (inputs.size() != views.size()) {
      throw Error(fmt::format("the network takes {} inputs, not {}", views.size(), inputs.size()));
    }
    for (std::size_t index = 0; index < views.size(); ++index) {
      const std::vector<float>& values = inputs[index].reals;
      if (std::ssize(values) != graph::element_count(views[index].shape)) {
        throw Error(fmt::format("input {} has {} real numbers, but the network takes {}", index,
                                values.size(), graph::to_string(views[index].shape)));
      }
      std::ranges::copy(values, workspace_.bindings().at(views[index]));
    }
  }

  std::vector<graph::Cost> costs_;
  cpu::Program program_;
  cpu::Workspace workspace_;
};

}  // namespace

std::unique_ptr<Network> make_cpu_network(const graph::Graph& graph, int batch) {
  return std::make_unique<CpuNetwork>(
      graph::make_plan(graph, batch, cpu::best_layout(), graph::Feed::tensors));
}

}  // namespace saccade::engine
