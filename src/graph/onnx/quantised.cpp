#include "graph/onnx/quantised.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "graph/features.h"
#include "graph/import/fold.h"
#include "graph/onnx/editing.h"
#include "graph/onnx/quantised_numbers.h"

namespace saccade::graph {
namespace {

// An integer stands for (integer - zero) * scale.
struct Levels {
  float scale = 1;
  float zero = 0;

  friend bool operator==(const Levels&, const Levels&) = default;
};

// An activation that the file holds as integers, and the tensor of its real numbers.
struct Activation {
  std::string reals;
  Levels levels;
};

// An operator on integers. Each operand, and the result, has its scale and zero point after it.
struct IntegerOperator {
  std::string_view type;
  std::string_view real_type;
  std::size_t operands;
};

constexpr auto integer_operators = std::to_array<IntegerOperator>({
    {"QLinearAdd", "Add", 2},
    {"QLinearAveragePool", "AveragePool", 1},
    {"QLinearGlobalAveragePool", "GlobalAveragePool", 1},
    {"QLinearLeakyRelu", "LeakyRelu", 1},
    {"QLinearMatMul", "MatMul", 2},
    {"QLinearMul", "Mul", 2},
    {"QLinearSigmoid", "Sigmoid", 1},
    {"QLinearSoftmax", "Softmax", 1},
});

std::string_view without_domain(const OnnxNode& node) {
  return std::string_view(node.type).substr(node.type.rfind('.') + 1);
}

void require(bool holds, std::string_view otherwise) {
  if (!holds) {
    throw UsageError(std::string(otherwise));
  }
}

std::string input_of(const OnnxNode& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : "";
}

class Rewriter {
 public:
  explicit Rewriter(const OnnxModel& model) : model_(model), literals_(find_literals(model)) {
    model_.nodes.clear();
    for (const OnnxNode& node : model.nodes) {
      for (const std::string& input : node.inputs) {
        ++readers_[input];
      }
    }
    for (const std::string& output : model.outputs) {
      ++readers_[output];
    }
  }

  void rewrite(const OnnxNode& node) {
    node_ = &node;
    if (is_quantised(node)) {
      require(node.outputs.size() == 1 || node.type == "DynamicQuantizeLinear", "it is damaged");
      require(integer_of(node, "channels_last", 0) == 0, "channels_last is not supported");
      rewrite_quantised(node);
    } else if (!rewrite_neighbour(node)) {
      copy(node);
    }
  }

  // An output of integers gives the real numbers that they stand for.
  OnnxModel finish() {
    for (const std::string& output : model_.outputs) {
      restore_name(output,
                   activations_.contains(output) ? activations_[output].reals : plain(output));
    }
    prune(model_);
    return std::move(model_);
  }

 private:
  void rewrite_quantised(const OnnxNode& node) {
    const std::string_view type = without_domain(node);
    const auto* integer = std::ranges::find(integer_operators, type, &IntegerOperator::type);
    if (type == "QuantizeLinear") {
      quantise(plain(input_of(node, 0)), 1);
    } else if (type == "DequantizeLinear") {
      aliases_[node.outputs.front()] = operand(0, integer_of(node, "axis", 1));
    } else if (type == "DynamicQuantizeLinear") {
      // Its range is that of its input, so nothing is clamped.
      require(node.outputs.size() == 3, "it must have three outputs");
      aliases_[node.outputs[0]] = plain(input_of(node, 0));
      aliases_[node.outputs[1]] = add_number(1);
      aliases_[node.outputs[2]] = add_number(0);
    } else if (type == "ConvInteger" || type == "MatMulInteger") {
      sum_integers(type == "ConvInteger");
    } else if (type == "QLinearConv") {
      quantise(add_like("Conv", {operand(0), operand(3, 0), bias(8)}), 6);
    } else if (type == "QGemm") {
      const std::int64_t axis = integer_of(node, "transB", 0) != 0 ? 0 : 1;
      require(!input_of(node, 7).empty(), "its result must be integers");
      quantise(add_like("Gemm", {operand(0), operand(3, axis), bias(6)}), 7);
    } else if (type == "QLinearConcat") {
      quantise(add_like("Concat", operands(2, node.inputs.size() / 3)), 0);
    } else {
      require(integer != integer_operators.end(), "the operator is not supported");
      quantise(add_like(integer->real_type, operands(0, integer->operands)), 3 * integer->operands);
    }
  }

  // Ordinary nodes that quantisers put among their own. Returns whether it was one.
  bool rewrite_neighbour(const OnnxNode& node) {
    const std::string first = input_of(node, 0);
    const std::string& output = node.outputs.front();
    if (node.type == "Identity" && model_.types.contains(first)) {
      model_.types[output] = model_.types[first];
    }
    if (node.type == "Cast") {
      return rewrite_cast(first, output, integer_of(node, "to", 0));
    }
    if (activations_.contains(first) &&
        (only_moves(node) || is_one_of(node, {"MaxPool", "Resize"}))) {
      OnnxNode moved = node;
      moved.inputs.front().clear();
      copy(moved).inputs.front() = activations_[first].reals;
      for (const std::string& each : node.outputs) {
        activations_[each] = {each, activations_[first].levels};
      }
      return true;
    }
    return node.type == "Mul" && node.inputs.size() == 2 &&
           (fold_scale(node.inputs[0], node.inputs[1]) ||
            fold_scale(node.inputs[1], node.inputs[0]));
  }

  bool rewrite_cast(const std::string& input, const std::string& output, std::int64_t type) {
    if (sums_.contains(input) && readers_[input] == 1 && is_real_type(type)) {
      aliases_[output] = plain(input);
      sums_[output] = sums_[input];
      return true;
    }
    if (type != uint8_type && type != int8_type) {
      return false;
    }
    if (activations_.contains(input)) {
      activations_[output] = activations_[input];
      return true;
    }
    if (const TensorPtr known = find_literal(input)) {
      literals_[output] = known;
      model_.types[output] = type;
    }
    return false;
  }

  // The dynamic form multiplies its two scales, and then a layer's sums by that.
  bool fold_scale(const std::string& value, const std::string& factor) {
    const std::string& output = node_->outputs.front();
    const TensorPtr scale = find_literal(factor);
    if (!scale || scale->is_integer) {
      return false;
    }
    if (const TensorPtr known = find_literal(value);
        known && known->shape.empty() && known->reals == std::vector{1.0F}) {
      aliases_[output] = plain(factor);
      return true;
    }
    if (!sums_.contains(value) || readers_[value] != 1) {
      return false;
    }
    OnnxNode& layer = model_.nodes[sums_[value]];
    const bool is_conv = layer.type == "Conv";
    const TensorPtr weights = find_literal(layer.inputs[1]);
    const std::int64_t count = std::ssize(scale->reals);
    if (!weights || (count != 1 && (is_conv || scale->shape != Shape{count}))) {
      return false;
    }
    const TensorPtr scaled = combined(weights, Function::multiply, scale, -1);
    layer.inputs[1] =
        add_constant(count == 1 ? with_grid_restored(scaled, scale->reals[0]) : scaled);
    aliases_[output] = plain(value);
    return true;
  }

  void sum_integers(bool is_conv) {
    const auto centred = [&](std::size_t index, std::int64_t axis) {
      const TensorPtr zero = zero_point(index + 2);
      if (const TensorPtr known = find_literal(input_of(*node_, index))) {
        return add_constant(combined(known, Function::subtract, zero, axis));
      }
      return add_arithmetic("Sub", as_reals(input_of(*node_, index)), single(zero), 0);
    };
    const std::string& output = node_->outputs.front();
    aliases_[output] =
        add_like(is_conv ? "Conv" : "MatMul", {centred(0, -2), centred(1, is_conv ? 0 : -1)});
    sums_[output] = model_.nodes.size() - 1;
  }

  // The node's output becomes the integers of `reals`, by the scale at that input.
  void quantise(const std::string& reals, std::size_t scale_index) {
    const std::string& output = node_->outputs.front();
    const TensorPtr scale = literal(scale_index);
    const TensorPtr zero = zero_point(scale_index + 1);
    const auto type = model_.types.find(input_of(*node_, scale_index + 1));
    const std::int64_t stated = integer_of(*node_, "output_dtype", 0);
    const Range range = range_of_type(type != model_.types.end() ? type->second
                                      : stated != 0              ? stated
                                                                 : uint8_type);
    if (const TensorPtr known = find_literal(reals)) {
      const std::int64_t axis = integer_of(*node_, "axis", 1);
      TensorPtr levels = along(known, Function::divide, scale, axis);
      levels = along(along(levels, Function::round, zero, axis), Function::add, zero, axis);
      levels = combined(levels, Function::maximum, real_tensor({}, {range.least}), 0);
      aliases_[output] =
          add_constant(combined(levels, Function::minimum, real_tensor({}, {range.most}), 0));
      return;
    }
    const Levels levels{single(scale), single(zero)};
    require(levels.scale > 0, "its scale must be positive");
    const auto bound = [&](float level) {
      return Attribute{.reals = {(level - levels.zero) * levels.scale}};
    };
    activations_[output] = {add({.type = "Clip",
                                 .inputs = {reals},
                                 .attributes = {{"min", bound(range.least)},
                                                {"max", bound(range.most)},
                                                {std::string(clamp_mark), {}}}}),
                            levels};
  }

  // The real numbers of the input at `index`, whose scale and zero point follow it.
  std::string operand(std::size_t index, std::int64_t axis = -1) {
    const std::string name = input_of(*node_, index);
    const TensorPtr scale = literal(index + 1);
    const TensorPtr zero = zero_point(index + 2);
    if (const TensorPtr known = find_literal(name)) {
      const TensorPtr centred = along(known, Function::subtract, zero, axis);
      const TensorPtr reals = along(centred, Function::multiply, scale, axis);
      return add_constant(scale->reals.size() == 1 ? with_grid_restored(reals, scale->reals[0])
                                                   : reals);
    }
    const Levels levels{single(scale), single(zero)};
    if (activations_.contains(name) && activations_[name].levels == levels) {
      return activations_[name].reals;
    }
    return add_arithmetic("Mul", add_arithmetic("Sub", as_reals(name), levels.zero, 0),
                          levels.scale, 1);
  }

  // As `combined`, for a node that may have a number for each block.
  TensorPtr along(const TensorPtr& tensor, Function function, TensorPtr numbers,
                  std::int64_t axis) const {
    const std::int64_t block = integer_of(*node_, "block_size", 0);
    if (block > 0 && element_count(numbers->shape) != 1) {
      numbers = spread_over_blocks(numbers, tensor->shape, axis, block);
    }
    return combined(tensor, function, numbers, axis);
  }

  std::vector<std::string> operands(std::size_t first, std::size_t count) {
    std::vector<std::string> names(count);
    for (std::size_t index = 0; index < count; ++index) {
      names[index] = operand(first + 3 * index);
    }
    return names;
  }

  // Its scale is the product of the two operands'.
  std::string bias(std::size_t index) {
    if (input_of(*node_, index).empty()) {
      return "";
    }
    return add_constant(combined(combined(literal(index), Function::multiply, literal(1), -1),
                                 Function::multiply, literal(4), -1));
  }

  // What an ordinary node reads for one of the file's names.
  std::string plain(const std::string& name) {
    if (const auto found = activations_.find(name); found != activations_.end()) {
      const auto& [reals, levels] = found->second;
      return add_arithmetic("Add", add_arithmetic("Div", reals, levels.scale, 1), levels.zero, 0);
    }
    const auto alias = aliases_.find(name);
    return alias == aliases_.end() ? name : alias->second;
  }

  std::string as_reals(const std::string& name) {
    if (activations_.contains(name) || aliases_.contains(name)) {
      return plain(name);
    }
    return add({.type = "Cast", .inputs = {name}, .attributes = {{"to", {.integers = {1}}}}});
  }

  TensorPtr find_literal(const std::string& name) const {
    const auto alias = aliases_.find(name);
    const auto found = literals_.find(alias == aliases_.end() ? name : alias->second);
    return found == literals_.end() ? nullptr : found->second;
  }

  TensorPtr literal(std::size_t index) const {
    TensorPtr tensor = find_literal(input_of(*node_, index));
    require(tensor != nullptr, fmt::format("input {} must be a constant", index));
    return tensor;
  }

  TensorPtr zero_point(std::size_t index) const {
    return input_of(*node_, index).empty() ? real_tensor({}, {0}) : literal(index);
  }

  static float single(const TensorPtr& tensor) {
    require(element_count(tensor->shape) == 1, "an activation must have one scale and zero point");
    return as_real(tensor)->reals[0];
  }

  OnnxNode& copy(OnnxNode node) {
    for (std::string& input : node.inputs) {
      // Branches read what lies around them by name.
      if (node.type == "If" && !activations_.contains(input)) {
        restore_name(input, plain(input));
      } else {
        input = plain(input);
      }
    }
    return model_.nodes.emplace_back(std::move(node));
  }

  void restore_name(const std::string& name, const std::string& tensor) {
    if (name != tensor) {
      model_.nodes.push_back({"Identity", name, {tensor}, {name}});
    }
  }

  std::string new_name() { return fmt::format("{} (real {})", node_->name, ++made_); }

  std::string add(OnnxNode node) {
    node.name = node_->name;
    node.outputs = {new_name()};
    return model_.nodes.emplace_back(std::move(node)).outputs.front();
  }

  // With the attributes of the node that it replaces.
  std::string add_like(std::string_view type, std::vector<std::string> inputs) {
    return add(
        {.type = std::string(type), .inputs = std::move(inputs), .attributes = node_->attributes});
  }

  std::string add_arithmetic(std::string type, const std::string& value, float number,
                             float neutral) {
    return number == neutral
               ? value
               : add({.type = std::move(type), .inputs = {value, add_number(number)}});
  }

  std::string add_constant(const TensorPtr& tensor) {
    std::string name = new_name();
    literals_[name] = model_.constants[name] = tensor;
    return name;
  }

  std::string add_number(float number) { return add_constant(real_tensor({}, {number})); }

  OnnxModel model_;
  const OnnxNode* node_ = nullptr;
  int made_ = 0;
  std::map<std::string, TensorPtr> literals_;
  std::map<std::string, int> readers_;
  std::map<std::string, std::string> aliases_;
  std::map<std::string, Activation> activations_;
  std::map<std::string, std::size_t> sums_;  // The new layers that are still to be scaled.
};

}  // namespace

bool is_quantised(const OnnxNode& node) {
  const std::string_view type = without_domain(node);
  return type.find("uantize") != std::string_view::npos || type.starts_with("QLinear") ||
         type.ends_with("Integer") || type == "QGemm" || type == "MatMulNBits" ||
         type == "MatMulBnb4";
}

void dequantise(OnnxModel& model) {
  if (!model.fault.empty() || std::ranges::none_of(model.nodes, is_quantised)) {
    return;
  }
  Rewriter rewriter(model);
  for (const OnnxNode& node : model.nodes) {
    try {
      rewriter.rewrite(node);
    } catch (const UsageError& error) {
      model.fault = fmt::format("{} '{}': {}", node.type, node.name, error.what());
      return;
    }
  }
  model = rewriter.finish();
}

}  // namespace saccade::graph
