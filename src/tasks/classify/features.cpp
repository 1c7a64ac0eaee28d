// Logits come straight from a layer, or from one that is then pooled. Features end in something
// else: an activation, a normalisation, or a pool of a backbone's last block.

#include "tasks/classify/features.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "graph/passes/passes.h"

namespace saccade::tasks {
namespace {

using graph::Node;

struct Sign {
  std::string_view ending;  // Empty when nothing shows features.
  bool is_clear = true;     // Otherwise some classifiers end so too.
};

constexpr std::string_view activation = "an activation";
constexpr std::string_view pooled_block = "a pool of a backbone's features";
constexpr std::string_view normalisation = "a normalisation";

bool is_activation(const Link& link) {
  using enum Function;
  constexpr std::array activations{relu, leaky_relu, silu, hard_swish, gelu, elu};
  return std::ranges::count(activations, link.function) > 0 ||
         (link.function == maximum && link.input < 0 && link.scalar == 0);
}

bool takes_root(const graph::Elementwise& chain) {
  return std::ranges::any_of(chain.links, [](const Link& link) {
    return link.function == Function::sqrt ||
           (link.function == Function::power && std::abs(link.scalar) == 0.5F);
  });
}

class Ending {
 public:
  explicit Ending(const graph::Graph& graph) : graph_(graph), wiring_(graph) {}

  Sign of(graph::ValueId value) {
    for (const Node* node = wiring_.writer(value); node != nullptr;
         node = wiring_.writer(node->inputs[0])) {
      if (const std::optional<Sign> sign = of_node(*node)) {
        return *sign;
      }
    }
    return {};
  }

 private:
  // Nothing when the node before it decides.
  std::optional<Sign> of_node(const Node& node) {
    const graph::Operation& operation = node.operation;
    if (const auto* conv = std::get_if<graph::Conv>(&operation)) {
      return of_layer(conv->epilogue, *conv->bias, conv->window.size == Window{}.size);
    }
    if (const auto* linear = std::get_if<graph::Linear>(&operation)) {
      return of_layer(linear->epilogue, *linear->bias, false);
    }
    if (std::holds_alternative<graph::LayerNorm>(operation)) {
      return Sign{normalisation};
    }
    if (std::holds_alternative<graph::Softmax>(operation) ||
        std::holds_alternative<graph::MatMul>(operation)) {
      return Sign{};
    }
    if (const auto* chain = std::get_if<graph::Elementwise>(&operation)) {
      return of_chain(node, *chain);
    }
    const auto* apply = std::get_if<graph::Apply>(&operation);
    pooled_ = pooled_ || std::holds_alternative<graph::MaxPool>(operation) ||
              (apply != nullptr && !std::holds_alternative<Gather>(apply->routine));
    joined_ = joined_ || (pooled_ && std::holds_alternative<graph::Concat>(operation));
    return std::nullopt;
  }

  Sign of_layer(const Epilogue& epilogue, const graph::Tensor& bias, bool is_pointwise) const {
    const bool is_block = joined_ || epilogue.residual != Residual::none;
    if (is_activation({epilogue.activation})) {
      // SqueezeNet pools its classes after a 1x1 convolution and a ReLU.
      const bool as_squeezenet =
          pooled_ && is_pointwise && !is_block && epilogue.activation == Function::relu;
      return {pooled_ ? pooled_block : activation, !as_squeezenet};
    }
    if (is_block) {
      return {pooled_ ? pooled_block : "a backbone's last block", false};
    }
    const bool has_bias = std::ranges::any_of(bias.reals, [](float each) { return each != 0; });
    return has_bias ? Sign{} : Sign{"a projection with no bias", false};
  }

  std::optional<Sign> of_chain(const Node& node, const graph::Elementwise& chain) const {
    for (auto link = chain.links.rbegin(); link != chain.links.rend(); ++link) {
      const Function function = link->function;
      if (is_activation(*link) || function == Function::tanh) {
        return Sign{pooled_ ? pooled_block : activation, function != Function::tanh};
      }
      if (function == Function::sigmoid || function == Function::log) {
        return Sign{};
      }
      if (link->input < 0 || graph_.values[node.inputs[link->input]].constant) {
        continue;
      }
      if (function == Function::subtract) {
        return Sign{};
      }
      if (takes_root(chain) || is_length(node.inputs[link->input]) || is_length(node.inputs[0])) {
        return Sign{"a scaling to unit length"};
      }
      if (pooled_) {
        return Sign{pooled_block, false};
      }
    }
    return std::nullopt;
  }

  // Whether a root is taken between the value and the sum or the layer before it.
  bool is_length(graph::ValueId value) const {
    for (const Node* node = wiring_.writer(value); node != nullptr;
         node = wiring_.writer(node->inputs[0])) {
      const auto* chain = std::get_if<graph::Elementwise>(&node->operation);
      if (chain == nullptr && !std::holds_alternative<graph::Reshape>(node->operation)) {
        break;
      }
      if (chain != nullptr && takes_root(*chain)) {
        return true;
      }
    }
    return false;
  }

  const graph::Graph& graph_;
  graph::ConstWiring wiring_;
  bool pooled_ = false;  // These two are of the nodes that have been passed.
  bool joined_ = false;
};

}  // namespace

std::optional<std::string_view> find_sign_of_features(const graph::Graph& graph,
                                                      const graph::OnnxModel& model, int output,
                                                      bool labelled) {
  const graph::ValueId value = graph.outputs[output];
  Sign sign = Ending(graph).of(value);
  // The passes fold this into the layer before it.
  if (sign.ending.empty() && comes_from(model, model.outputs[output], "BatchNormalization")) {
    sign = {normalisation, false};
  }
  // Networks are built 512 or 1,280 wide, and the numbers of classes are seldom so round.
  const std::int64_t length = graph::element_count(graph.shape(value));
  const bool is_round = length >= 64 && length % 32 == 0;
  const bool holds = sign.is_clear ? is_round || !labelled : is_round && !labelled;
  return holds && !sign.ending.empty() ? std::optional(sign.ending) : std::nullopt;
}

}  // namespace saccade::tasks
