#include "graph/import/importer.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "graph/import/call.h"
#include "graph/import/fold.h"

namespace saccade::graph {
namespace {

constexpr int oldest_opset = 7;
constexpr std::size_t most_refusals = 50;

const Operator* find_operator(std::string_view type) {
  for (const auto& table : {layer_operators(), window_operators(), attention_operators(),
                            reduction_operators(), resampling_operators(), indexing_operators(),
                            elementwise_operators(), movement_operators(), constant_operators()}) {
    for (const Operator& entry : table) {
      if (entry.type == type) {
        return &entry;
      }
    }
  }
  return nullptr;
}

// The graph so far, and the value that each of the file's names stands for.
class Importer {
 public:
  explicit Importer(const OnnxModel& model) : model_(model) { enter(model); }

  void add_constant(const std::string& name, const TensorPtr& tensor) {
    values_[name] = graph_.add_value(name, tensor->shape, tensor);
    allowance_ += 8 * element_count(tensor->shape);
    charged_ = graph_.values.size();
  }

  void add_input(const Port& port, const Shape& shape) {
    const std::string& name = port.name;
    const bool positive =
        std::all_of(shape.begin(), shape.end(), [](auto size) { return size > 0; });
    if (!positive || shape.size() > max_rank || element_count(shape) > max_elements) {
      throw UsageError(
          fmt::format("the input '{}' cannot be {}: the limits are {} axes and {} elements", name,
                      to_string(shape), max_rank, max_elements));
    }
    values_[name] = graph_.add_value(name, shape);
    graph_.values.back().integer = port.integer;
    graph_.inputs.push_back(values_[name]);
    graph_.input_shapes.push_back(shape);
  }

  // Goes on after a refusal, with the nodes that do not depend on it.
  void add_nodes(const std::vector<OnnxNode>& nodes) {
    for (const OnnxNode& node : nodes) {
      try {
        if (std::ranges::none_of(node.inputs, [&](auto& name) { return is_lost(name); })) {
          add_node(node);
        }
      } catch (const UsageError& error) {
        refusals_.emplace_back(error.what());
        charge_for_constants(node);
      }
      if (refusals_.size() >= most_refusals || allowance_ < 0) {
        break;
      }
    }
    for (const std::string& name : model_.outputs) {
      if (values_.contains(name) && element_count(graph_.shape(find(name))) == 0) {
        refusals_.push_back(fmt::format("the output '{}' is empty", name));
      }
    }
    refusals_.resize(std::min(refusals_.size(), most_refusals));
    if (!refusals_.empty()) {
      throw UsageError(join(refusals_, "\n  "));
    }
  }

  // Each output gets a value of its own, since several names can stand for one.
  void add_output(const std::string& name) {
    ValueId value = find(name);
    if (const TensorPtr constant = graph_.values[value].constant) {
      value = graph_.add_value(name, constant->shape, as_real(constant));
    }
    graph_.outputs.push_back(graph_.add_node(name, Reshape{}, {value}, graph_.shape(value)));
    graph_.values.back().integer = graph_.values[value].integer;
  }

  Graph finish() { return std::move(graph_); }

 private:
  void enter(const OnnxModel& graph) {
    for (const auto& [name, tensor] : graph.constants) {
      add_constant(name, tensor);
    }
    for (const OnnxNode& node : graph.nodes) {
      read_.insert(node.inputs.begin(), node.inputs.end());
    }
    read_.insert(graph.outputs.begin(), graph.outputs.end());
    read_.erase("");
  }

  // Imports the branch that a constant condition chooses, in the If's place.
  Results add_branch(const Call& call) {
    const Attribute* chosen =
        call.attribute(call.single_integer("condition", 0) != 0 ? "then_branch" : "else_branch");
    call.require(chosen != nullptr && chosen->graph, "it must have two branches");
    enter(*chosen->graph);
    for (const OnnxNode& node : chosen->graph->nodes) {
      add_node(node);
    }
    Results results(chosen->graph->outputs.size());
    std::ranges::transform(chosen->graph->outputs, results.begin(),
                           [&](const std::string& name) { return find(name); });
    return results;
  }

  // Whether it would have come from a node that was refused.
  bool is_lost(const std::string& name) const { return !name.empty() && !values_.contains(name); }

  void charge_for_constants(const OnnxNode& node) {
    for (const Value& value : std::span(graph_.values).subspan(charged_)) {
      allowance_ +=
          value.constant ? (node.type == "Constant" ? 8 : -1) * element_count(value.shape) : 0;
    }
    charged_ = graph_.values.size();
  }

  void add_node(const OnnxNode& node) {
    std::vector<ValueId> inputs(node.inputs.size());
    std::transform(node.inputs.begin(), node.inputs.end(), inputs.begin(),
                   [&](const std::string& name) { return name.empty() ? no_value : find(name); });
    Call call(graph_, node, std::move(inputs), model_.opset, effort_);
    const Operator* entry = find_operator(node.type);
    // Nodes in a branch are only checked here, since the other branch may hold anything.
    call.require(entry != nullptr || node.type == "If", "the operator is not supported");
    const Results results = entry != nullptr ? entry->import(call) : add_branch(call);
    charge_for_constants(node);
    call.require(allowance_ >= 0, "the constants that the model computes take too much memory");
    for (std::size_t index = results.size(); index < node.outputs.size(); ++index) {
      call.require(!read_.contains(node.outputs[index]),
                   fmt::format("its output {} is not supported", index));
    }
    for (std::size_t index = 0; index < std::min(results.size(), node.outputs.size()); ++index) {
      values_[node.outputs[index]] = results[index];
    }
  }

  ValueId find(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      throw UsageError(fmt::format("it is damaged: nothing produces the tensor '{}'", name));
    }
    return found->second;
  }

  const OnnxModel& model_;
  Graph graph_;
  // Elements that folding may still make: in proportion to those that the file holds.
  std::int64_t allowance_ = 4 * max_generated_elements;
  std::size_t charged_ = 0;  // How many values that counts.
  std::int64_t effort_ = 16 * max_generated_elements;
  std::map<std::string, ValueId> values_;
  std::set<std::string> read_;
  std::vector<std::string> refusals_;
};

}  // namespace

void check_operators(const OnnxModel& model) {
  std::set<std::string> unsupported;
  for (const OnnxNode& node : model.nodes) {
    if (find_operator(node.type) == nullptr && node.type != "If") {
      unsupported.insert(node.type);
    }
  }
  if (!unsupported.empty()) {
    throw UsageError(
        fmt::format("unsupported operators: {}. docs/reference/models.md lists the supported ones",
                    join(std::vector(unsupported.begin(), unsupported.end()), ", ")));
  }
  if (!model.fault.empty()) {
    throw UsageError(model.fault);
  }
  if (model.opset < oldest_opset) {
    throw UsageError(fmt::format("it uses opset {}; export it with opset {} or later", model.opset,
                                 oldest_opset));
  }
}

Graph import_graph(const OnnxModel& model, const std::vector<Shape>& input_shapes,
                   const std::map<std::string, TensorPtr>& known) {
  Importer importer(model);
  std::vector<Port> open;
  for (const Port& input : model.inputs) {
    if (known.contains(input.name)) {
      importer.add_constant(input.name, known.at(input.name));
    } else {
      open.push_back(input);
    }
  }
  if (input_shapes.size() != open.size()) {
    throw UsageError(fmt::format("it takes {} input(s), not {}", open.size(), input_shapes.size()));
  }
  for (std::size_t index = 0; index < input_shapes.size(); ++index) {
    importer.add_input(open[index], input_shapes[index]);
  }
  importer.add_nodes(model.nodes);
  for (const std::string& name : model.outputs) {
    importer.add_output(name);
  }
  return importer.finish();
}

}  // namespace saccade::graph
