#include "graph/features.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>

#include "base/text.h"
#include "graph/onnx/onnx_model.h"

namespace saccade::graph {
namespace {

Shape integers(const OnnxNode& node, std::string_view attribute) {
  const auto found = node.attributes.find(attribute);
  return found == node.attributes.end() ? Shape{} : found->second.integers;
}

class Writers {
 public:
  explicit Writers(const OnnxModel& model) {
    for (const OnnxNode& node : model.nodes) {
      for (const std::string& output : node.outputs) {
        writers_[output] = &node;
      }
    }
    writers_.erase("");
  }

  // The node that computed the tensor's values, before any that only moved them. Null for an input
  // or a constant.
  const OnnxNode* origin(const std::string& tensor) const {
    const OnnxNode* node = writer(tensor);
    while (node != nullptr && !node->inputs.empty() &&
           (is_one_of(*node, {"Cast", "Dropout", "Flatten", "Gather", "GatherElements", "Identity",
                              "Reshape", "Squeeze", "Transpose", "Unsqueeze"}) ||
            (node->type == "Concat" && node->inputs.size() == 1))) {
      node = writer(node->inputs.front());
    }
    return node;
  }

  bool comes_from(const std::string& tensor, std::string_view type) const {
    const OnnxNode* node = origin(tensor);
    return node != nullptr && node->type == type;
  }

  bool gives_probabilities(const std::string& tensor) const {
    const OnnxNode* node = origin(tensor);
    return node != nullptr && (is_one_of(*node, {"Softmax", "Sigmoid"}) ||
                               (node->type == "Div" && !node->inputs.empty() &&
                                comes_from(node->inputs.front(), "Exp")));
  }

  // The tensors that were joined to make this one. Boxes and probabilities that were joined
  // beforehand count as two.
  std::vector<std::string> parts(const std::string& tensor) const {
    std::vector<std::string> found{tensor};
    const OnnxNode* node = origin(tensor);
    while (node != nullptr && node->type == "Concat" && !node->inputs.empty()) {
      found.insert(found.erase(found.begin()), node->inputs.begin(), node->inputs.end());
      node = writer(found.front());
      if (node != nullptr &&
          (node->inputs.size() != 2 || !comes_from(node->inputs[1], "Sigmoid"))) {
        break;
      }
    }
    return found;
  }

  // The axis of a table along which its parts were joined, or 0.
  int joined_axis(const std::string& table) const {
    constexpr std::int64_t rank = 3;
    bool swapped = false;
    const OnnxNode* node = writer(table);
    for (; node != nullptr && !node->inputs.empty(); node = writer(node->inputs.front())) {
      if (node->type == "Transpose" && integers(*node, "perm") == Shape{0, 2, 1}) {
        swapped = !swapped;
      } else if (!is_one_of(*node, {"Cast", "Identity"})) {
        break;
      }
    }
    const Shape axis =
        node != nullptr && node->type == "Concat" ? integers(*node, "axis") : Shape{};
    if (axis.size() != 1 || axis[0] % rank == 0) {
      return 0;
    }
    return (axis[0] == 1 || axis[0] == 1 - rank) != swapped ? 1 : 2;
  }

 private:
  const OnnxNode* writer(const std::string& tensor) const {
    const auto found = writers_.find(tensor);
    return found == writers_.end() ? nullptr : found->second;
  }

  std::map<std::string_view, const OnnxNode*> writers_;
};

// The nodes whose results depend on the inputs' contents, in order.
std::vector<const OnnxNode*> data_nodes(const OnnxModel& model) {
  std::set<std::string_view> data;
  for (const Port& input : model.inputs) {
    data.insert(input.name);
  }
  std::vector<const OnnxNode*> nodes;
  for (const OnnxNode& node : model.nodes) {
    if (node.type != "Shape" && std::ranges::any_of(node.inputs, [&](const std::string& input) {
          return !input.empty() && data.contains(input);
        })) {
      data.insert(node.outputs.begin(), node.outputs.end());
      nodes.push_back(&node);
    }
  }
  return nodes;
}

Stem find_stem(const OnnxModel& model, std::span<const OnnxNode* const> nodes) {
  constexpr int smallest_patch = 8;
  Stem stem = Stem::none;
  for (const OnnxNode* node : nodes) {
    if (node->type != "Conv" || node->inputs.size() < 2) {
      continue;
    }
    Shape window = integers(*node, "kernel_shape");
    const auto weights = model.constants.find(node->inputs[1]);
    if (window.empty() && weights != model.constants.end() && weights->second) {
      window = weights->second->shape;
    }
    const std::int64_t side = window.empty() ? 1 : window.back();
    // A transformer can have a convolutional branch beside it.
    if (side >= smallest_patch && integers(*node, "strides") == Shape{side, side}) {
      return Stem::patches;
    }
    if (stem == Stem::none) {
      stem = side <= 3 ? Stem::narrow : Stem::wide;
    }
  }
  return stem;
}

// The tensor's value, if it is one number that the file spells out.
std::optional<double> find_number(const OnnxModel& model, const Writers& writers,
                                  const std::string& name) {
  const auto found = model.constants.find(name);
  TensorPtr tensor = found == model.constants.end() ? nullptr : found->second;
  if (const OnnxNode* node = writers.origin(name); node != nullptr && node->type == "Constant") {
    if (const Shape number = integers(*node, "value_int"); !number.empty()) {
      return number.front();
    }
    const auto value = node->attributes.find("value");
    tensor = value == node->attributes.end() ? nullptr : value->second.tensor;
  }
  if (!tensor || tensor->reals.size() + tensor->integers.size() != 1) {
    return std::nullopt;
  }
  return tensor->is_integer ? static_cast<double>(tensor->integers[0]) : tensor->reals[0];
}

// A rank among all classes of all rows is taken apart by dividing it by the number of classes.
int divisor_of_ranks(const OnnxModel& model, const Writers& writers, const OnnxNode& node) {
  constexpr double most_classes = 1 << 20;
  if (!is_one_of(node, {"Div", "Mod"}) || node.inputs.size() != 2 ||
      !writers.comes_from(node.inputs[0], "TopK")) {
    return 0;
  }
  const double number = find_number(model, writers, node.inputs[1]).value_or(0);
  return number >= 1 && number <= most_classes ? static_cast<int>(number) : 0;
}

void examine_tail(const OnnxModel& model, const Writers& writers,
                  std::span<const OnnxNode* const> nodes, GraphFeatures& features) {
  std::set<std::string_view> feeding_layers;
  for (auto each = nodes.rbegin(); each != nodes.rend(); ++each) {
    const OnnxNode& node = **each;
    if (is_layer(node) || std::ranges::any_of(node.outputs, [&](const std::string& output) {
          return !output.empty() && feeding_layers.contains(output);
        })) {
      feeding_layers.insert(node.inputs.begin(), node.inputs.end());
      features.proposes_queries |= node.type == "TopK";
    } else {
      features.tail_ranks |= node.type == "TopK";
      features.tail_picks_classes |= node.type == "ArgMax";
      features.tail_scales |= node.type == "Mul" && features.stem != Stem::none;
      features.tail_exponentiates |= node.type == "Exp";
      features.tail_rotates |= node.type == "Cos";
      features.ranked_classes =
          std::max(features.ranked_classes, divisor_of_ranks(model, writers, node));
    }
    features.samples_features |= node.type == "GridSample";
  }
}

}  // namespace

std::vector<Port> output_ports(const Graph& graph) {
  std::vector<Port> ports;
  ports.reserve(graph.outputs.size());
  for (const ValueId output : graph.outputs) {
    ports.push_back({graph.values[output].name, graph.shape(output)});
  }
  return ports;
}

std::vector<Port> declared_outputs(const OnnxModel& model) {
  std::vector<Port> ports;
  ports.reserve(model.outputs.size());
  for (std::size_t index = 0; index < model.outputs.size(); ++index) {
    ports.push_back({model.outputs[index], model.output_shapes.at(index)});
  }
  return ports;
}

std::string describe_ports(std::span<const Port> ports) {
  std::vector<std::string> parts;
  parts.reserve(ports.size());
  for (const Port& port : ports) {
    parts.push_back(fmt::format("'{}' {}", port.name, to_string(port.shape)));
  }
  return join(parts, ", ");
}

bool is_one_row(const Shape& shape) {
  return !shape.empty() && (shape.size() == 1 || shape[0] == 1) &&
         std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
}

bool is_one_of(const OnnxNode& node, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, node.type) != types.end();
}

bool is_layer(const OnnxNode& node) {
  return is_one_of(node, {"Conv", "Gemm", "MatMul"});
}

GraphFeatures examine(const OnnxModel& model) {
  const std::vector<const OnnxNode*> nodes = data_nodes(model);
  const auto says = [&](const std::string& key, std::string_view word) {
    const auto found = model.metadata.find(key);
    return found != model.metadata.end() && lower_case(found->second) == word;
  };
  GraphFeatures features{
      .claims_end_to_end = says("end2end", "true"),
      .claims_rt_detr = says("head", "rtdetrdecoder"),
      .takes_sizes = std::ranges::count(model.inputs, sizes_input, &Port::name) > 0,
      .stem = find_stem(model, nodes)};
  const Writers writers(model);
  examine_tail(model, writers, nodes, features);
  std::ranges::copy_if(
      model.outputs, std::back_inserter(features.probabilities),
      [&](const std::string& output) { return writers.gives_probabilities(output); });

  const auto is_sigmoid = [&](const std::string& part) {
    return writers.comes_from(part, "Sigmoid");
  };
  const std::vector<std::string> parts = writers.parts(model.outputs.front());
  features.boxes_are_sigmoids = is_sigmoid(parts[0]);
  if (parts.size() >= 2 && !features.tail_ranks && is_sigmoid(parts[1])) {
    features.joins_boxes_and_classes = parts.size() == 2;
    if (features.joins_boxes_and_classes && !features.boxes_are_sigmoids) {
      features.joined_axis = writers.joined_axis(model.outputs.front());
    }
    features.appends_values =
        !features.boxes_are_sigmoids && !std::all_of(parts.begin() + 2, parts.end(), is_sigmoid);
  }
  return features;
}

bool comes_from(const OnnxModel& model, const std::string& tensor, std::string_view type) {
  return Writers(model).comes_from(tensor, type);
}

}  // namespace saccade::graph
