#include <fmt/core.h>

#include <array>
#include <optional>

#include "base/error.h"
#include "engine/cuda/cuda_engine.h"
#include "engine/cuda/program.h"
#include "gpu/cuda_clock.h"

namespace saccade::engine {
namespace {

std::size_t bytes_of(std::span<const graph::Tensor> tensors) {
  std::size_t bytes = 0;
  for (const graph::Tensor& tensor : tensors) {
    bytes += tensor.reals.size() * sizeof(float);
  }
  return bytes;
}

class CudaNetwork final : public Network {
 public:
  CudaNetwork(const graph::Graph& graph, int batch, const gpu::Device& device)
      : device_index_(device.index),
        programs_(cuda::CardGraph(graph), std::array{batch}, graph::Feed::tensors, device),
        program_(programs_.all().front()),
        context_(programs_.make_context()) {}

  std::vector<graph::Tensor> run(std::span<const graph::Tensor> inputs) override {
    gpu::use_device(device_index_);
    start_.record(stream());
    upload(inputs);
    uploaded_.record(stream());
    program_.launch(context_);
    computed_.record(stream());
    std::vector<graph::Tensor> outputs;
    for (const graph::View& output : program_.plan.outputs) {
      outputs.push_back({output.shape, std::vector<float>(graph::element_count(output.shape))});
      gpu::copy_async(outputs.back().reals.data(), address(output),
                      outputs.back().reals.size() * sizeof(float), stream());
    }
    end_.record(stream());
    end_.synchronize();
    const int batch = program_.plan.batch;
    spans_ = {clock_.span(Stage::upload, start_, uploaded_, batch, bytes_of(inputs)),
              clock_.span(Stage::network, uploaded_, computed_, batch),
              clock_.span(Stage::download, computed_, end_, batch, bytes_of(outputs))};
    return outputs;
  }

  std::vector<Span> last_spans() const override { return spans_; }

  double time(int repeats) override {
    gpu::use_device(device_index_);
    if (!graph_) {
      graph_.emplace(stream(), [&] { program_.launch(context_, program_.plan.feed_steps); });
    }
    return time(*graph_, repeats);
  }

  std::vector<graph::Cost> layers() const override { return graph::count_costs(program_.plan); }

  // Events between the layers of one graph would take longer than small layers do. So each layer
  // gets a graph that holds it several times, and going through them in order gives it real inputs.
  std::vector<double> time_layers(int repeats) override {
    constexpr int copies = 8;
    gpu::use_device(device_index_);
    std::vector<double> seconds;
    for (std::size_t step = program_.plan.feed_steps; step < program_.launches.size(); ++step) {
      const gpu::GraphExec graph(stream(), [&] {
        for (int copy = 0; copy < copies; ++copy) {
          program_.launch_step(context_, step);
        }
      });
      graph.launch(stream());
      seconds.push_back(time(graph, (repeats + copies - 1) / copies) / copies);
    }
    return seconds;
  }

 private:
  gpu::StreamView stream() const { return context_.stream.view(); }

  float* address(const graph::View& view) const {
    return program_.address<float>(context_, view.storage);
  }

  void upload(std::span<const graph::Tensor> inputs) const {
    for (std::size_t index = 0; index < program_.plan.inputs.size(); ++index) {
      const graph::View& view = program_.plan.inputs[index];
      if (index >= inputs.size() ||
          std::ssize(inputs[index].reals) != graph::element_count(view.shape)) {
        throw Error(fmt::format("input {} must be {}", index, graph::to_string(view.shape)));
      }
      gpu::copy_async(address(view), inputs[index].reals.data(),
                      inputs[index].reals.size() * sizeof(float), stream());
    }
  }

  double time(const gpu::GraphExec& graph, int repeats) const {
    start_.record(stream());
    for (int repeat = 0; repeat < repeats; ++repeat) {
      graph.launch(stream());
    }
    end_.record(stream());
    end_.synchronize();
    return end_.milliseconds_since(start_) / 1e3 / repeats;
  }

  int device_index_;
  cuda::Programs programs_;
  const cuda::Program& program_;
  cuda::Context context_;
  std::optional<gpu::GraphExec> graph_;
  gpu::DeviceClock clock_;
  std::vector<Span> spans_;
  gpu::Event start_{gpu::Event::Use::timing};
  gpu::Event uploaded_{gpu::Event::Use::timing};
  gpu::Event computed_{gpu::Event::Use::timing};
  gpu::Event end_{gpu::Event::Use::timing};
};

}  // namespace

std::unique_ptr<Network> make_cuda_network(const graph::Graph& graph, int batch,
                                           const gpu::Device& device) {
  gpu::use_device(device.index);
  return std::make_unique<CudaNetwork>(graph, batch, device);
}

}  // namespace saccade::engine
