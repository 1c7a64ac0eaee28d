#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "base/operations.h"
#include "base/placement.h"
#include "saccade/detection.h"

// From a network's output to detections, for the CPU and for kernels alike.
namespace saccade {

enum class BoxEncoding {
  // Rows of centre, size, objectness and a probability for each class. Overlaps are suppressed.
  pixels,  // Centre and size are pixels of the input.
  grid,    // A row for each cell of each grid. The centre is in cells, and the size a logarithm.
  // Rows of logits that end with "nothing", and apart from them rows of centre and size as
  // fractions of the input. Each row is another object.
  queries,
};

constexpr int finest_grid_stride = 8;

struct OutputFormat {
  BoxEncoding encoding = BoxEncoding::pixels;
  int rows = 0;
  int classes = 0;  // The network's own, without "nothing".
  int input_width = 0;
  int input_height = 0;
  float confidence = 0;  // The lowest score that is kept.
  float iou = 0;         // Above this, the better of two boxes of one class suppresses the other.
  int max_detections = 0;
};

// Dense outputs of the network. Unless the encoding is `queries`, both are the same tensor.
struct RawOutput {
  const float* scores = nullptr;
  const float* boxes = nullptr;
};

SACCADE_HOST_DEVICE inline std::ptrdiff_t score_pitch(const OutputFormat& format) {
  return format.classes + (format.encoding == BoxEncoding::queries ? 1 : 5);
}

SACCADE_HOST_DEVICE inline std::ptrdiff_t box_pitch(const OutputFormat& format) {
  return format.encoding == BoxEncoding::queries ? 4 : score_pitch(format);
}

SACCADE_HOST_DEVICE inline RawOutput sample_of(const RawOutput& batch, const OutputFormat& format,
                                               int sample) {
  return {batch.scores + score_pitch(format) * format.rows * sample,
          batch.boxes + box_pitch(format) * format.rows * sample};
}

// A product that is never fused into the sum that follows, so that a kernel rounds as the CPU does.
SACCADE_HOST_DEVICE inline float rounded_product(float left, float right) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(left, right);
#else
  return left * right;
#endif
}

SACCADE_HOST_DEVICE inline int grid_cells(int length, int stride) {
  return (length + stride - 1) / stride;
}

SACCADE_HOST_DEVICE inline Box box_around(float x, float y, float width, float height) {
  const float half_width = rounded_product(width, 0.5F);
  const float half_height = rounded_product(height, 0.5F);
  return {x - half_width, y - half_height, x + half_width, y + half_height};
}

// The grids follow one another, each with twice the stride of the last.
SACCADE_HOST_DEVICE inline Box decode_cell(const OutputFormat& format, const float* values,
                                           int cell) {
  int stride = finest_grid_stride;
  int columns = grid_cells(format.input_width, stride);
  while (cell >= columns * grid_cells(format.input_height, stride)) {
    cell -= columns * grid_cells(format.input_height, stride);
    stride *= 2;
    columns = grid_cells(format.input_width, stride);
  }
  const int column = cell % columns;
  const int row = cell / columns;
  const auto scale = static_cast<float>(stride);
  return box_around((values[0] + static_cast<float>(column)) * scale,
                    (values[1] + static_cast<float>(row)) * scale, expf(values[2]) * scale,
                    expf(values[3]) * scale);
}

// In pixels of the input.
SACCADE_HOST_DEVICE inline Box decode_box(const OutputFormat& format, const RawOutput& output,
                                          int row) {
  const float* values = output.boxes + box_pitch(format) * row;
  if (format.encoding == BoxEncoding::grid) {
    return decode_cell(format, values, row);
  }
  if (format.encoding == BoxEncoding::pixels) {
    return box_around(values[0], values[1], values[2], values[3]);
  }
  const auto width = static_cast<float>(format.input_width);
  const auto height = static_cast<float>(format.input_height);
  return box_around(rounded_product(values[0], width), rounded_product(values[1], height),
                    values[2] * width, values[3] * height);
}

struct Verdict {
  float score = 0;
  int class_id = -1;  // Negative for a row that holds no detection.
};

// The first of the largest values. A NaN never wins.
SACCADE_HOST_DEVICE inline Verdict best_of(const float* values, int count) {
  Verdict best{-FLT_MAX, -1};
  for (int index = 0; index < count; ++index) {
    const float value = values[index];
    if (value > best.score) {
      best = {value, index};
    }
  }
  return best;
}

// The row's likeliest class, as the network numbers them.
SACCADE_HOST_DEVICE inline Verdict classify(const OutputFormat& format, const float* values) {
  if (format.encoding == BoxEncoding::queries) {
    const Verdict best = best_of(values, format.classes);
    float sum = 0;
    for (int index = 0; index <= format.classes; ++index) {
      sum += expf(values[index] - best.score);
    }
    return {1.0F / sum, best.class_id};
  }
  // A score is at most its objectness, so most rows need not be read any further.
  const float objectness = values[4];
  if (!(objectness >= format.confidence)) {
    return {};
  }
  const Verdict best = best_of(values + 5, format.classes);
  return {objectness * best.score, best.class_id};
}

SACCADE_HOST_DEVICE inline float area(const Box& box) {
  return rounded_product(box.right - box.left, box.bottom - box.top);
}

// Whether the box is finite and shows some of the picture.
SACCADE_HOST_DEVICE inline bool is_visible(const Box& box, const Placement& placement) {
  const Box shown = to_display(box, placement);
  return area(box) <= FLT_MAX && shown.right > shown.left && shown.bottom > shown.top;
}

// `class_ids` has what to report for each of the network's classes, or -1 to drop it.
SACCADE_HOST_DEVICE inline Verdict judge_row(const OutputFormat& format, const int* class_ids,
                                             const RawOutput& output, const Placement& placement,
                                             int row) {
  const Verdict best = classify(format, output.scores + score_pitch(format) * row);
  const bool confident = best.score >= format.confidence && best.score <= FLT_MAX;
  if (best.class_id < 0 || !confident || !is_visible(decode_box(format, output, row), placement)) {
    return {};
  }
  // Scores are sorted by their bits, and -0 would come first.
  return {fabsf(best.score), class_ids[best.class_id]};
}

SACCADE_HOST_DEVICE inline bool suppresses(const OutputFormat& format, const Detection& better,
                                           const Detection& worse) {
  if (better.class_id != worse.class_id || format.encoding == BoxEncoding::queries) {
    return false;
  }
  const Box shared{fmaxf(better.box.left, worse.box.left), fmaxf(better.box.top, worse.box.top),
                   fminf(better.box.right, worse.box.right),
                   fminf(better.box.bottom, worse.box.bottom)};
  if (shared.right <= shared.left || shared.bottom <= shared.top) {
    return false;
  }
  const float both = area(shared);
  return both > format.iou * (area(better.box) + area(worse.box) - both);
}

// One sample's detections in display pixels, on the CPU: best first, and equal scores by row.
std::vector<Detection> find_detections(const OutputFormat& format, std::span<const int> class_ids,
                                       const RawOutput& output, const Placement& placement);

}  // namespace saccade
