#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/operations.h"
#include "graph/tensor.h"

namespace saccade::graph {

using ValueId = int;
constexpr ValueId no_value = -1;

struct Value {
  std::string name;
  Shape shape;
  TensorPtr constant;  // Null unless it is known at load.
};

// Each operation reads its node's inputs and writes one value.

// Reads the data and, when the epilogue says so, a residual.
struct Conv {
  TensorPtr weights;  // [filters, channels / groups, rows, columns]
  TensorPtr bias;     // [filters]
  Window window;
  int groups = 1;
  Epilogue epilogue;
};

// As Conv, over the data's last axis.
struct Linear {
  TensorPtr weights;  // [filters, channels, 1, 1]
  TensorPtr bias;
  Epilogue epilogue;
};

struct MatMul {};

struct MaxPool {
  Window window;
};

// Over the last axis.
struct Softmax {};

// Over the last axis.
struct LayerNorm {
  TensorPtr scale;
  TensorPtr bias;
  float epsilon = 0;
};

// Broadcasts its first input to the output's shape and applies the links in turn.
struct Elementwise {
  std::vector<Link> links;
};

struct Reshape {};

struct Transpose {
  std::vector<int> permutation;
};

struct Slice {
  Shape starts;  // One for each axis.
  Shape steps;
};

struct Concat {
  int axis = 0;
};

// Repeats each element along each axis, until the output's shape is filled.
struct Repeat {};

using Operation = std::variant<Conv, Linear, MatMul, MaxPool, Softmax, LayerNorm, Elementwise,
                               Reshape, Transpose, Slice, Concat, Repeat>;

struct Node {
  std::string name;
  Operation operation;
  std::vector<ValueId> inputs;
  ValueId output = no_value;
};

// A network for one sample, with every shape known. A plan adds the batch as a new outer axis, so
// nothing that a file assumes about its batch size can be wrong.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // Each after the nodes that it reads.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Shape> input_shapes;  // As callers give them.
  // When 2, the first input's value holds each 2x2 block of pixels as channels, in the order
  // (row in block, column in block, channel).
  int input_block = 1;

  ValueId add_value(std::string name, Shape shape, TensorPtr constant = nullptr);
  ValueId add_node(std::string name, Operation operation, std::vector<ValueId> reads, Shape shape);
  const Shape& shape(ValueId value) const { return values[value].shape; }
};

// Multiplications and additions in the convolutions and matrix products, for one sample.
double count_flops(const Graph& graph);

}  // namespace saccade::graph
