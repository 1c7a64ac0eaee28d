#include "graph/plan/cost.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/plan/access.h"

namespace saccade::graph {
namespace {

double count_of(const Shape& shape) {
  return static_cast<double>(element_count(shape));
}

double flops_of(const Conv& conv, const View& output) {
  return 2 * count_of(conv.weights->shape) *
         count_of({output.shape[0], output.shape[2], output.shape[3]});
}

// A window that is smaller than its stride skips pixels.
double share_read(const Window& window) {
  double share = 1;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    share *= std::min(1.0, static_cast<double>(window.size[axis]) / window.stride[axis]);
  }
  return share;
}

std::string size_of(const Window& window, std::int64_t channels, std::int64_t filters,
                    const View& output) {
  const std::string stride = window.stride[0] > 1 ? fmt::format("/{}", window.stride[0]) : "";
  return fmt::format("{}x{}{} {}>{} @{}x{}", window.size[0], window.size[1], stride, channels,
                     filters, output.shape[2], output.shape[3]);
}

// Gives all of a step's cost but its name and element.
struct Counter {
  // A broadcast element is read once.
  double bytes(const View& view) const {
    double count = 1;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      count *= view.strides[axis] == 0 ? 1 : static_cast<double>(view.shape[axis]);
    }
    return count * element_size(plan.storages[view.storage].element);
  }

  double bytes(const Conv& conv, const View& output) const {
    return count_of(conv.weights->shape) * element_size(plan.storages[output.storage].element) +
           count_of(conv.bias->shape) * sizeof(float);
  }

  Cost operator()(const ConvStep& step) const {
    const Conv& conv = step.conv;
    const Shape& weights = conv.weights->shape;
    Cost cost{.kind = conv.groups > 1 && weights[1] == 1 ? "depthwise" : "conv",
              .size = size_of(conv.window, weights[1] * conv.groups, weights[0], step.output),
              .flops = flops_of(conv, step.output),
              .bytes = bytes(step.input) * share_read(conv.window) + bytes(conv, step.output) +
                       bytes(step.output) + (step.residual ? bytes(*step.residual) : 0)};
    if (conv.window == Window{} && conv.groups == 1 && step.output.shape[3] == 1) {
      cost.kind = "linear";
      cost.size = fmt::format("{}>{} @{}", weights[1], weights[0],
                              step.output.shape[0] * step.output.shape[2]);
    }
    return cost;
  }

  Cost operator()(const SeparableStep& step) const {
    const Shape& weights = step.pointwise.weights->shape;
    return {.kind = "separable",
            .size = size_of(step.depthwise.window, weights[1], weights[0], step.output),
            .flops = flops_of(step.depthwise, step.output) + flops_of(step.pointwise, step.output),
            .bytes = bytes(step.input) + bytes(step.depthwise, step.output) +
                     bytes(step.pointwise, step.output) + bytes(step.output)};
  }

  Cost operator()(const ExcitationStep& step) const {
    return streaming("excitation", {step.input}, step.output);
  }

  Cost operator()(const MaxPoolStep& step) const {
    return {.kind = "pool",
            .size = size_of(step.window, step.input.shape[1], step.output.shape[1], step.output),
            .bytes = bytes(step.input) * share_read(step.window) + bytes(step.output)};
  }

  Cost operator()(const MatMulStep& step) const {
    return {.kind = "product",
            .size = fmt::format("{}x{}", to_string(step.left.shape), step.output.shape[2]),
            .flops = 2 * count_of(step.left.shape) * static_cast<double>(step.output.shape[2]),
            .bytes = bytes(step.left) + bytes(step.right) + bytes(step.output)};
  }

  Cost operator()(const AttentionStep& step) const {
    Cost cost = streaming("attention", {step.queries, step.keys, step.values}, step.output);
    cost.flops = 2 * (count_of(step.queries.shape) + count_of(step.output.shape)) *
                 static_cast<double>(step.keys.shape[2]);
    return cost;
  }

  Cost operator()(const SpliceStep& step) const {
    return streaming("elementwise", views_read({{}, step}), step.output);
  }

  Cost operator()(const SoftmaxStep& step) const {
    return streaming("softmax", {step.input}, step.output);
  }

  Cost operator()(const LayerNormStep& step) const {
    return streaming("norm", {step.input}, step.output);
  }

  Cost operator()(const ChainStep& step) const {
    return streaming(step.links.empty() ? "copy" : "elementwise", step.inputs, step.output);
  }

  // One that picks from its data reads no more of it than its taps.
  Cost operator()(const RoutineStep& step) const {
    Cost cost = streaming(routine_name(step.routine), step.inputs, step.output);
    Shape shape = step.output.shape;
    std::erase(shape, 1);
    cost.size = shape.empty() ? "1" : to_string(shape);
    const View& data = step.inputs[0];
    const bool samples = std::holds_alternative<GridSample>(step.routine);
    if (samples || std::holds_alternative<Gather>(step.routine)) {
      const Shape& grid = step.inputs[1].shape;
      const double taps = samples ? 4 * static_cast<double>(grid[grid.size() - 2]) : 1;
      const double picked =
          taps * count_of(step.output.shape) * element_size(plan.storages[data.storage].element);
      cost.bytes -= std::max(bytes(data) - picked, 0.0);
    }
    return cost;
  }

  Cost streaming(const std::string& kind, const std::vector<View>& inputs,
                 const View& output) const {
    Cost cost{.kind = kind, .size = to_string(output.shape), .bytes = bytes(output)};
    for (const View& input : inputs) {
      cost.bytes += bytes(input);
    }
    return cost;
  }

  const Plan& plan;
};

Cost cost_of(const Plan& plan, const Step& step) {
  Cost cost = std::visit(Counter{plan}, step.work);
  cost.name = step.name;
  cost.element = std::visit(
      [&](const auto& work) { return plan.storages[work.output.storage].element; }, step.work);
  return cost;
}

}  // namespace

std::vector<Cost> count_costs(const Plan& plan) {
  std::vector<Cost> costs;
  for (const Step& step : std::span(plan.steps).subspan(plan.feed_steps)) {
    costs.push_back(cost_of(plan, step));
  }
  return costs;
}

}  // namespace saccade::graph
