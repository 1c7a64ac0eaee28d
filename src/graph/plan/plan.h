#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "graph/view.h"

namespace saccade::graph {

// Memory that views point into: a constant, or a part of the arena.
struct Storage {
  Element element = Element::f32;
  std::int64_t elements = 0;
  TensorPtr constant;            // Always f32. When null, the storage lies in the arena.
  std::size_t arena_offset = 0;  // In bytes, a multiple of 256.
};

// Views are [batch, channels, rows, columns] with channels innermost. They are dense unless the
// layout allows strided images; then pixels may lie further apart than their channels need. With a
// channel multiple above 1, the views may have more channels than the weights: the back end pads
// the weights and the bias with zeros. A Linear is a 1x1 convolution over one column.
struct ConvStep {
  Conv conv;
  View input;
  View output;
  std::optional<View> residual;
};

// A depthwise convolution and the 1x1 one after it, with FP32 weights and nothing rounded in
// between. Views as in ConvStep. Only layouts with FP16 activations get these.
struct SeparableStep {
  Conv depthwise;
  Conv pointwise;
  View input;
  View output;
};

// Squeeze-and-excitation: output = input * gate(expand(squeeze(each channel's mean))), in FP32.
// Both layers are 1x1, and the gate has only scalar operands. Views as in ConvStep. Only layouts
// with FP16 activations get these.
struct ExcitationStep {
  Conv squeeze;
  Conv expand;
  std::vector<Link> gate;
  View input;
  View output;
};

// Views as in ConvStep. Padding never wins, and the window is not dilated.
struct MaxPoolStep {
  Window window;
  View input;
  View output;
  // Only layouts with strided images get more than one. Each level then pools the one before it,
  // keeping its size, and the output has their channels in turn.
  int levels = 1;
};

// [batch, m, k] x [batch, k, n] = [batch, m, n]. All are dense, but either operand may have its
// last two axes swapped.
struct MatMulStep {
  View left;
  View right;
  View output;
};

// softmax(scale * queries x keys' + bias) x values. Views are [batch, heads, places, width], with
// rows that are dense and aligned as a layer's channels are. Only layouts with FP16 activations get
// these.
struct AttentionStep {
  float scale = 1;
  View queries;
  View keys;
  View values;
  View output;
  // Null, or [windows, heads, queries, keys]. The views' first axis goes through the windows in
  // turn.
  TensorPtr bias;
};

// Dense [rows, columns].
struct SoftmaxStep {
  View input;
  View output;
};

// Dense [rows, columns].
struct LayerNormStep {
  LayerNorm norm;
  View input;
  View output;
};

// All views have one shape, with as few axes as their strides allow (at least one) and the output's
// closest elements innermost. An input's stride is 0 where it is broadcast, and may be negative.
// Without links it is a copy; without inputs it writes zeros. Elements may differ between views.
struct ChainStep {
  std::vector<Link> links;
  std::vector<View> inputs;
  View output;
};

// Chains whose shapes differ only in the last axis, along which their outputs make up this one, in
// order. Only layouts with strided images get these.
struct SpliceStep {
  std::vector<ChainStep> parts;
  View output;
};

// Each view has the shared axes, as few as the strides allow and the output's closest elements
// innermost, and then `max_own_axes` of its own. Strides and elements are as free as a chain's.
struct RoutineStep {
  Routine routine;
  std::vector<View> inputs;
  View output;
};

struct Step {
  std::string name;
  std::variant<ConvStep, SeparableStep, ExcitationStep, MaxPoolStep, MatMulStep, AttentionStep,
               SoftmaxStep, LayerNormStep, ChainStep, SpliceStep, RoutineStep>
      work;
  // Steps run in order on each stream, and may overlap those of other streams.
  int stream = 0;
  std::vector<int> waits;  // Earlier steps on other streams, which must have finished.
};

// What a back end asks of a plan. The defaults suit the CPU.
struct Layout {
  Element element = Element::f32;  // Of layers. graph/plan/precision.h says what stays f32.
  int channel_multiple = 1;
  bool strided_images = false;  // Whether a convolution can read and write part of a wider tensor.
  int streams = 1;              // The most that a plan may use.
};

// Where a preprocessor writes the first input. Channel c of pixel (x, y) in sample n is element
//   ((n * height / block + y / block) * width / block + x / block) * pitch
//       + (y % block * block + x % block) * channels + c
// of the storage, and the rest of each `pitch` elements must be zero.
struct ImageInput {
  int storage = 0;
  int block = 1;
  int pitch = 0;
};

// A graph laid out in memory for one batch size. Convolutions, pools and products use the layout's
// element, and the other steps either. No step's output overlaps its inputs, and no step changes an
// input of the plan.
struct Plan {
  int batch = 0;
  std::vector<Storage> storages;
  std::size_t arena_bytes = 0;
  std::vector<Step> steps;
  std::vector<int> joins;  // Once stream 0 has waited for these too, all the steps have finished.

  // Each is a whole storage of dense f32, [batch, the graph's shape...].
  std::vector<View> outputs;

  // With Feed::tensors, like the outputs. With Feed::image, empty.
  std::vector<View> inputs;
  std::size_t feed_steps = 0;  // The first steps, which only rearrange those inputs, on stream 0.
  ImageInput image;            // With Feed::image.
};

// How the caller gives the input: as the file's own tensors, or as one [1, C, H, W] image for each
// sample, written straight into the form that the first layer reads.
enum class Feed { tensors, image };

Plan make_plan(const Graph& graph, int batch, const Layout& layout, Feed feed);

}  // namespace saccade::graph
