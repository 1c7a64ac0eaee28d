// Matrix products, and operators that normalise rows.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "graph/import/builders.h"

namespace saccade::graph {
namespace {

// A vector is a matrix of one row on the left, or of one column on the right.
ValueId multiply(Call& call, ValueId left, ValueId right) {
  const Shape first = call.shape_of(left);
  const Shape second = call.shape_of(right);
  left = first.size() == 1 ? call.reshape(left, {1, first[0]}) : left;
  right = second.size() == 1 ? call.reshape(right, {second[0], 1}) : right;
  const ValueId product = multiply_matrices(call, left, right);
  Shape shape = call.shape_of(product);
  shape.erase(shape.end() - (first.size() == 1 ? 2 : 1),
              shape.end() - (second.size() == 1 ? 0 : 1));
  return call.reshape(product, shape);
}

Results mat_mul(Call& call) {
  return {multiply(call, call.input(0), call.input(1))};
}

Results gemm(Call& call) {
  const auto operand = [&](std::size_t index, std::string_view flag) {
    std::vector<int> order(call.shape(index).size());
    std::iota(order.begin(), order.end(), 0);
    if (call.integer(flag, 0) != 0 && order.size() >= 2) {
      std::swap(order.back(), order[order.size() - 2]);
    }
    return call.transpose(call.input(index), order);
  };
  const auto scaled = [&](ValueId value, std::string_view name) {
    const float factor = call.real(name, 1);
    return factor == 1 ? value : call.unary(Function::multiply, value, factor);
  };
  call.require(call.shape(1).size() == 2, "its second operand must be a matrix");
  const ValueId left = operand(0, "transA");
  const ValueId product = scaled(multiply(call, left, operand(1, "transB")), "alpha");
  return {call.has_input(2) && call.real("beta", 1) != 0
              ? call.binary(Function::add, product, scaled(call.input(2), "beta"))
              : product};
}

// Applies an operation over the last axis to all the axes from `axis` on, taken as one.
ValueId over_trailing_axes(Call& call, Operation operation, ValueId value, int axis) {
  const Shape shape = call.shape_of(value);
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  const ValueId flattened = call.reshape(value, rows);
  return call.reshape(call.emit(std::move(operation), {flattened}, rows), shape);
}

Results softmax(Call& call) {
  const std::size_t rank = call.shape(0).size();
  if (call.opset() < 13) {
    return {over_trailing_axes(call, Softmax{}, call.input(0),
                               call.axis(call.integer("axis", 1), rank))};
  }
  std::vector<int> swap(rank);
  std::iota(swap.begin(), swap.end(), 0);
  const int axis = call.axis(call.integer("axis", -1), rank);
  std::swap(swap[axis], swap.back());
  const ValueId rows = call.transpose(call.input(0), swap);
  return {call.transpose(call.emit(Softmax{}, {rows}, call.shape_of(rows)), swap)};
}

ValueId normalize_rows(Call& call, ValueId value, int axis, TensorPtr scale, TensorPtr bias) {
  const Shape shape = call.shape_of(value);
  const std::int64_t count = element_count({shape.begin() + axis, shape.end()});
  call.check_size({count});
  LayerNorm norm{scale ? std::move(scale) : filled(count, 1),
                 bias ? std::move(bias) : filled(count, 0), call.real("epsilon", 1e-5F)};
  return over_trailing_axes(call, std::move(norm), value, axis);
}

// The outputs that training uses: the mean, and the inverse of the deviation.
Results statistics(Call& call, int first_axis) {
  std::vector<int> axes(call.shape(0).size() - first_axis);
  std::iota(axes.begin(), axes.end(), first_axis);
  const ValueId mean = reduce(call, Reduce::Kind::mean, call.input(0), axes);
  const ValueId squares =
      call.unary(Function::power, call.binary(Function::subtract, call.input(0), mean), 2);
  const ValueId variance = call.unary(
      Function::add, reduce(call, Reduce::Kind::mean, squares, axes), call.real("epsilon", 1e-5F));
  return {mean, call.unary(Function::divide_into, call.unary(Function::sqrt, variance), 1)};
}

Results layer_normalization(Call& call) {
  const Shape shape = call.shape(0);
  const int axis = call.axis(call.integer("axis", -1), shape.size());
  const Shape row(shape.begin() + axis, shape.end());
  const auto fusable = [&](std::size_t index) {
    return call.has_input(index) && call.known(call.input(index)) && call.shape(index) == row
               ? call.real_constant(index)
               : nullptr;
  };
  const TensorPtr scale = fusable(1);
  const TensorPtr bias = scale ? fusable(2) : nullptr;
  ValueId value = normalize_rows(call, call.input(0), axis, scale, bias);
  if (!scale) {
    value = call.binary(Function::multiply, value, call.input(1));
  }
  if (!bias && call.has_input(2)) {
    value = call.binary(Function::add, value, call.input(2));
  }
  call.require(call.shape_of(value) == shape, "its scale or its bias has the wrong size");
  Results results = call.output_count() > 1 ? statistics(call, axis) : Results();
  results.insert(results.begin(), value);
  return results;
}

// The scale and the bias have one number for each channel, or for each group.
Results normalize_groups(Call& call, std::int64_t groups) {
  const Shape shape = call.shape(0);
  call.require(element_count(shape) > 0, "one of its inputs is empty");
  call.require(groups > 0 && shape[1] % groups == 0, "its groups do not divide its channels");
  const std::int64_t parts = element_count(call.shape(1));
  call.require(parts == groups || parts == shape[1], "it needs one number for each channel");
  const auto divided = [&](ValueId value, std::int64_t count) {
    return call.reshape(value, {shape[0], count, element_count(shape) / shape[0] / count});
  };
  ValueId value = divided(normalize_rows(call, divided(call.input(0), groups), 2, {}, {}), parts);
  value = call.binary(Function::multiply, value, call.reshape(call.input(1), {parts, 1}));
  value = call.binary(Function::add, value, call.reshape(call.input(2), {parts, 1}));
  return {call.reshape(value, shape)};
}

Results group_normalization(Call& call) {
  call.require(call.shape(0).size() >= 2, "its input has no channels");
  return normalize_groups(call, call.integer("num_groups", 0));
}

Results instance_normalization(Call& call) {
  call.require(call.shape(0).size() >= 2, "its input has no channels");
  return normalize_groups(call, call.shape(0)[1]);
}

constexpr auto operators = std::to_array<Operator>({
    {"Gemm", gemm},
    {"GroupNormalization", group_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LayerNormalization", layer_normalization},
    {"MatMul", mat_mul},
    {"Softmax", softmax},
});

}  // namespace

TensorPtr filled(std::int64_t count, float number) {
  return std::make_shared<Tensor>(Tensor{{count}, std::vector<float>(count, number)});
}

ValueId multiply_matrices(Call& call, ValueId left, ValueId right) {
  const Shape first = call.shape_of(left);
  const Shape second = call.shape_of(right);
  call.require(first.size() >= 2 && second.size() >= 2, "scalars are not supported");
  call.require(first.back() == second[second.size() - 2],
               fmt::format("{} cannot be multiplied by {}", to_string(first), to_string(second)));
  call.require(first.back() > 0, "one of its inputs is empty");
  Shape shape =
      call.broadcast_shape({first.begin(), first.end() - 2}, {second.begin(), second.end() - 2});
  shape.insert(shape.end(), {first[first.size() - 2], second.back()});
  const TensorPtr known = call.known(right);
  // Position embeddings begin with such a product, and are then worked out at load.
  if (first.back() == 1 && known && call.known(left)) {
    return call.binary(Function::multiply, left, right);
  }
  if (!known || known->is_integer || second.size() != 2) {
    return call.emit(MatMul{}, {left, right}, shape);
  }
  const ValueId weights = call.reshape(call.transpose(right, {1, 0}), {second[1], second[0], 1, 1});
  return call.emit(Linear{call.known(weights), filled(second[1], 0), {}}, {left}, shape);
}

std::span<const Operator> layer_operators() {
  return operators;
}

}  // namespace saccade::graph
