#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/onnx/onnx_file.h"

// An ONNX file as plain data, so that only its reader needs protobuf.
namespace saccade::graph {

// No tensor, constant or not, may be larger. Kernels index a sample with 32 bits.
constexpr std::int64_t max_elements = std::int64_t{1} << 28;
constexpr std::size_t max_rank = 6;

// Whether no size is negative, and those that are not 0 have a product within the limit. An empty
// tensor's other sizes count too, since its strides are made of them.
bool has_sane_sizes(const Shape& shape);

struct OnnxModel;

// A single number is a list of one.
struct Attribute {
  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::string text;
  TensorPtr tensor;
  // A branch, with only nodes, constants and outputs. What it reads from outside ends its node's
  // inputs.
  std::shared_ptr<const OnnxModel> graph;
};

struct OnnxNode {
  std::string type;  // With its domain in front, unless that is ONNX's own.
  std::string name;
  std::vector<std::string> inputs;  // An empty name skips an optional input.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct OnnxModel {
  int opset = 0;
  std::vector<OnnxNode> nodes;  // Those that the outputs need, each after those that it reads.
  std::map<std::string, TensorPtr> constants;
  std::vector<Port> inputs;
  std::vector<std::string> outputs;
  std::vector<Shape> output_shapes;  // As the file declares them, which it need not.
  std::map<std::string, std::string> metadata;
  // The first tensor that cannot be used, if any. Unsupported operators say more, so it waits.
  std::string fault;
  // The data types of its inputs and constants, for what depends on the width of an integer.
  std::map<std::string, std::int64_t> types;
};

// Some of ONNX's data types.
constexpr std::int64_t uint8_type = 2;
constexpr std::int64_t int8_type = 3;
constexpr std::int64_t uint16_type = 4;
constexpr std::int64_t int16_type = 5;

class WeightFiles;

// Without `weights`, a tensor in another file is a fault. Throws UsageError.
OnnxModel parse_onnx(std::string_view bytes, WeightFiles* weights = nullptr);

// Whether a TensorProto data type is one of the floating-point ones.
bool is_real_type(std::int64_t data_type);

}  // namespace saccade::graph
