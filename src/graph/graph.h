#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compute/operations.h"
#include "compute/precision.h"
#include "compute/routines.h"
#include "graph/tensor.h"

namespace saccade::graph {

using ValueId = int;
constexpr ValueId no_value = -1;

struct Value {
  std::string name;
  Shape shape;
  TensorPtr constant;  // Null unless it is known at load.
  // Indices, counts and booleans travel as FP32 numbers, and must never be rounded to FP16.
  bool integer = false;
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

// Runs a routine. Inputs have the output's axes, of its sizes or of size 1, but for their own axes,
// which may also lie beyond those.
struct Apply {
  Routine routine;
  std::vector<std::vector<int>> input_axes;  // Each input's own, in the routine's order.
  std::vector<int> output_axes;
};

using Operation = std::variant<Conv, Linear, MatMul, MaxPool, Softmax, LayerNorm, Elementwise,
                               Reshape, Transpose, Slice, Concat, Repeat, Apply>;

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
  // Above 1, the first input's value holds each square block of pixels with this side as channels,
  // in the order (row in block, column in block, channel).
  int input_block = 1;
  Precision precision = Precision::fp16;

  ValueId add_value(std::string name, Shape shape, TensorPtr constant = nullptr);
  ValueId add_node(std::string name, Operation operation, std::vector<ValueId> reads, Shape shape);
  const Shape& shape(ValueId value) const { return values[value].shape; }
};

// Whether the node must get this input unrounded, however its own result is stored: it works on
// integers, makes them, or takes coordinates there.
bool keeps_full_precision(const Graph& graph, const Node& node, std::size_t input);

// Multiplications and additions in the convolutions and matrix products, for one sample.
double count_flops(const Graph& graph);

}  // namespace saccade::graph
