// Operators that work on each element alone.

#include <array>
#include <cmath>

#include "graph/import/call.h"

namespace saccade::graph {
namespace {

template <Function function>
Results unary(Call& call) {
  return {call.unary(function, call.input(0))};
}

template <Function function>
Results binary(Call& call) {
  return {call.binary(function, call.input(0), call.input(1))};
}

template <Function function>
Results variadic(Call& call) {
  ValueId result = call.input(0);
  for (std::size_t index = 1; index < call.input_count(); ++index) {
    result = call.binary(function, result, call.input(index));
  }
  return {result};
}

Results negate(Call& call) {
  return {call.unary(Function::multiply, call.input(0), -1)};
}

Results leaky_relu(Call& call) {
  return {call.unary(Function::leaky_relu, call.input(0), call.real("alpha", 0.01F))};
}

Results hard_sigmoid(Call& call) {
  ValueId value = call.unary(Function::multiply, call.input(0), call.real("alpha", 0.2F));
  value = call.unary(Function::add, value, call.real("beta", 0.5F));
  return {call.unary(Function::minimum, call.unary(Function::relu, value), 1)};
}

ValueId apply_bound(Call& call, ValueId value, Function function, std::string_view name,
                    std::size_t index) {
  if (call.attribute(name) != nullptr) {
    return call.unary(function, value, call.real(name, 0));
  }
  return call.has_input(index) ? call.binary(function, value, call.input(index)) : value;
}

Results clip(Call& call) {
  const ValueId raised = apply_bound(call, call.input(0), Function::maximum, "min", 1);
  return {apply_bound(call, raised, Function::minimum, "max", 2)};
}

Results batch_normalization(Call& call) {
  const Shape shape = call.shape(0);
  call.require(shape.size() >= 2, "its input has no channels");
  call.require(call.integer("training_mode", 0) == 0, "export the model for inference");
  std::array<std::vector<float>, 4> statistics;
  for (std::size_t index = 0; index < statistics.size(); ++index) {
    statistics[index] = call.real_constant(index + 1)->reals;
    call.require(std::ssize(statistics[index]) == shape[1], "it needs one number for each channel");
  }
  auto& [scale, shift, mean, variance] = statistics;
  for (std::size_t channel = 0; channel < scale.size(); ++channel) {
    scale[channel] /= std::sqrt(variance[channel] + call.real("epsilon", 1e-5F));
    shift[channel] -= mean[channel] * scale[channel];
  }
  Shape per_channel(shape.size() - 1, 1);
  per_channel[0] = shape[1];
  const ValueId scaled =
      call.binary(Function::multiply, call.input(0), call.emit(Tensor{per_channel, scale}));
  return {call.binary(Function::add, scaled, call.emit(Tensor{per_channel, shift}))};
}

constexpr auto operators = std::to_array<Operator>({
    {"Add", binary<Function::add>},
    {"BatchNormalization", batch_normalization},
    {"Clip", clip},
    {"Div", binary<Function::divide>},
    {"Exp", unary<Function::exp>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<Function::hard_swish>},
    {"LeakyRelu", leaky_relu},
    {"Max", variadic<Function::maximum>},
    {"Min", variadic<Function::minimum>},
    {"Mul", binary<Function::multiply>},
    {"Neg", negate},
    {"Pow", binary<Function::power>},
    {"Relu", unary<Function::relu>},
    {"Sigmoid", unary<Function::sigmoid>},
    {"Sqrt", unary<Function::sqrt>},
    {"Sub", binary<Function::subtract>},
    {"Tanh", unary<Function::tanh>},
});

}  // namespace

std::span<const Operator> elementwise_operators() {
  return operators;
}

}  // namespace saccade::graph
