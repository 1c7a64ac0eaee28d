#include "graph/plan/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "graph/passes/passes.h"
#include "graph/plan/precision.h"

namespace saccade::graph {
namespace {

// Each element needs rules of its own for the values that it can hold.
std::vector<Element> elements_for(const Graph& graph, Element layers) {
  switch (layers) {
    case Element::f16:
      return choose_elements(graph);
    case Element::f32:
      return std::vector(graph.values.size(), Element::f32);
  }
  throw Error("layers cannot compute in that element type");
}

template <typename... Wanted>
bool is_one_of(const Operation& operation) {
  return (std::holds_alternative<Wanted>(operation) || ...);
}

}  // namespace

std::vector<int> moving_to_end(int axis, std::size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

std::vector<int> behind_batch(const std::vector<int>& permutation) {
  std::vector<int> result{0};
  for (const int axis : permutation) {
    result.push_back(axis + 1);
  }
  return result;
}

Placement::Placement(const Graph& graph, const Layout& layout, Plan& plan)
    : graph_(graph),
      plan_(plan),
      elements_(elements_for(graph, layout.element)),
      channels_last_(graph.values.size()),
      wishes_(graph.values.size()),
      writers_(graph.values.size()),
      readers_(count_readers(graph)) {
  for (const Node& node : graph.nodes) {
    writers_[node.output] = &node;
  }
  classify_values();
  for (const ValueId output : graph.outputs) {
    const Shape sizes = shape(output);
    plan.outputs.push_back(allocate(sizes, Element::f32, static_cast<int>(sizes.size() - 1)));
    offer(output, plan.outputs.back());
  }
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(),
                [&](const Node& node) { pass_wishes_up(node); });
}

Shape Placement::shape(ValueId value) const {
  Shape sizes = graph_.shape(value);
  sizes.insert(sizes.begin(), plan_.batch);
  return sizes;
}

View Placement::anywhere(ValueId value) {
  const Element element = elements_[value];
  std::optional<View>& wish = wishes_[value];
  if (!wish || plan_.storages[wish->storage].element != element) {
    const Shape sizes = shape(value);
    wish =
        allocate(sizes, element,
                 channels_last_[value] ? image_channel_axis : static_cast<int>(sizes.size() - 1));
  }
  return *wish;
}

View Placement::allocate(const Shape& shape, Element element, int inner_axis, int multiple) {
  const std::vector<int> order = moving_to_end(inner_axis, shape.size());
  Shape stored = transposed(dense_view(0, shape), order).shape;
  stored.back() = (stored.back() + multiple - 1) / multiple * multiple;
  if (element_count(stored) > std::numeric_limits<int>::max()) {
    throw UsageError(fmt::format("a batch of {} makes a tensor of {}, which is too large; lower it",
                                 plan_.batch, to_string(shape)));
  }
  plan_.storages.push_back({element, element_count(stored)});
  View view =
      transposed(dense_view(static_cast<int>(plan_.storages.size() - 1), stored), inverse(order));
  view.shape = shape;
  return view;
}

void Placement::classify_values() {
  for (const Node& node : graph_.nodes) {
    const bool follows_image =
        is_one_of<Elementwise, Concat, Slice, Repeat, Apply>(node.operation) &&
        graph_.shape(node.output).size() == 4 &&
        std::any_of(node.inputs.begin(), node.inputs.end(),
                    [&](ValueId input) { return static_cast<bool>(channels_last_[input]); });
    // A warp takes the channels of one sampled point.
    const auto* apply = std::get_if<Apply>(&node.operation);
    const bool sampled = apply != nullptr && std::holds_alternative<GridSample>(apply->routine);
    const auto* turn = std::get_if<Transpose>(&node.operation);
    const bool from_rows = turn != nullptr && turn->permutation == std::vector{0, 3, 1, 2} &&
                           !channels_last_[node.inputs[0]];
    channels_last_[node.output] =
        follows_image || sampled || from_rows || is_one_of<Conv, MaxPool>(node.operation);
  }
  for (const Node& node : graph_.nodes) {
    if (is_one_of<Conv, MaxPool>(node.operation)) {
      for (const ValueId input : node.inputs) {
        channels_last_[input] = true;
      }
    }
  }
}

bool Placement::is_turned_chain(ValueId value) const {
  bool turned = false;
  const Node* node = writers_[value];
  for (; node != nullptr && is_one_of<Reshape, Transpose>(node->operation);
       node = writers_[node->inputs[0]]) {
    turned = turned || is_one_of<Transpose>(node->operation);
  }
  return turned && node != nullptr && is_one_of<Elementwise>(node->operation) &&
         readers_[node->output] == 1;
}

void Placement::pass_wishes_up(const Node& node) {
  if (const auto* concat = std::get_if<Concat>(&node.operation)) {
    const View whole = anywhere(node.output);
    std::int64_t start = 0;
    for (const ValueId input : node.inputs) {
      const std::int64_t length = graph_.shape(input)[concat->axis];
      offer(input, narrowed(whole, concat->axis + 1, start, length));
      start += length;
    }
    return;
  }
  if (std::holds_alternative<Linear>(node.operation) && is_turned_chain(node.inputs[0])) {
    anywhere(node.inputs[0]);
  }
  const std::optional<View>& wish = wishes_[node.output];
  if (!wish) {
    return;
  }
  if (const auto* transpose = std::get_if<Transpose>(&node.operation)) {
    offer(node.inputs[0], transposed(*wish, inverse(behind_batch(transpose->permutation))));
  } else if (std::holds_alternative<Reshape>(node.operation)) {
    offer(node.inputs[0], reshaped(*wish, shape(node.inputs[0])));
  }
}

void Placement::offer(ValueId value, const std::optional<View>& view) {
  if (!wishes_[value]) {
    wishes_[value] = view;
  }
}

}  // namespace saccade::graph
