#include "graph/onnx/inner_nms.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "graph/features.h"
#include "graph/onnx/editing.h"

namespace saccade::graph {
namespace {

using Names = std::set<std::string>;

bool does_nms(const OnnxNode& node) {
  return node.type == "NonMaxSuppression" ||
         lower_case(node.type).find("nms") != std::string::npos ||
         std::ranges::any_of(node.attributes, [](const auto& attribute) {
           return attribute.second.graph && find_nms(*attribute.second.graph) != nullptr;
         });
}

// Ultralytics spells out the NMS of oriented boxes in other operators.
bool claims_nms(const OnnxModel& model) {
  const auto found = model.metadata.find("args");
  return found != model.metadata.end() && found->second.find("'nms': True") != std::string::npos;
}

// A tensor is dense while it has a value for every anchor, and chosen from where the network starts
// to rank, compare or filter those.
class Cutter {
 public:
  explicit Cutter(const OnnxModel& model) : model_(model), literals_(find_literals(model)) {
    for (const Port& input : model.inputs) {
      dense_.insert(input.name);
    }
    const Names feeding = find_feeders_of_layers();
    for (const OnnxNode& node : model.nodes) {
      const bool in_body = any_in(node.outputs, feeding);
      if (does_nms(node) || any_in(node.inputs, chosen_) ||
          (!in_body && any_in(node.inputs, dense_) && chooses(node))) {
        chooses_in_body_ = chooses_in_body_ || in_body;
        add_chooser(node);
      } else if (node.type != "Shape" && any_in(node.inputs, dense_)) {
        for (const std::string& output : node.outputs) {
          dense_.insert(output);
          writers_[output] = &node;
        }
      }
    }
  }

  // Empty where layers follow the choice, as in a detector of two stages.
  std::vector<std::string> ends() const {
    if (chooses_in_body_ || !std::ranges::all_of(last_dense_, [&](const std::string& tensor) {
          return writers_.contains(tensor);
        })) {
      return {};
    }
    if (const std::optional<std::string> table = find_table()) {
      std::vector ends{*table};
      std::ranges::copy_if(model_.outputs, std::back_inserter(ends), [&](const std::string& name) {
        return dense_.contains(name) && name != *table;
      });
      return ends;
    }
    Names lists;
    for (const std::string& tensor : last_dense_) {
      lists.insert(before_reshapes(tensor));
    }
    return lists.size() == 2 ? std::vector(lists.begin(), lists.end()) : std::vector<std::string>{};
  }

 private:
  static bool chooses(const OnnxNode& node) {
    return is_one_of(node, {"ArgMax", "Greater", "GreaterOrEqual", "If", "Less", "LessOrEqual",
                            "Loop", "NonZero", "ReduceMax", "TopK"});
  }

  bool is_small_literal(const std::string& tensor) const {
    constexpr std::int64_t four_by_four = 16;
    const auto found = literals_.find(tensor);
    return found != literals_.end() && element_count(found->second->shape) <= four_by_four;
  }

  // A small matrix only turns centres and sizes into corners.
  Names find_feeders_of_layers() const {
    Names feeding;
    for (auto node = model_.nodes.rbegin(); node != model_.nodes.rend(); ++node) {
      const bool has_weights = is_layer(*node) && node->inputs.size() > 1 &&
                               literals_.contains(node->inputs[1]) &&
                               !is_small_literal(node->inputs[1]);
      if (has_weights || any_in(node->outputs, feeding)) {
        feeding.insert(node->inputs.begin(), node->inputs.end());
      }
    }
    return feeding;
  }

  void add_chooser(const OnnxNode& node) {
    chosen_.insert(node.outputs.begin(), node.outputs.end());
    for (const std::string& input : node.inputs) {
      if (!input.empty() && dense_.contains(input)) {
        last_dense_.insert(input);
      }
    }
  }

  std::string before_reshapes(std::string tensor) const {
    for (auto node = model_.nodes.rbegin(); node != model_.nodes.rend(); ++node) {
      if (writers_.at(tensor) == &*node && writers_.contains(node->inputs.front()) &&
          is_one_of(*node, {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose",
                            "Unsqueeze"})) {
        tensor = node->inputs.front();
      }
    }
    return tensor;
  }

  // Arithmetic with a larger constant decodes boxes, which must stay in the network.
  bool only_rearranges(const OnnxNode& node) const {
    if (is_one_of(node, {"Add", "Div", "MatMul", "Mul", "Sub"})) {
      return std::ranges::all_of(node.inputs, [&](const std::string& input) {
        return dense_.contains(input) || is_small_literal(input);
      });
    }
    return only_moves(node) || is_one_of(node, {"Cast", "Concat", "ScatterND"});
  }

  // The last concatenation that all of the last dense tensors are made from.
  std::optional<std::string> find_table() const {
    const auto is_dense = [&](const std::string& tensor) { return writers_.contains(tensor); };
    Names open = last_dense_;
    bool is_taken_apart = false;
    for (auto node = model_.nodes.rbegin(); node != model_.nodes.rend(); ++node) {
      if (!any_in(node->outputs, open)) {
        continue;
      }
      if (open.size() == 1 && node->type == "Concat" &&
          std::ranges::count_if(node->inputs, is_dense) > 1 &&
          (is_taken_apart || last_dense_.size() == 1)) {
        return node->outputs.front();
      }
      if (!only_rearranges(*node)) {
        break;
      }
      is_taken_apart = is_taken_apart || is_one_of(*node, {"Gather", "Slice", "Split"});
      std::ranges::for_each(node->outputs, [&](const std::string& output) { open.erase(output); });
      std::ranges::copy_if(node->inputs, std::inserter(open, open.end()), is_dense);
    }
    return std::nullopt;
  }

  const OnnxModel& model_;
  std::map<std::string, TensorPtr> literals_;
  std::map<std::string, const OnnxNode*> writers_;  // Of the dense tensors.
  Names dense_;
  Names chosen_;
  Names last_dense_;  // Those that a choosing node reads.
  bool chooses_in_body_ = false;
};

}  // namespace

const OnnxNode* find_nms(const OnnxModel& model) {
  const auto found = std::ranges::find_if(model.nodes, does_nms);
  return found == model.nodes.end() ? nullptr : &*found;
}

std::optional<OnnxModel> cut_before_nms(const OnnxModel& model) {
  const OnnxNode* nms = find_nms(model);
  if (nms == nullptr && !claims_nms(model)) {
    return std::nullopt;
  }
  // TensorRT's nodes can be told to pass over a class, which would otherwise be reported.
  if (nms != nullptr && std::max(integer_of(*nms, "background_class", -1),
                                 integer_of(*nms, "backgroundLabelId", -1)) >= 0) {
    return std::nullopt;
  }
  const std::vector<std::string> ends = Cutter(model).ends();
  if (ends.empty()) {
    return std::nullopt;
  }
  OnnxModel cut = ending_at(model, ends);
  if (nms != nullptr &&
      (integer_of(*nms, "center_point_box", 0) == 1 || integer_of(*nms, "box_coding", 0) == 1)) {
    cut.metadata[centred_boxes_key] = "True";
  }
  return cut;
}

}  // namespace saccade::graph
