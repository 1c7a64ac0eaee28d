#pragma once

#include <optional>
#include <string>

#include "compute/sampling.h"
#include "graph/graph.h"
#include "model/options.h"

// How pictures are prepared for a detector or a classifier, and what its graph shows of that.
namespace saccade::model {

// A network gets (pixel - mean) / deviation, for pixels from 0 to 1.
struct Colours {
  Colour mean{0, 0, 0};
  Colour deviation{1, 1, 1};
  bool blue_first = false;

  friend bool operator==(const Colours&, const Colours&) = default;
};

constexpr Colour one_level{1 / 255.0F, 1 / 255.0F, 1 / 255.0F};
constexpr Colours imagenet_colours{{0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
constexpr int padding_grey = 114;

// The format with the config's keys, and with the usual colours where those are not set.
InputFormat prepare(InputFormat format, const Colours& usual, const Preprocessing& keys);

// Such as "RGB from 0 to 1, padded".
std::string describe_pixels(const InputFormat& format);

// The way from the picture to the first layer, in a graph that is not yet optimised.
class InputStage {
 public:
  explicit InputStage(const graph::Graph& graph);

  // What the file takes, if its layers were trained as is usual for its kind. That differs where
  // the file itself scales, normalises or reorders the channels.
  Colours colours(Colours usual) const;

  // Throws UsageError if the first layer's weights are far too large or small for these pixels.
  void check_weights(const InputFormat& format) const;

 private:
  // The layer reads (input - mean) * factor, for each of the input's channels.
  Colour means_{0, 0, 0};
  Colour factors_{1, 1, 1};
  bool reverses_channels_ = false;
  std::optional<float> strongest_filter_;  // The length of its weights, as a vector.
  bool has_biases_ = false;
};

}  // namespace saccade::model
