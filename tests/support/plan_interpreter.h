#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/plan/plan.h"
#include "graph/routine.h"

namespace saccade {

// The plainest reading of a plan in any layout, in FP32. Storages lie where the plan puts them and
// start as NaN, so an overlap or a read of something unwritten spoils the result.
class PlanInterpreter {
 public:
  explicit PlanInterpreter(graph::Plan plan)
      : plan_(std::move(plan)), arena_(plan_.arena_bytes / 2, NAN) {}

  std::vector<std::vector<float>> run(const std::vector<graph::Tensor>& inputs) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      write(plan_.inputs[index], inputs[index].reals);
    }
    for (const graph::Step& step : plan_.steps) {
      std::visit([&](const auto& work) { execute(work); }, step.work);
    }
    std::vector<std::vector<float>> outputs(plan_.outputs.size());
    std::transform(plan_.outputs.begin(), plan_.outputs.end(), outputs.begin(),
                   [&](const graph::View& output) { return read(output); });
    return outputs;
  }

 private:
  using Numbers = std::vector<float>;

  // The arena has a cell for every two bytes.
  float& cell(const graph::View& view, std::int64_t offset) {
    const graph::Storage& storage = plan_.storages[view.storage];
    return arena_.at((storage.arena_offset + offset * element_size(storage.element)) / 2);
  }

  Numbers read(const graph::View& view) {
    const graph::TensorPtr& constant = plan_.storages[view.storage].constant;
    Numbers numbers;
    for (const std::int64_t offset : graph::offsets(view)) {
      numbers.push_back(constant ? constant->reals.at(offset) : cell(view, offset));
    }
    return numbers;
  }

  void write(const graph::View& view, const Numbers& numbers) {
    auto next = numbers.begin();
    for (const std::int64_t offset : graph::offsets(view)) {
      cell(view, offset) = *next++;
    }
  }

  template <typename Work>
  void execute(const Work& work) {
    write(work.output, compute(work));
  }

  void execute(const graph::SpliceStep& step) {
    const auto last = static_cast<int>(step.output.shape.size() - 1);
    std::int64_t start = 0;
    for (const graph::ChainStep& part : step.parts) {
      write(graph::narrowed(step.output, last, start, part.output.shape[last]), compute(part));
      start += part.output.shape[last];
    }
  }

  void execute(const graph::MaxPoolStep& step) {
    const std::int64_t channels = step.input.shape[1];
    graph::MaxPoolStep level = step;
    for (int index = 0; index < step.levels; ++index) {
      level.output = graph::narrowed(step.output, 1, index * channels, channels);
      write(level.output, compute(level));
      level.input = level.output;
    }
  }

  // Calls visit(tap, index into one input plane) under the window of one output pixel.
  template <typename Visit>
  static void slide(const Window& window, const graph::Shape& input, const graph::Shape& output,
                    std::int64_t pixel, Visit visit) {
    for (int tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
      const std::int64_t y = pixel / output[3] * window.stride[0] - window.pad_before[0] +
                             tap / window.size[1] * window.dilation[0];
      const std::int64_t x = pixel % output[3] * window.stride[1] - window.pad_before[1] +
                             tap % window.size[1] * window.dilation[1];
      if (y >= 0 && y < input[2] && x >= 0 && x < input[3]) {
        visit(tap, y * input[3] + x);
      }
    }
  }

  Numbers compute(const graph::ConvStep& step) {
    return convolve(step.conv, read(step.input), step.input.shape, step.output.shape,
                    step.residual ? read(*step.residual) : Numbers());
  }

  Numbers compute(const graph::SeparableStep& step) {
    graph::Shape between = step.output.shape;
    between[1] = step.input.shape[1];
    return convolve(step.pointwise,
                    convolve(step.depthwise, read(step.input), step.input.shape, between, {}),
                    between, step.output.shape, {});
  }

  Numbers compute(const graph::ExcitationStep& step) {
    const graph::Shape& shape = step.input.shape;
    const std::int64_t pixels = shape[2] * shape[3];
    Numbers numbers = read(step.input);
    Numbers means(shape[0] * shape[1]);
    for (std::int64_t index = 0; index < std::ssize(numbers); ++index) {
      means[index / pixels] += numbers[index] / static_cast<float>(pixels);
    }
    const graph::Shape wide{shape[0], shape[1], 1, 1};
    const graph::Shape narrow{shape[0], step.squeeze.weights->shape[0], 1, 1};
    const Numbers gates =
        convolve(step.expand, convolve(step.squeeze, means, wide, narrow, {}), narrow, wide, {});
    for (std::int64_t index = 0; index < std::ssize(numbers); ++index) {
      float gate = gates[index / pixels];
      for (const Link& link : step.gate) {
        gate = apply(link.function, gate, link.scalar);
      }
      numbers[index] *= gate;
    }
    return numbers;
  }

  // `output` starts as the residual, if there is one.
  static Numbers convolve(const graph::Conv& conv, const Numbers& input, const graph::Shape& from,
                          const graph::Shape& to, Numbers output) {
    const graph::Shape& sizes = conv.weights->shape;
    output.resize(graph::element_count(to));
    // A kernel would multiply padding by zero, which does not get rid of a NaN.
    const bool finite =
        std::all_of(input.begin(), input.end(), [](float x) { return std::isfinite(x); });
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      const std::int64_t plane = index / (to[2] * to[3]);
      const std::int64_t filter = plane % to[1];
      float sum = finite ? 0 : NAN;
      if (filter < sizes[0]) {
        sum += conv.bias->reals[filter];
        const std::int64_t first =
            plane / to[1] * from[1] + filter / (sizes[0] / conv.groups) * sizes[1];
        const float* weights = &conv.weights->reals[filter * sizes[1] * sizes[2] * sizes[3]];
        const float* planes = &input[first * from[2] * from[3]];
        const std::int64_t channels = sizes[1];
        const std::int64_t taps = sizes[2] * sizes[3];
        const std::int64_t pixels = from[2] * from[3];
        slide(conv.window, from, to, index % (to[2] * to[3]), [&](int tap, std::int64_t at) {
          for (std::int64_t channel = 0; channel < channels; ++channel) {
            sum += planes[channel * pixels + at] * weights[channel * taps + tap];
          }
        });
      }
      output[index] = apply(conv.epilogue, sum, output[index]);
    }
    return output;
  }

  Numbers compute(const graph::MaxPoolStep& step) {
    const graph::Shape& from = step.input.shape;
    const graph::Shape& to = step.output.shape;
    const Numbers input = read(step.input);
    Numbers output(graph::element_count(to), -INFINITY);
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      slide(step.window, from, to, index % (to[2] * to[3]), [&](int /*tap*/, std::int64_t at) {
        output[index] =
            std::max(input[index / (to[2] * to[3]) * from[2] * from[3] + at], output[index]);
      });
    }
    return output;
  }

  Numbers compute(const graph::MatMulStep& step) {
    return multiply(read(step.left), read(step.right), step.output.shape[1], step.left.shape[2],
                    step.output.shape[2]);
  }

  Numbers compute(const graph::AttentionStep& step) {
    const std::int64_t queries = step.queries.shape[2];
    const std::int64_t keys = step.keys.shape[2];
    Numbers scores = multiply(read(step.queries), read(graph::transposed(step.keys, {0, 1, 3, 2})),
                              queries, step.keys.shape[3], keys);
    for (std::size_t index = 0; index < scores.size(); ++index) {
      scores[index] = scores[index] * step.scale +
                      (step.bias ? step.bias->reals[index % step.bias->reals.size()] : 0);
    }
    return multiply(softmax(scores, keys), read(step.values), queries, keys, step.values.shape[3]);
  }

  static Numbers multiply(const Numbers& left, const Numbers& right, std::int64_t rows,
                          std::int64_t depth, std::int64_t columns) {
    Numbers output(left.size() / depth * columns);
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      const std::int64_t matrix = index / columns / rows;
      for (std::int64_t k = 0; k < depth; ++k) {
        output[index] += left[index / columns * depth + k] *
                         right[(matrix * depth + k) * columns + index % columns];
      }
    }
    return output;
  }

  Numbers compute(const graph::SoftmaxStep& step) {
    return softmax(read(step.input), step.input.shape[1]);
  }

  static Numbers softmax(Numbers numbers, std::int64_t length) {
    for (auto row = numbers.begin(); row != numbers.end(); row += length) {
      const float largest = *std::max_element(row, row + length);
      float sum = 0;
      std::for_each(row, row + length, [&](float& x) { sum += x = std::exp(x - largest); });
      std::for_each(row, row + length, [&](float& x) { x /= sum; });
    }
    return numbers;
  }

  Numbers compute(const graph::LayerNormStep& step) {
    Numbers numbers = read(step.input);
    const std::int64_t length = step.input.shape[1];
    for (auto row = numbers.begin(); row != numbers.end(); row += length) {
      double mean = 0;
      double variance = 0;
      std::for_each(row, row + length, [&](double x) { mean += x / length; });
      std::for_each(row, row + length,
                    [&](double x) { variance += std::pow(x - mean, 2) / length; });
      for (std::int64_t column = 0; column < length; ++column) {
        const double normal = (row[column] - mean) / std::sqrt(variance + step.norm.epsilon);
        row[column] = normal * step.norm.scale->reals[column] + step.norm.bias->reals[column];
      }
    }
    return numbers;
  }

  Numbers compute(const graph::ChainStep& step) {
    Numbers numbers = step.inputs.empty() ? Numbers(graph::element_count(step.output.shape))
                                          : read(step.inputs[0]);
    for (const Link& link : step.links) {
      const Numbers operand =
          link.input < 0 ? Numbers(numbers.size(), link.scalar) : read(step.inputs[link.input]);
      std::transform(numbers.begin(), numbers.end(), operand.begin(), numbers.begin(),
                     [&](float x, float y) { return apply(link.function, x, y); });
    }
    return numbers;
  }

  // The host's own code, on copies of the storages: this checks a routine's views, not its sums.
  Numbers compute(graph::RoutineStep step) {
    std::vector<Numbers> copies(step.inputs.size() + 1);
    std::vector<float*> storages;
    for (graph::View& view : step.inputs) {
      Numbers& copy = copies[storages.size()];
      copy = read(graph::dense_view(view.storage, {plan_.storages[view.storage].elements}));
      view.storage = static_cast<int>(storages.size());
      storages.push_back(copy.data());
    }
    step.output = graph::dense_view(static_cast<int>(storages.size()), step.output.shape);
    copies.back().resize(graph::element_count(step.output.shape), NAN);
    storages.push_back(copies.back().data());
    graph::run_routine(step, storages, 0, graph::count_positions(step));
    return copies.back();
  }

  graph::Plan plan_;
  Numbers arena_;
};

// |found - expected| / |expected|, or infinity when that is not a number.
inline double relative_error(const std::vector<float>& found, const std::vector<float>& expected) {
  double difference = 0;
  double size = 1e-12;
  for (std::size_t index = 0; index < std::min(found.size(), expected.size()); ++index) {
    difference += std::pow(found[index] - expected[index], 2);
    size += std::pow(expected[index], 2);
  }
  const bool comparable = found.size() == expected.size() && !std::isnan(difference);
  return comparable ? std::sqrt(difference / size) : INFINITY;
}

}  // namespace saccade
