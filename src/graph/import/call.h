#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "graph/onnx/onnx_model.h"

namespace saccade::graph {

// The largest constant that is made at load from smaller ones.
constexpr std::int64_t max_generated_elements = std::int64_t{1} << 24;

// One ONNX node while it is being imported: its arguments, and the graph to add to. Whatever is
// missing or out of range is a UsageError that names the node.
class Call {
 public:
  // `effort` is how many more steps of arithmetic the file's constants may cost.
  Call(Graph& graph, const OnnxNode& node, std::vector<ValueId> inputs, int opset,
       std::int64_t& effort);

  int opset() const { return opset_; }
  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return node_.outputs.size(); }

  bool has_input(std::size_t index) const;
  ValueId input(std::size_t index) const;
  // A copy, because adding to the graph moves its values.
  Shape shape_of(ValueId value) const { return graph_.shape(value); }
  Shape shape(std::size_t index) const { return shape_of(input(index)); }
  TensorPtr known(ValueId value) const { return graph_.values[value].constant; }
  bool is_integer(ValueId value) const { return graph_.values[value].integer; }
  TensorPtr constant(std::size_t index) const;
  TensorPtr real_constant(std::size_t index) const;

  const Attribute* attribute(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  float real(std::string_view name, float otherwise) const;
  std::string text(std::string_view name, std::string_view otherwise) const;
  Shape integers(std::string_view name, const Shape& otherwise) const;
  // A list that old opsets give as an attribute and new ones as a constant input.
  std::optional<Shape> list(std::string_view name, std::size_t index) const;
  Shape required_list(std::string_view name, std::size_t index) const;
  std::int64_t single_integer(std::string_view name, std::size_t index) const;

  // Counts a negative axis from the end.
  int axis(std::int64_t given, std::size_t rank) const;
  std::vector<int> distinct_axes(const Shape& given, std::size_t rank) const;
  Shape broadcast_shape(const Shape& first, const Shape& second) const;
  void check_size(const Shape& shape, std::int64_t limit = max_generated_elements) const;
  void check_indexable(std::int64_t length) const;
  void spend(std::int64_t effort);

  // Adds a node, or its result when that is already known. Unless `integer` says otherwise, the
  // result holds integers when the first input does.
  ValueId emit(Operation operation, std::vector<ValueId> inputs, Shape shape,
               std::optional<bool> integer = {});
  ValueId emit(Tensor tensor);
  ValueId emit(const TensorPtr& tensor);
  ValueId reshape(ValueId value, Shape shape);
  ValueId transpose(ValueId value, std::vector<int> permutation);
  // The same numbers as integers, rounded towards zero, or as reals.
  ValueId retype(ValueId value, bool integer);
  ValueId as_type_of(ValueId value, ValueId other) { return retype(value, is_integer(other)); }
  ValueId unary(Function function, ValueId value, float scalar = 0);
  ValueId binary(Function function, ValueId left, ValueId right);

  void require(bool holds, std::string_view otherwise) const;
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  Graph& graph_;
  const OnnxNode& node_;
  std::vector<ValueId> inputs_;
  int opset_;
  std::int64_t& effort_;
};

using Results = std::vector<ValueId>;

struct Operator {
  std::string_view type;
  Results (*import)(Call&);
};

std::span<const Operator> layer_operators();
std::span<const Operator> window_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resampling_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> constant_operators();

}  // namespace saccade::graph
