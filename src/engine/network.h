#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/timing/recorder.h"
#include "gpu/device.h"
#include "graph/plan/cost.h"
#include "graph/plan/plan.h"

namespace saccade::engine {

// A network alone, at one batch size: for raw tensors and for measurement.
class Network {
 public:
  virtual ~Network() = default;

  // Each tensor holds the batch's samples one after another. An output's shape is
  // [batch, the graph's shape...].
  virtual std::vector<graph::Tensor> run(std::span<const graph::Tensor> inputs) = 0;

  // The last run's upload, network and download, where the device has them.
  virtual std::vector<Span> last_spans() const { return {}; }

  // Repeats the last run's layers, with its inputs still in place and in the form that the first
  // layer reads, and returns the mean seconds for one batch.
  virtual double time(int repeats) = 0;

  // The fused layers that `time` runs, in order.
  virtual std::vector<graph::Cost> layers() const = 0;

  // As `time`, but for each of those layers.
  virtual std::vector<double> time_layers(int repeats) = 0;
};

// With no device, for the CPU, on all available cores.
std::unique_ptr<Network> make_network(const graph::Graph& graph, int batch,
                                      const std::optional<gpu::Device>& device);

}  // namespace saccade::engine
