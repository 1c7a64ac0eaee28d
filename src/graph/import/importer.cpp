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

const Operator* find_operator(std::string_view type) {
  for (const auto& table :
       {layer_operators(), elementwise_operators(), movement_operators(), constant_operators()}) {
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
  explicit Importer(const OnnxModel& model) : model_(model) {
    for (const auto& [name, tensor] : model.constants) {
      values_[name] = graph_.add_value(name, tensor->shape, tensor);
      allowance_ += 8 * element_count(tensor->shape);
    }
  }

  void add_input(const std::string& name, const Shape& shape) {
    const bool positive =
        std::all_of(shape.begin(), shape.end(), [](auto size) { return size > 0; });
    if (!positive || shape.size() > max_rank || element_count(shape) > max_elements) {
      throw UsageError(
          fmt::format("the input '{}' cannot be {}: the limits are {} axes and {} elements", name,
                      to_string(shape), max_rank, max_elements));
    }
    values_[name] = graph_.add_value(name, shape);
    graph_.inputs.push_back(values_[name]);
    graph_.input_shapes.push_back(shape);
  }

  void add_node(const OnnxNode& node) {
    std::vector<ValueId> inputs(node.inputs.size());
    std::transform(node.inputs.begin(), node.inputs.end(), inputs.begin(),
                   [&](const std::string& name) { return name.empty() ? no_value : find(name); });
    Call call(graph_, node, std::move(inputs), model_.opset);
    const std::size_t known = graph_.values.size();
    const Results results = find_operator(node.type)->import(call);
    for (const Value& value : std::span(graph_.values).subspan(known)) {
      const bool computed = value.constant && node.type != "Constant";
      allowance_ += value.constant ? (computed ? -1 : 8) * element_count(value.shape) : 0;
    }
    call.require(allowance_ >= 0, "the constants that the model computes take too much memory");
    for (std::size_t index = 0; index < std::min(results.size(), node.outputs.size()); ++index) {
      values_[node.outputs[index]] = results[index];
    }
  }

  // Each output gets a value of its own, since several names can stand for one.
  void add_output(const std::string& name) {
    ValueId value = find(name);
    if (element_count(graph_.shape(value)) == 0) {
      throw UsageError(fmt::format("the output '{}' is empty", name));
    }
    if (const TensorPtr constant = graph_.values[value].constant) {
      value = graph_.add_value(name, constant->shape, as_real(constant));
    }
    graph_.outputs.push_back(graph_.add_node(name, Reshape{}, {value}, graph_.shape(value)));
  }

  Graph finish() { return std::move(graph_); }

 private:
  ValueId find(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      throw UsageError(fmt::format("'{}' is an optional output that is not supported", name));
    }
    return found->second;
  }

  const OnnxModel& model_;
  Graph graph_;
  // Elements that folding may still make: in proportion to those that the file holds.
  std::int64_t allowance_ = 4 * max_generated_elements;
  std::map<std::string, ValueId> values_;
};

}  // namespace

void check_operators(const OnnxModel& model) {
  std::set<std::string> data;  // Tensors that depend on an input's contents.
  for (const Port& input : model.inputs) {
    data.insert(input.name);
  }
  std::set<std::string> unsupported;
  for (const OnnxNode& node : model.nodes) {
    const bool reads_data =
        node.type != "Shape" && std::any_of(node.inputs.begin(), node.inputs.end(),
                                            [&](const auto& name) { return data.contains(name); });
    if (reads_data) {
      data.insert(node.outputs.begin(), node.outputs.end());
      data.erase("");
    }
    const Operator* entry = find_operator(node.type);
    if (entry == nullptr || (entry->constants_only && reads_data)) {
      unsupported.insert(node.type);
    }
  }
  if (!unsupported.empty()) {
    throw UsageError(
        fmt::format("unsupported operators: {}. docs/models.md lists the supported ones",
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

Graph import_graph(const OnnxModel& model, const std::vector<Shape>& input_shapes) {
  if (input_shapes.size() != model.inputs.size()) {
    throw UsageError(
        fmt::format("it takes {} input(s), not {}", model.inputs.size(), input_shapes.size()));
  }
  Importer importer(model);
  for (std::size_t index = 0; index < input_shapes.size(); ++index) {
    importer.add_input(model.inputs[index].name, input_shapes[index]);
  }
  for (const OnnxNode& node : model.nodes) {
    importer.add_node(node);
  }
  for (const std::string& name : model.outputs) {
    importer.add_output(name);
  }
  return importer.finish();
}

}  // namespace saccade::graph
