#include "graph/onnx/editing.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graph/features.h"

namespace saccade::graph {

bool any_in(const std::vector<std::string>& tensors, const std::set<std::string>& names) {
  return std::ranges::any_of(tensors, [&](const std::string& tensor) {
    return !tensor.empty() && names.contains(tensor);
  });
}

void prune(OnnxModel& model) {
  std::set<std::string> needed(model.outputs.begin(), model.outputs.end());
  std::vector<OnnxNode> nodes;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (any_in(node->outputs, needed)) {
      needed.insert(node->inputs.begin(), node->inputs.end());
      nodes.push_back(std::move(*node));
    }
  }
  std::ranges::reverse(nodes);
  model.nodes = std::move(nodes);
  std::erase_if(model.constants, [&](const auto& entry) { return !needed.contains(entry.first); });
}

OnnxModel ending_at(OnnxModel model, const std::vector<std::string>& tensors) {
  std::vector<Shape> shapes;
  for (const std::string& tensor : tensors) {
    const auto place = std::ranges::find(model.outputs, tensor) - model.outputs.begin();
    shapes.push_back(place < std::ssize(model.outputs) ? model.output_shapes.at(place) : Shape{});
  }
  model.outputs = tensors;
  model.output_shapes = std::move(shapes);
  prune(model);
  return model;
}

bool only_moves(const OnnxNode& node) {
  return !node.inputs.empty() &&
         is_one_of(node,
                   {"DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice",
                    "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

std::int64_t integer_of(const OnnxNode& node, std::string_view name, std::int64_t otherwise) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() || found->second.integers.empty()
             ? otherwise
             : found->second.integers.front();
}

std::map<std::string, TensorPtr> find_literals(const OnnxModel& model) {
  std::map<std::string, TensorPtr> literals = model.constants;
  for (const OnnxNode& node : model.nodes) {
    if (node.type == "Constant" && node.attributes.contains("value")) {
      literals[node.outputs.front()] = node.attributes.at("value").tensor;
    } else if (node.type == "Identity" && !node.inputs.empty() &&
               literals.contains(node.inputs.front())) {
      literals[node.outputs.front()] = literals.at(node.inputs.front());
    }
  }
  std::erase_if(literals, [](const auto& entry) { return !entry.second; });
  return literals;
}

TensorPtr real_tensor(Shape shape, std::vector<float> numbers) {
  return std::make_shared<const Tensor>(Tensor{std::move(shape), std::move(numbers)});
}

}  // namespace saccade::graph
