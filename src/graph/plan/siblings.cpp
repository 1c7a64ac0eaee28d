#include "graph/plan/siblings.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"
#include "graph/plan/cost.h"

namespace saccade::graph {
namespace {

struct Sibling {
  std::string name;
  ValueId input = no_value;
  ValueId output = no_value;
  Conv conv;
  bool linear = false;
  int axis = 1;  // Of its channels.
  // A sigmoid can leave its layer: towards an output, it gets a step of its own anyway.
  bool squeezed = false;

  std::int64_t filters() const { return conv.weights->shape[0]; }

  bool matches(const Sibling& other) const {
    return linear == other.linear && conv.window == other.conv.window &&
           conv.epilogue == other.conv.epilogue;
  }
};

using Family = std::vector<Sibling>;

std::optional<Sibling> as_sibling(const Graph& graph, const Node& node) {
  Sibling sibling{node.name, node.inputs[0], node.output};
  if (const auto* conv = std::get_if<Conv>(&node.operation)) {
    sibling.conv = *conv;
  } else if (const auto* linear = std::get_if<Linear>(&node.operation)) {
    sibling.conv = {linear->weights, linear->bias, {}, 1, linear->epilogue};
    sibling.linear = true;
    sibling.axis = static_cast<int>(graph.shape(node.output).size() - 1);
  }
  if (!sibling.conv.weights || sibling.conv.groups != 1 || node.inputs.size() > 1) {
    return std::nullopt;
  }
  if (sibling.conv.epilogue.activation == Function::sigmoid) {
    sibling.squeezed = true;
    sibling.conv.epilogue = {};
  }
  return sibling;
}

std::vector<Family> find_families(const Graph& graph) {
  std::vector<Family> families;
  for (const Node& node : graph.nodes) {
    if (const std::optional<Sibling> sibling = as_sibling(graph, node)) {
      const auto own = std::ranges::find_if(families, [&](const Family& family) {
        return family[0].input == sibling->input && family[0].matches(*sibling);
      });
      (own != families.end() ? *own : families.emplace_back()).push_back(*sibling);
    }
  }
  std::erase_if(families, [](const Family& family) { return family.size() < 2; });
  return families;
}

bool includes(const Family& family, ValueId value) {
  return std::ranges::count(family, value, &Sibling::output) > 0;
}

TensorPtr stacked(const Family& family, TensorPtr Conv::* part) {
  auto whole = std::make_shared<Tensor>(Tensor{(family[0].conv.*part)->shape});
  whole->shape[0] = 0;
  for (const Sibling& sibling : family) {
    const std::vector<float>& numbers = (sibling.conv.*part)->reals;
    whole->reals.insert(whole->reals.end(), numbers.begin(), numbers.end());
    whole->shape[0] += sibling.filters();
  }
  return whole;
}

Slice from_channel(const Shape& shape, int axis, std::int64_t start) {
  Slice slice{Shape(shape.size(), 0), Shape(shape.size(), 1)};
  slice.starts[axis] = start;
  return slice;
}

// Adds the one layer and its slices, and returns its result.
ValueId add_merged(Graph& graph, const Family& family) {
  const Sibling& first = family[0];
  Conv conv = first.conv;
  conv.weights = stacked(family, &Conv::weights);
  conv.bias = stacked(family, &Conv::bias);
  Shape shape = graph.shape(first.output);
  shape[first.axis] = conv.weights->shape[0];
  const ValueId whole = graph.add_node(
      first.name, first.linear ? Operation(Linear{conv.weights, conv.bias, conv.epilogue}) : conv,
      {first.input}, shape);
  std::int64_t start = 0;
  for (const Sibling& sibling : family) {
    const Slice slice = from_channel(shape, first.axis, start);
    if (sibling.squeezed) {
      const ValueId part =
          graph.add_node(sibling.name, slice, {whole}, graph.shape(sibling.output));
      graph.nodes.push_back(
          {sibling.name, Elementwise{{{Function::sigmoid}}}, {part}, sibling.output});
    } else {
      graph.nodes.push_back({sibling.name, slice, {whole}, sibling.output});
    }
    start += sibling.filters();
  }
  return whole;
}

// A concatenation with a run of siblings among its parts. It takes the merged result in their
// place, and the other siblings stick out at one end: [m(a), b] is a slice of [m(a), b, a].
struct Junction {
  ValueId output = no_value;
  std::ptrdiff_t first = 0;  // Of its parts.
  std::ptrdiff_t count = 0;
  std::int64_t channels_before = 0;
};

void add_junction(Graph& graph, Node concat, const Junction& junction, ValueId merged) {
  const int axis = std::get<Concat>(concat.operation).axis;
  const auto run = concat.inputs.begin() + junction.first;
  *run = merged;
  concat.inputs.erase(run + 1, run + junction.count);
  Shape shape = graph.shape(concat.output);
  shape[axis] = 0;
  for (const ValueId part : concat.inputs) {
    shape[axis] += graph.shape(part)[axis];
  }
  if (shape == graph.shape(concat.output)) {
    graph.nodes.push_back(std::move(concat));
    return;
  }
  const ValueId wider = graph.add_node(concat.name, concat.operation, concat.inputs, shape);
  graph.nodes.push_back(
      {concat.name, from_channel(shape, axis, junction.channels_before), {wider}, concat.output});
}

// Also puts the family in the order that the junction needs.
std::optional<Junction> find_junction(const Graph& graph, Family& family) {
  const auto is_sibling = [&](ValueId value) { return includes(family, value); };
  const auto node = std::ranges::find_if(graph.nodes, [&](const Node& reader) {
    const auto* concat = std::get_if<Concat>(&reader.operation);
    return concat != nullptr && concat->axis == family[0].axis &&
           std::ranges::any_of(reader.inputs, is_sibling);
  });
  if (node == graph.nodes.end() || std::ranges::any_of(family, &Sibling::squeezed)) {
    return std::nullopt;
  }
  const std::vector<ValueId>& parts = node->inputs;
  const auto begin = std::ranges::find_if(parts, is_sibling);
  Family run;
  Family rest = family;
  for (auto part = begin; part != parts.end() && includes(rest, *part); ++part) {
    const auto sibling = std::ranges::find(rest, *part, &Sibling::output);
    run.push_back(*sibling);
    rest.erase(sibling);
  }
  Junction junction{node->output, begin - parts.begin(), std::ssize(run)};
  const bool ends = junction.first + junction.count == std::ssize(parts);
  if (!rest.empty() && !ends && junction.first > 0) {
    return std::nullopt;
  }
  for (const Sibling& sibling : rest) {
    junction.channels_before += ends ? 0 : sibling.filters();
  }
  run.insert(ends ? run.end() : run.begin(), rest.begin(), rest.end());
  family = std::move(run);
  return junction;
}

Graph with_merged(Graph graph, const Family& family, const std::optional<Junction>& junction) {
  ValueId merged = no_value;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (includes(family, node.output)) {
      merged = merged == no_value ? add_merged(graph, family) : merged;
    } else if (junction && node.output == junction->output) {
      add_junction(graph, std::move(node), *junction, merged);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  prune(graph);
  return graph;
}

// Whether a slice can be used where it lies is the planner's knowledge, so the planner is asked.
struct Effort {
  Effort(const Graph& graph, Layout layout) {
    layout.streams = 1;
    // With one sample, some slices would be dense by luck.
    for (const Cost& cost : count_costs(make_plan(graph, 2, layout, Feed::tensors))) {
      ++steps;
      bytes += cost.bytes;
    }
  }

  std::size_t steps = 0;
  double bytes = 0;
};

}  // namespace

Graph merge_siblings(Graph graph, const Layout& layout) {
  std::vector<Family> families = find_families(graph);
  if (families.empty()) {
    return graph;
  }
  Effort effort(graph, layout);
  for (Family& family : families) {
    const auto adopt = [&](const std::optional<Junction>& junction) {
      Graph merged = with_merged(graph, family, junction);
      const Effort less(merged, layout);
      if (less.steps + family.size() - 1 > effort.steps || less.bytes > effort.bytes) {
        return false;
      }
      graph = std::move(merged);
      effort = less;
      return true;
    };
    std::ranges::stable_partition(family, [&](const Sibling& sibling) {
      return sibling.filters() % layout.channel_multiple == 0;
    });
    if (!adopt(std::nullopt)) {
      if (const std::optional<Junction> junction = find_junction(graph, family)) {
        adopt(junction);
      }
    }
  }
  return graph;
}

}  // namespace saccade::graph
