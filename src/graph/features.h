#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/onnx/onnx_file.h"

// What a network's ports and operators show of the kind that it is.
namespace saccade::graph {

struct OnnxNode;

// The input by which the authors' exports of RT-DETR and D-FINE scale their boxes.
constexpr std::string_view sizes_input = "orig_target_sizes";

std::vector<Port> output_ports(const Graph& graph);
std::vector<Port> declared_outputs(const OnnxModel& model);

// Such as "'logits' 1x100x92, 'pred_boxes' 1x100x4".
std::string describe_ports(std::span<const Port> ports);

// As a classifier gives: 1 x classes, perhaps with more axes of 1.
bool is_one_row(const Shape& shape);

bool is_one_of(const OnnxNode& node, std::initializer_list<std::string_view> types);

// A convolution or a matrix product.
bool is_layer(const OnnxNode& node);

// The layer that first reads the picture.
enum class Stem {
  none,
  narrow,   // A window of at most 3x3.
  wide,     // A larger one, such as ResNet's 7x7.
  patches,  // A vision transformer's, which cuts the picture into tiles.
};

// Outputs of one shape can mean different things. These facts tell them apart. The tail is what
// follows the last convolutions and matrix products.
struct GraphFeatures {
  bool claims_end_to_end = false;  // These two are in Ultralytics' metadata.
  bool claims_rt_detr = false;
  bool takes_sizes = false;
  Stem stem = Stem::none;
  bool samples_features = false;    // By GridSample, as deformable attention does.
  bool proposes_queries = false;    // By a TopK before the tail.
  bool tail_ranks = false;          // By TopK.
  int ranked_classes = 0;           // What it divides the ranks by, or 0.
  bool tail_picks_classes = false;  // By ArgMax.
  bool tail_scales = false;
  bool tail_exponentiates = false;
  bool tail_rotates = false;
  std::vector<std::string> probabilities;  // The outputs that are those already.
  // Of the first output.
  bool boxes_are_sigmoids = false;
  bool joins_boxes_and_classes = false;  // It is boxes, then probabilities.
  bool appends_values = false;           // Something else follows those two.
  int joined_axis = 0;                   // Along which those two were joined, or 0 if unknown.
};

GraphFeatures examine(const OnnxModel& model);

// Whether a node of that type computed the tensor's values, and later ones only moved them.
bool comes_from(const OnnxModel& model, const std::string& tensor, std::string_view type);

}  // namespace saccade::graph
