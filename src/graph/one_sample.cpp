#include "graph/one_sample.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Where a tensor repeats itself: along this axis, each run of elements comes once for each sample.
struct Copies {
  int axis = 0;
  std::int64_t run = 1;

  friend bool operator==(const Copies&, const Copies&) = default;
};

template <typename... Wanted>
bool is_one_of(const Operation& operation) {
  return (std::holds_alternative<Wanted>(operation) || ...);
}

// For each axis of a node's input, the output's axis that it runs along. It is -1 where the node
// combines or chooses elements.
using Alignment = std::vector<int>;

Alignment align(const Graph& graph, const Node& node, std::size_t input) {
  const Shape& from = graph.shape(node.inputs[input]);
  const Shape& to = graph.shape(node.output);
  const Operation& operation = node.operation;
  Alignment axes(from.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (const auto* transpose = std::get_if<Transpose>(&operation)) {
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      axes[transpose->permutation[axis]] = axis;
    }
  } else if (const auto* apply = std::get_if<Apply>(&operation)) {
    for (const int axis : apply->input_axes[input]) {
      axes[axis] = -1;
    }
  } else if (const auto* concat = std::get_if<Concat>(&operation)) {
    axes[concat->axis] = -1;
  } else if (is_one_of<Slice, Repeat>(operation)) {
    const auto* slice = std::get_if<Slice>(&operation);
    for (int& axis : axes) {
      axis = from[axis] == to[axis] && (slice == nullptr || slice->steps[axis] == 1) ? axis : -1;
    }
  } else if (is_one_of<Elementwise, MatMul>(operation)) {
    std::iota(axes.begin(), axes.end(), static_cast<int>(to.size() - from.size()));
    if (is_one_of<MatMul>(operation)) {
      axes[axes.size() - 1 - input] = -1;
    }
  } else if (is_one_of<Linear, Softmax, LayerNorm>(operation)) {
    axes.back() = -1;
  } else {
    std::fill(axes.begin() + (is_one_of<Conv, MaxPool>(operation) ? 1 : 0), axes.end(), -1);
  }
  return axes;
}

class Reducer {
 public:
  explicit Reducer(Graph& graph)
      : graph_(graph), batch_(graph.input_shapes.front()[0]), nodes_(std::move(graph.nodes)) {
    graph_.nodes.clear();
  }

  // The file's values keep their shapes. Each one that has copies gets a smaller one beside it.
  void reduce() {
    const ValueId input = graph_.inputs.front();
    graph_.inputs = {add_single(input, {})};
    graph_.input_shapes = {graph_.shape(graph_.inputs.front())};
    for (const Node& node : nodes_) {
      if (!add_for_one(node)) {
        add_for_all(node);
      }
    }
    for (ValueId& output : graph_.outputs) {
      output = first_sample(output);
    }
  }

 private:
  struct Single {
    ValueId value = no_value;
    Copies copies;
    bool copied = false;  // Whether a node makes the file's value from it.
  };

  ValueId add_like(ValueId like, Shape shape, TensorPtr constant = nullptr) {
    const ValueId value =
        graph_.add_value(graph_.values[like].name, std::move(shape), std::move(constant));
    graph_.values[value].integer = graph_.values[like].integer;
    return value;
  }

  ValueId add_single(ValueId whole, Copies copies) {
    Shape shape = graph_.shape(whole);
    shape[copies.axis] /= batch_;
    const ValueId value = add_like(whole, std::move(shape));
    singles_[whole] = {value, copies};
    return value;
  }

  std::int64_t flat_run(ValueId value, Copies copies) const {
    return copies.run * dense_strides(graph_.shape(value))[copies.axis];
  }

  std::optional<Copies> copies_after(const Node& node, std::size_t input) const {
    const Copies before = singles_.at(node.inputs[input]).copies;
    if (!is_one_of<Reshape>(node.operation)) {
      const int axis = align(graph_, node, input)[before.axis];
      return axis < 0 ? std::nullopt : std::optional(Copies{axis, before.run});
    }
    const std::int64_t run = flat_run(node.inputs[input], before);
    const Shape& shape = graph_.shape(node.output);
    const Shape strides = dense_strides(shape);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (run % strides[axis] == 0 && shape[axis] % (run / strides[axis] * batch_) == 0) {
        return Copies{axis, run / strides[axis]};
      }
    }
    return std::nullopt;
  }

  template <typename Number>
  bool drop_copies(const std::vector<Number>& all, std::int64_t run,
                   std::vector<Number>& kept) const {
    for (std::int64_t at = 0; at < std::ssize(all); ++at) {
      const std::int64_t sample = at / run % batch_;
      if (sample == 0) {
        kept.push_back(all[at]);
      } else if (all[at] != all[at - sample * run]) {
        return false;
      }
    }
    return true;
  }

  // What the node reads instead, if all copies of its output would read the same there.
  ValueId single_input(const Node& node, std::size_t input, Copies output) {
    const ValueId value = node.inputs[input];
    if (singles_.contains(value)) {
      return copies_after(node, input) == output ? singles_.at(value).value : no_value;
    }
    const Alignment axes = align(graph_, node, input);
    const auto axis = static_cast<int>(std::ranges::find(axes, output.axis) - axes.begin());
    if (axis == std::ssize(axes) || graph_.shape(value)[axis] == 1) {
      return value;
    }
    const TensorPtr constant = graph_.values[value].constant;
    if (!constant) {
      return no_value;
    }
    Tensor kept{constant->shape, {}, {}, constant->is_integer};
    kept.shape[axis] /= batch_;
    const std::int64_t run = flat_run(value, {axis, output.run});
    if (!drop_copies(constant->reals, run, kept.reals) ||
        !drop_copies(constant->integers, run, kept.integers)) {
      return no_value;
    }
    const auto tensor = std::make_shared<const Tensor>(std::move(kept));
    return add_like(value, tensor->shape, tensor);
  }

  bool add_for_one(const Node& node) {
    const auto first =
        std::ranges::find_if(node.inputs, [&](ValueId value) { return singles_.contains(value); });
    if (first == node.inputs.end() || element_count(graph_.shape(node.output)) == 0) {
      return false;
    }
    const std::optional<Copies> copies = copies_after(node, first - node.inputs.begin());
    if (!copies) {
      return false;
    }
    Node single = node;
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      single.inputs[input] = single_input(node, input, *copies);
      if (single.inputs[input] == no_value) {
        return false;
      }
    }
    single.output = add_single(node.output, *copies);
    graph_.nodes.push_back(std::move(single));
    return true;
  }

  void add_for_all(const Node& node) {
    for (const ValueId input : node.inputs) {
      const auto found = singles_.find(input);
      if (found == singles_.end() || std::exchange(found->second.copied, true)) {
        continue;
      }
      const std::int64_t run = flat_run(input, found->second.copies);
      const std::int64_t runs = element_count(graph_.shape(input)) / batch_ / run;
      const ValueId once = add_like(input, {runs, 1, run});
      const ValueId each = add_like(input, {runs, batch_, run});
      graph_.nodes.push_back({node.name, Reshape{}, {found->second.value}, once});
      graph_.nodes.push_back({node.name, Elementwise{}, {once}, each});
      graph_.nodes.push_back({node.name, Reshape{}, {each}, input});
    }
    graph_.nodes.push_back(node);
  }

  ValueId first_sample(ValueId output) {
    if (singles_.contains(output)) {
      return singles_.at(output).value;
    }
    Shape shape = graph_.shape(output);
    if (shape.empty() || shape[0] != batch_) {
      return output;
    }
    shape[0] = 1;
    const Slice first{Shape(shape.size(), 0), Shape(shape.size(), 1)};
    const ValueId value = add_like(output, std::move(shape));
    graph_.nodes.push_back({graph_.values[output].name, first, {output}, value});
    return value;
  }

  Graph& graph_;
  std::int64_t batch_;
  std::vector<Node> nodes_;
  std::map<ValueId, Single> singles_;
};

}  // namespace

void keep_one_sample(Graph& graph) {
  prune(graph);
  Reducer(graph).reduce();
  prune(graph);
}

}  // namespace saccade::graph
