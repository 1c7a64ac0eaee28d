#pragma once

#include <optional>
#include <span>

#include "graph/graph.h"

namespace saccade::graph {

// The result of an operation on constants. Nothing for layers, which are left to the back end.
std::optional<Tensor> fold(const Operation& operation, std::span<const TensorPtr> inputs,
                           const Shape& shape, bool integer);

Tensor from_numbers(Shape shape, const std::vector<double>& numbers, bool integer);
TensorPtr as_real(const TensorPtr& tensor);
Tensor broadcast(const Tensor& tensor, const Shape& shape);

// The elements at these places in the tensor, given a new shape.
Tensor pick(const Tensor& tensor, std::span<const std::int64_t> places, const Shape& shape);

// Rounds towards zero, and saturates.
std::int64_t to_integer(double number);

}  // namespace saccade::graph
