#include "model/store/detr_converter.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numbers>

#include "model/store/onnx_builder.h"

namespace saccade::model {
namespace {

using Integers = OnnxBuilder::Integers;
using Value = std::string;

constexpr int input_rows = 608;
constexpr int input_columns = 800;
constexpr int grid_rows = input_rows / 32;
constexpr int grid_columns = input_columns / 32;
constexpr int cells = grid_rows * grid_columns;
constexpr int backbone_channels = 2048;
constexpr int width = 256;
constexpr int hidden_width = 2048;
constexpr int heads = 8;
constexpr int head_width = width / heads;
constexpr int layers = 6;
constexpr int queries = 100;
constexpr int classes = 92;
constexpr float epsilon = 1e-5F;

struct ConvShape {
  int channels = 0;
  int filters = 0;
  int size = 1;
  int stride = 1;
};

// A cell's row fills the first half of its channels and its column the second, each as alternating
// sines and cosines of falling frequency.
std::vector<float> cell_positions() {
  constexpr int half = width / 2;
  std::vector<float> table;
  for (int cell = 0; cell < cells; ++cell) {
    const int row = cell / grid_columns;
    const int column = cell % grid_columns;
    for (const double turns : {(row + 1.0) / grid_rows, (column + 1.0) / grid_columns}) {
      for (int channel = 0; channel < half; channel += 2) {
        const double angle = 2 * std::numbers::pi * turns / std::pow(1e4, 1.0 * channel / half);
        table.push_back(static_cast<float>(std::sin(angle)));
        table.push_back(static_cast<float>(std::cos(angle)));
      }
    }
  }
  return table;
}

// No call below takes two arguments that both add nodes, except in braces, where their order is
// defined. That keeps the file the same under every compiler.
class Converter {
 public:
  explicit Converter(const Safetensors& weights) : weights_(weights), onnx_("detr-r50") {}

  std::string convert() {
    const Value picture = onnx_.input("pixel_values", {1, 3, input_rows, input_columns});
    const Value positions = onnx_.constant({1, cells, width}, cell_positions());
    const Value memory = encoder(to_sequence(backbone(picture)), positions);
    const Value objects = decoder(memory, positions);
    linear("class_labels_classifier", objects, width, classes);
    onnx_.output_latest("logits", {1, queries, classes});
    box_head(objects);
    onnx_.output_latest("pred_boxes", {1, queries, 4});
    return onnx_.serialize();
  }

 private:
  Value add(const Value& a, const Value& b) { return onnx_.node("Add", {a, b}); }
  Value relu(const Value& x) { return onnx_.node("Relu", {x}); }

  Value reshape(const Value& x, const Integers& shape) {
    return onnx_.node("Reshape", {x, onnx_.constant(shape)});
  }

  Value transpose(const Value& x, const Integers& permutation) {
    return onnx_.node("Transpose", {x}, {{"perm", permutation}});
  }

  Value stored(const std::string& name, const Integers& shape) {
    return onnx_.constant(shape, weights_.floats(name, shape));
  }

  static std::vector<OnnxBuilder::Attribute> window(int size, int stride) {
    return {{"kernel_shape", Integers(2, size)},
            {"strides", Integers(2, stride)},
            {"pads", Integers(4, size / 2)}};
  }

  // A convolution with the batch normalisation after it folded in.
  Value conv(const std::string& name, const std::string& norm, const Value& x, ConvShape shape) {
    const std::string root = "model.backbone.conv_encoder.model.";
    const Integers dimensions{shape.filters, shape.channels, shape.size, shape.size};
    const auto statistic = [&](const char* which) {
      return weights_.floats(root + norm + which, {shape.filters});
    };
    std::vector<float> filters = weights_.floats(root + name + ".weight", dimensions);
    std::vector<float> bias = statistic(".bias");
    const std::vector<float> gain = statistic(".weight");
    const std::vector<float> mean = statistic(".running_mean");
    const std::vector<float> variance = statistic(".running_var");
    const std::size_t filter_size = filters.size() / bias.size();
    for (std::size_t filter = 0; filter < bias.size(); ++filter) {
      const float scale = gain[filter] / std::sqrt(variance[filter] + epsilon);
      for (float& weight : std::span(filters).subspan(filter * filter_size, filter_size)) {
        weight *= scale;
      }
      bias[filter] -= mean[filter] * scale;
    }
    return onnx_.node(
        "Conv", {x, onnx_.constant(dimensions, filters), onnx_.constant({shape.filters}, bias)},
        window(shape.size, shape.stride));
  }

  Value bottleneck(const std::string& name, const Value& x, ConvShape block) {
    const int narrow = block.filters / 4;
    Value shortcut = x;
    if (block.channels != block.filters) {
      shortcut = conv(name + ".downsample.0", name + ".downsample.1", x, block);
    }
    Value y = relu(conv(name + ".conv1", name + ".bn1", x, {block.channels, narrow}));
    y = relu(conv(name + ".conv2", name + ".bn2", y, {narrow, narrow, 3, block.stride}));
    y = conv(name + ".conv3", name + ".bn3", y, {narrow, block.filters});
    return relu(add(y, shortcut));
  }

  Value backbone(const Value& picture) {
    constexpr std::array blocks{3, 4, 6, 3};
    int channels = 64;
    Value x = relu(conv("conv1", "bn1", picture, {3, channels, 7, 2}));
    x = onnx_.node("MaxPool", {x}, window(3, 2));
    for (std::size_t stage = 0; stage < blocks.size(); ++stage) {
      const int filters = 256 << stage;
      for (int block = 0; block < blocks[stage]; ++block) {
        const int stride = stage > 0 && block == 0 ? 2 : 1;
        x = bottleneck(fmt::format("layer{}.{}", stage + 1, block), x,
                       {channels, filters, 1, stride});
        channels = filters;
      }
    }
    return x;
  }

  Value to_sequence(const Value& features) {
    const Value projected = onnx_.node(
        "Conv",
        {features, stored("model.input_projection.weight", {width, backbone_channels, 1, 1}),
         stored("model.input_projection.bias", {width})},
        window(1, 1));
    return transpose(reshape(projected, {1, width, cells}), {0, 2, 1});
  }

  Value linear(const std::string& name, const Value& x, int inputs, int outputs, float scale = 1) {
    const std::vector<float> rows = weights_.floats(name + ".weight", {outputs, inputs});
    std::vector<float> bias = weights_.floats(name + ".bias", {outputs});
    std::vector<float> columns(rows.size());
    for (int output = 0; output < outputs; ++output) {
      for (int input = 0; input < inputs; ++input) {
        columns[input * outputs + output] = rows[output * inputs + input] * scale;
      }
      bias[output] *= scale;
    }
    const Value product = onnx_.node("MatMul", {x, onnx_.constant({inputs, outputs}, columns)});
    return add(product, onnx_.constant({outputs}, bias));
  }

  Value normalize(const std::string& name, const Value& x) {
    return onnx_.node("LayerNormalization",
                      {x, stored(name + ".weight", {width}), stored(name + ".bias", {width})},
                      {{"epsilon", epsilon}});
  }

  Value to_heads(const std::string& name, const Value& x, const Integers& order, float scale = 1) {
    return transpose(reshape(linear(name, x, width, width, scale), {1, -1, heads, head_width}),
                     order);
  }

  struct AttentionInputs {
    Value query;
    Value key;
    Value value;
  };

  // Adds the attention's result to x, and normalises the sum.
  Value attend(const std::string& name, const Value& x, const AttentionInputs& inputs) {
    const float scale = 1 / std::sqrt(static_cast<float>(head_width));
    const Value query = to_heads(name + ".q_proj", inputs.query, {0, 2, 1, 3}, scale);
    const Value key = to_heads(name + ".k_proj", inputs.key, {0, 2, 3, 1});
    const Value value = to_heads(name + ".v_proj", inputs.value, {0, 2, 1, 3});
    const Value shares = onnx_.node("Softmax", {onnx_.node("MatMul", {query, key})});
    const Value mixed = onnx_.node("MatMul", {shares, value});
    const Value joined = reshape(transpose(mixed, {0, 2, 1, 3}), {1, -1, width});
    return normalize(name + "_layer_norm",
                     add(linear(name + ".out_proj", joined, width, width), x));
  }

  Value attend_to_self(const std::string& layer, const Value& x, const Value& positions) {
    const Value placed = add(x, positions);
    return attend(layer + ".self_attn", x, {.query = placed, .key = placed, .value = x});
  }

  Value feed_forward(const std::string& layer, const Value& x) {
    const Value hidden = relu(linear(layer + ".fc1", x, width, hidden_width));
    return normalize(layer + ".final_layer_norm",
                     add(linear(layer + ".fc2", hidden, hidden_width, width), x));
  }

  Value encoder(Value x, const Value& positions) {
    for (int index = 0; index < layers; ++index) {
      const std::string layer = fmt::format("model.encoder.layers.{}", index);
      x = feed_forward(layer, attend_to_self(layer, x, positions));
    }
    return x;
  }

  Value decoder(const Value& memory, const Value& positions) {
    const Integers shape{1, queries, width};
    const Value query_positions = onnx_.constant(
        shape, weights_.floats("model.query_position_embeddings.weight", {queries, width}));
    const Value keys = add(memory, positions);
    Value x = onnx_.constant(shape, std::vector<float>(std::size_t{queries} * width));
    for (int index = 0; index < layers; ++index) {
      const std::string layer = fmt::format("model.decoder.layers.{}", index);
      x = attend_to_self(layer, x, query_positions);
      const AttentionInputs inputs{.query = add(x, query_positions), .key = keys, .value = memory};
      x = attend(fmt::format("{}.encoder_attn", layer), x, inputs);
      x = feed_forward(layer, x);
    }
    return normalize("model.decoder.layernorm", x);
  }

  Value box_head(const Value& objects) {
    Value x = relu(linear("bbox_predictor.layers.0", objects, width, width));
    x = relu(linear("bbox_predictor.layers.1", x, width, width));
    return onnx_.node("Sigmoid", {linear("bbox_predictor.layers.2", x, width, 4)});
  }

  const Safetensors& weights_;
  OnnxBuilder onnx_;
};

}  // namespace

std::string convert_detr(const Safetensors& weights) {
  return Converter(weights).convert();
}

}  // namespace saccade::model
