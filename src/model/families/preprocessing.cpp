#include "model/families/preprocessing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "base/error.h"
#include "graph/formula.h"

namespace saccade::model {
namespace {

using graph::Node;

// Elements of a layer's input, in the middle of the picture, from its first channel to its last.
std::vector<std::int64_t> sample_channels(const graph::Graph& graph, const Node& layer) {
  constexpr std::int64_t most = 48;
  const graph::Shape& shape = graph.shape(layer.inputs[0]);
  const bool is_conv = std::holds_alternative<graph::Conv>(layer.operation);
  const std::int64_t channels = is_conv ? shape[1] : shape.back();
  const std::int64_t step = is_conv ? shape[2] * shape[3] : 1;
  const std::int64_t middle = is_conv ? shape[2] / 2 * shape[3] + shape[3] / 2
                                      : graph::element_count(shape) / channels / 2 * channels;
  std::vector<std::int64_t> elements(std::min(channels, most));
  for (std::int64_t index = 0; index < std::ssize(elements); ++index) {
    const std::int64_t last = std::max<std::int64_t>(std::ssize(elements) - 1, 1);
    elements[index] = middle + index * (channels - 1) / last * step;
  }
  return elements;
}

struct Filters {
  std::vector<float> lengths;
  std::vector<float> biases;
};

// With a batch normalisation folded in. Nothing unless an activation follows: any other
// normalisation would undo the weights' scale.
std::optional<Filters> measure_filters(const graph::Graph& graph, const Node& layer) {
  constexpr std::int64_t fewest_filters = 8;
  const auto* conv = std::get_if<graph::Conv>(&layer.operation);
  if (conv == nullptr || conv->weights->shape[0] < fewest_filters ||
      conv->window.size == Window{}.size) {
    return std::nullopt;
  }
  Filters filters{.biases = conv->bias->reals};
  const std::span weights(conv->weights->reals);
  const std::size_t size = weights.size() / filters.biases.size();
  for (std::size_t first = 0; first < weights.size(); first += size) {
    const std::span own = weights.subspan(first, size);
    filters.lengths.push_back(
        std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0F)));
  }
  graph::ValueId value = layer.output;
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(node.inputs, value) == 0) {
      continue;
    }
    const auto* chain = std::get_if<graph::Elementwise>(&node.operation);
    if (chain == nullptr || chain->links.size() != 1) {
      break;
    }
    const Link& link = chain->links[0];
    if (link.function >= Function::minimum) {
      return filters;
    }
    const graph::TensorPtr operand =
        link.input < 0 ? nullptr : graph.values[node.inputs[link.input]].constant;
    if (!operand || operand->reals.size() != filters.biases.size()) {
      break;
    }
    for (std::size_t filter = 0; filter < filters.biases.size(); ++filter) {
      const float number = operand->reals[filter];
      filters.biases[filter] = apply(link.function, filters.biases[filter], number);
      filters.lengths[filter] = std::abs(apply(link.function, filters.lengths[filter], number) -
                                         apply(link.function, 0, number));
    }
    value = node.output;
  }
  return std::nullopt;
}

bool all_within(const Colour& numbers, float least, float most) {
  return std::ranges::all_of(numbers, [&](float each) { return each >= least && each <= most; });
}

// What a file takes if it multiplies by a deviation and adds a mean, to get plain pixels back.
std::optional<Colours> undone_normalisation(const Colour& means, const Colour& factors,
                                            bool blue_first) {
  const float white = all_within(factors, 0, 1) ? 1 : 255;
  Colours colours{.blue_first = blue_first};
  for (std::size_t channel = 0; channel < means.size(); ++channel) {
    const std::size_t colour = blue_first ? 2 - channel : channel;
    colours.deviation.at(colour) = factors.at(channel) / white;
    colours.mean.at(colour) = -means.at(channel) * colours.deviation.at(colour);
  }
  return all_within(colours.mean, 0.2F, 0.8F) && all_within(colours.deviation, 0.15F, 0.55F)
             ? std::optional(colours)
             : std::nullopt;
}

}  // namespace

InputFormat prepare(InputFormat format, const Colours& usual, const Preprocessing& keys) {
  if (keys.fit == CropFit::pad) {
    format.fit = format.fit == Fit::top_left ? Fit::top_left : Fit::centred;
    format.padding = padding_grey;
  } else if (keys.fit) {
    format.fit = keys.fit == CropFit::middle ? Fit::middle : Fit::stretch;
  }
  if (keys.resize && keys.resize != ResizeFilter::automatic) {
    format.antialias = false;
    format.bicubic = false;
    format.area_above = keys.resize == ResizeFilter::area ? 1 : never_area;
  }
  format.blue_first = keys.blue_first.value_or(usual.blue_first);
  const Colour mean = keys.mean.value_or(usual.mean);
  const Colour deviation = keys.deviation.value_or(usual.deviation);
  for (std::size_t channel = 0; channel < mean.size(); ++channel) {
    const std::size_t colour = format.blue_first ? 2 - channel : channel;
    format.scale.at(channel) = 1 / (255 * deviation.at(colour));
    format.offset.at(channel) = (0 - mean.at(colour)) / deviation.at(colour);
  }
  return format;
}

std::string describe_pixels(const InputFormat& format) {
  Colour mean{};
  Colour deviation{};
  for (std::size_t channel = 0; channel < mean.size(); ++channel) {
    const std::size_t colour = format.blue_first ? 2 - channel : channel;
    deviation.at(colour) = 1 / (255 * format.scale.at(channel));
    mean.at(colour) = (0 - format.offset.at(channel)) * deviation.at(colour);
  }
  const bool is_plain = mean == Colour{} && all_within(deviation, deviation[0], deviation[0]);
  constexpr std::array fits{"padded at the right and bottom", "padded", "stretched",
                            "cut to its middle", "at full height, padded at the right"};
  return fmt::format("{} {}, {}", format.blue_first ? "BGR" : "RGB",
                     is_plain ? fmt::format("from 0 to {:.3g}", 1 / deviation[0])
                              : fmt::format("with mean [{:.3g}] and deviation [{:.3g}]",
                                            fmt::join(mean, ", "), fmt::join(deviation, ", ")),
                     fits.at(static_cast<int>(format.fit)));
}

InputStage::InputStage(const graph::Graph& graph) {
  const graph::ValueId picture = graph.inputs.front();
  std::vector<bool> from_picture(graph.values.size());
  from_picture[picture] = true;
  const auto layer = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    from_picture[node.output] =
        std::ranges::any_of(node.inputs, [&](graph::ValueId input) { return from_picture[input]; });
    return from_picture[node.output] && graph::is_real_layer(node);
  });
  if (layer == graph.nodes.end()) {
    return;
  }
  const graph::Shape& shape = graph.shape(picture);
  const std::int64_t channel_step = shape[1] == 3 ? shape[2] * shape[3] : 1;
  graph::Tracer tracer(graph);
  Colour means{};
  Colour factors{};
  std::vector<std::int64_t> order;
  for (const std::int64_t element : sample_channels(graph, *layer)) {
    const graph::Formula formula = tracer.trace(layer->inputs[0], element, 0.5);
    const graph::Term* pixel = formula.only(graph::Term::Kind::pixel);
    if (pixel == nullptr) {
      return;
    }
    order.push_back(pixel->element / channel_step % 3);
    factors.at(order.back()) = pixel->weight;
    means.at(order.back()) = -formula.constant / pixel->weight;
  }
  if (std::ranges::count(factors, 0.0F) > 0) {
    return;
  }
  means_ = means;
  factors_ = factors;
  reverses_channels_ = order.front() == 2 && order.back() == 0;
  if (const std::optional<Filters> filters = measure_filters(graph, *layer)) {
    strongest_filter_ = std::ranges::max(filters->lengths);
    has_biases_ =
        std::ranges::any_of(filters->biases, [](float bias) { return std::abs(bias) > 0.3F; });
  }
}

Colours InputStage::colours(Colours usual) const {
  constexpr float large_factor = 30;
  const bool has_no_mean = all_within(means_, -0.02F, 0.02F);
  float white = 0;
  if (all_within(means_, 50, 200) || (has_no_mean && all_within(factors_, 0, 1 / large_factor))) {
    white = 255;
  } else if (all_within(means_, 0.2F, 0.8F) ||
             (has_no_mean && all_within(factors_, large_factor, INFINITY))) {
    white = 1;
  }
  usual.blue_first = usual.blue_first != reverses_channels_;
  if (white == 0) {
    return undone_normalisation(means_, factors_, usual.blue_first).value_or(usual);
  }
  // ImageNet's mean has more red than blue, so its order shows that of the channels.
  for (const bool blue_first : {false, true}) {
    Colour gaps{};
    for (std::size_t channel = 0; channel < gaps.size(); ++channel) {
      gaps.at(channel) =
          means_.at(channel) / white - imagenet_colours.mean.at(blue_first ? 2 - channel : channel);
    }
    usual.blue_first = all_within(gaps, -0.01F, 0.01F) ? blue_first : usual.blue_first;
  }
  return {.deviation = white == 1 ? Colour{1, 1, 1} : one_level, .blue_first = usual.blue_first};
}

// Training normalises the first layer's outputs, so its weights make up for the pixels' scale. From
// black to white, the strongest filter of a trained detector has a gain of a few up to about 100.
// A factor of 255 either way leaves that range, but does not show whether a mean went with it.
void InputStage::check_weights(const InputFormat& format) const {
  constexpr float least_gain = 0.4F;
  constexpr float most_gain = 800;
  if (!strongest_filter_) {
    return;
  }
  const float gain = *strongest_filter_ * std::abs(factors_[1]) * format.scale[1] * 255;
  // Weights that were never trained can be small too, but then have no biases to speak of.
  const bool too_small = gain < least_gain && has_biases_;
  if (too_small || gain > most_gain) {
    throw UsageError(fmt::format(
        "the weights of its first layer are far too {} for pictures in {}. Say what it was trained "
        "on, with model.mean, model.deviation and model.channels: {}",
        too_small ? "small" : "large", describe_pixels(format),
        too_small ? "pixels from 0 to 255 have a mean of 0 and a deviation of 0.003922"
                  : "pixels from 0 to 1 have a mean of 0 and a deviation of 1, and early YOLOX "
                    "weights take rgb with [0.485, 0.456, 0.406] and [0.229, 0.224, 0.225]"));
  }
}

}  // namespace saccade::model
