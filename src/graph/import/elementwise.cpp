// Operators that work on each element alone.

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>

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

template <Function function, int scalar>
Results with_scalar(Call& call) {
  return {call.unary(function, call.input(0), scalar)};
}

// Integers are computed as reals, so what can give a fraction is cut back.
ValueId whole_if_integer(Call& call, ValueId value) {
  return call.is_integer(value) ? call.unary(Function::truncate, value) : value;
}

Results divide(Call& call) {
  return {whole_if_integer(call, call.binary(Function::divide, call.input(0), call.input(1)))};
}

Results power(Call& call) {
  if (!call.is_integer(call.input(0))) {
    return binary<Function::power>(call);
  }
  // A GPU's powers are too inexact to cut back.
  call.require(call.known(call.input(0)) && call.known(call.input(1)),
               "powers of integers are supported in constants only");
  const ValueId base = call.as_type_of(call.input(0), call.input(1));
  return {call.retype(call.binary(Function::power, base, call.input(1)), true)};
}

Results mod(Call& call) {
  const Function function = call.integer("fmod", 0) != 0 ? Function::remainder : Function::modulo;
  return {call.binary(function, call.input(0), call.input(1))};
}

Results mean(Call& call) {
  return {call.unary(Function::divide, variadic<Function::add>(call)[0], call.input_count())};
}

Results is_nan(Call& call) {
  return {call.binary(Function::not_equal, call.input(0), call.input(0))};
}

Results is_infinite(Call& call) {
  const bool negative = call.integer("detect_negative", 1) != 0;
  const bool positive = call.integer("detect_positive", 1) != 0;
  const ValueId value =
      negative && positive ? call.unary(Function::abs, call.input(0)) : call.input(0);
  return {call.unary(Function::equal, value, positive ? INFINITY : negative ? -INFINITY : NAN)};
}

Results gelu(Call& call) {
  const std::string form = call.text("approximate", "none");
  if (form == "none") {
    return unary<Function::gelu>(call);
  }
  call.require(form == "tanh", fmt::format("the approximation '{}' is not supported", form));
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const float gain = 2 * std::sqrt(2 / std::numbers::pi_v<float>);
  const ValueId x = call.input(0);
  ValueId gate =
      call.unary(Function::multiply, call.unary(Function::power, x, 2), gain * 0.044715F);
  gate = call.binary(Function::multiply, call.unary(Function::add, gate, gain), x);
  return {call.binary(Function::multiply, call.unary(Function::sigmoid, gate), x)};
}

Results swish(Call& call) {
  const float alpha = call.real("alpha", 1);
  const ValueId x = call.input(0);
  const ValueId scaled = alpha == 1 ? x : call.unary(Function::multiply, x, alpha);
  return {call.binary(Function::multiply, call.unary(Function::sigmoid, scaled), x)};
}

Results mish(Call& call) {
  const ValueId gate = call.unary(Function::tanh, call.unary(Function::softplus, call.input(0)));
  return {call.binary(Function::multiply, gate, call.input(0))};
}

Results elu(Call& call) {
  return {call.unary(Function::elu, call.input(0), call.real("alpha", 1))};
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
    {"Abs", unary<Function::abs>},
    {"Add", binary<Function::add>},
    {"And", binary<Function::multiply>},
    {"BatchNormalization", batch_normalization},
    {"Ceil", unary<Function::ceil>},
    {"Clip", clip},
    {"Cos", unary<Function::cos>},
    {"Div", divide},
    {"Elu", elu},
    {"Equal", binary<Function::equal>},
    {"Erf", unary<Function::erf>},
    {"Exp", unary<Function::exp>},
    {"Floor", unary<Function::floor>},
    {"Gelu", gelu},
    {"Greater", binary<Function::greater>},
    {"GreaterOrEqual", binary<Function::greater_or_equal>},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", unary<Function::hard_swish>},
    {"IsInf", is_infinite},
    {"IsNaN", is_nan},
    {"LeakyRelu", leaky_relu},
    {"Less", binary<Function::less>},
    {"LessOrEqual", binary<Function::less_or_equal>},
    {"Log", unary<Function::log>},
    {"Max", variadic<Function::maximum>},
    {"Mean", mean},
    {"Min", variadic<Function::minimum>},
    {"Mish", mish},
    {"Mod", mod},
    {"Mul", binary<Function::multiply>},
    {"Neg", with_scalar<Function::multiply, -1>},
    {"Not", with_scalar<Function::equal, 0>},
    {"Or", binary<Function::maximum>},
    {"PRelu", binary<Function::leaky_relu>},
    {"Pow", power},
    {"Reciprocal", with_scalar<Function::divide_into, 1>},
    {"Relu", unary<Function::relu>},
    {"Round", unary<Function::round>},
    {"Sigmoid", unary<Function::sigmoid>},
    {"Sign", unary<Function::sign>},
    {"Sin", unary<Function::sin>},
    {"Softplus", unary<Function::softplus>},
    {"Sqrt", unary<Function::sqrt>},
    {"Sub", binary<Function::subtract>},
    {"Sum", variadic<Function::add>},
    {"Swish", swish},
    {"Tanh", unary<Function::tanh>},
    {"Xor", binary<Function::not_equal>},
});

}  // namespace

std::span<const Operator> elementwise_operators() {
  return operators;
}

}  // namespace saccade::graph
