// Which of a quantised file's clamps can stand for an activation.

#include <algorithm>
#include <set>

#include "graph/features.h"
#include "graph/onnx/editing.h"
#include "graph/onnx/quantised.h"

namespace saccade::graph {
namespace {

using Names = std::set<std::string>;

bool is_clamp(const OnnxNode& node) {
  return node.type == "Clip" && node.attributes.contains(clamp_mark) &&
         node.attributes.contains("min") && node.attributes.at("min").reals.size() == 1 &&
         node.inputs.size() == 1;
}

// What a tensor's values last went through.
enum class Origin {
  constant,
  picture,
  layer,   // And since then only sums, scales, pools and reshapes, which an activation may follow.
  shares,  // A sigmoid or a softmax.
  gate,    // A product with shares, as a SiLU is, and then anything but a layer.
  other,
};

class Clamps {
 public:
  explicit Clamps(const OnnxModel& model) {
    for (const Port& input : model.inputs) {
      origins_[input.name] = Origin::picture;
    }
    for (const OnnxNode& node : model.nodes) {
      const Origin made = origin_after(node);
      for (const std::string& output : node.outputs) {
        origins_[output] = made;
      }
    }
    for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
      note_readers(*node);
    }
  }

  // A ReLU or a ReLU6 leaves a range that starts at 0. Any other Clip is only looked for where
  // layers follow.
  bool is_needed(const OnnxNode& clamp) const {
    const Origin source = origin(clamp.inputs.front());
    const bool rectifies = clamp.attributes.at("min").reals.front() == 0;
    if (source == Origin::shares || source == Origin::picture) {
      return false;
    }
    const bool holds_logits = logits_.contains(clamp.outputs.front());
    if (!feeding_layers_.contains(clamp.outputs.front())) {
      return rectifies && source == Origin::layer && !holds_logits;
    }
    return rectifies || (source != Origin::gate && !holds_logits);
  }

 private:
  Origin origin(const std::string& tensor) const {
    const auto found = origins_.find(tensor);
    return tensor.empty() || found == origins_.end() ? Origin::constant : found->second;
  }

  // The weighted sum of a distribution's shares belongs to a head's decoding.
  bool is_trained_layer(const OnnxNode& node) const {
    return (is_layer(node) || is_one_of(node, {"ConvTranspose", "BatchNormalization"})) &&
           !node.inputs.empty() && origin(node.inputs.front()) != Origin::shares;
  }

  Origin origin_after(const OnnxNode& node) const {
    std::set<Origin> read;
    for (const std::string& input : node.inputs) {
      read.insert(origin(input));
    }
    read.erase(Origin::constant);
    if (read.empty() || node.type == "Shape") {
      return Origin::constant;
    }
    if (is_trained_layer(node)) {
      return Origin::layer;
    }
    if (is_one_of(node, {"Sigmoid", "Softmax"})) {
      return Origin::shares;
    }
    if (node.type == "Mul" && read == std::set{Origin::layer, Origin::shares}) {
      return Origin::gate;
    }
    const Origin only = read.size() == 1 ? *read.begin() : Origin::other;
    if (only == Origin::layer) {
      return is_one_of(node, {"Gather", "Slice", "Split"}) ? Origin::other : only;
    }
    if (only == Origin::gate || only_moves(node) || is_clamp(node)) {
      return only;
    }
    return node.type == "Add" && read.contains(Origin::layer) ? Origin::layer : Origin::other;
  }

  void note_readers(const OnnxNode& node) {
    if (is_trained_layer(node) || any_in(node.outputs, feeding_layers_)) {
      feeding_layers_.insert(node.inputs.begin(), node.inputs.end());
    }
    if (is_one_of(node, {"Sigmoid", "Softmax"}) ||
        (is_clamp(node) && any_in(node.outputs, logits_))) {
      logits_.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  std::map<std::string, Origin> origins_;
  Names feeding_layers_;
  Names logits_;
};

}  // namespace

void drop_needless_clamps(OnnxModel& model) {
  if (std::ranges::none_of(model.nodes, is_clamp)) {
    return;
  }
  const Clamps clamps(model);
  std::map<std::string, std::string> sources;
  for (OnnxNode& node : model.nodes) {
    const bool is_dropped = is_clamp(node) && !clamps.is_needed(node);
    for (std::string& input : node.inputs) {
      input = sources.contains(input) ? sources[input] : input;
    }
    if (is_dropped) {
      sources[node.outputs.front()] = node.inputs.front();
      node.type = "Identity";
    }
  }
  prune(model);
}

}  // namespace saccade::graph
