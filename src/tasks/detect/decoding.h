#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "compute/operations.h"
#include "compute/placement.h"
#include "result/object.h"
#include "result/request.h"
#include "tasks/extra_format.h"
#include "tasks/oriented/decoding.h"
#include "tasks/rows.h"

// From a network's output to detections, for the CPU and for kernels alike.
namespace saccade::tasks {

enum class BoxEncoding {
  // Rows of centre, size, objectness and a probability for each class. Overlaps are suppressed.
  pixels,  // Centre and size are pixels of the input.
  grid,    // A row for each cell of each grid. The centre is in cells, and the size a logarithm.
  // Rows of centre, size and a probability for each class.
  anchors,    // In pixels. Overlaps are suppressed.
  fractions,  // In fractions of the input. Each row is another object.
  // Rows of logits, and apart from them rows of centre and size as fractions of the input.
  queries,          // The logits end with "nothing", and share a softmax. A row is one object.
  sigmoid_queries,  // Each class of each row stands on its own, so a row can give several objects.
  // Rows of a box, a score and a class, which the network has already chosen.
  chosen_corners,    // Left, top, right and bottom in pixels.
  chosen_fractions,  // Centre and size as fractions of the input.
};

constexpr int finest_grid_stride = 8;

struct OutputFormat {
  BoxEncoding encoding = BoxEncoding::pixels;
  int rows = 0;
  int classes = 0;  // The network's own, without "nothing".
  int input_width = 0;
  int input_height = 0;
  float confidence = 0;  // The lowest score that is kept, unless each class has its own.
  float iou = 0;         // Above this, the better of two boxes of one class suppresses the other.
  int max_detections = 0;
  bool transposed = false;  // The rows lie along the last axis.
  ExtraFormat extra;
  // In place of a probability for each class, a row has the best one and then its class.
  bool has_best_class = false;
};

// Dense outputs of the network. The first two are the same tensor unless the encoding has queries.
struct RawOutput {
  const float* scores = nullptr;
  const float* boxes = nullptr;
  const float* extras = nullptr;
  const float* prototypes = nullptr;  // Height x width x channels.
};

// Where a detector's outputs are, and how they are read.
struct BoxHead {
  OutputFormat format;
  // For each of the network's classes, an index into its labels, or -1 if it is never reported.
  std::vector<int> class_ids;
  ClassThresholds
      class_thresholds;  // For requests that bring none. When empty, the format's confidence.
  // Places among the graph's outputs.
  int score_output = 0;
  int box_output = 0;
  int extra_output = 0;
  int prototype_output = 0;

  RawOutput pick(std::span<const float* const> outputs) const {
    return {outputs[score_output], outputs[box_output], outputs[extra_output],
            outputs[prototype_output]};
  }
};

SACCADE_HOST_DEVICE inline bool has_queries(BoxEncoding encoding) {
  return encoding == BoxEncoding::queries || encoding == BoxEncoding::sigmoid_queries;
}

SACCADE_HOST_DEVICE inline bool has_objectness(BoxEncoding encoding) {
  return encoding == BoxEncoding::pixels || encoding == BoxEncoding::grid;
}

SACCADE_HOST_DEVICE inline bool is_chosen(BoxEncoding encoding) {
  return encoding == BoxEncoding::chosen_corners || encoding == BoxEncoding::chosen_fractions;
}

SACCADE_HOST_DEVICE inline bool needs_suppression(BoxEncoding encoding) {
  return has_objectness(encoding) || encoding == BoxEncoding::anchors;
}

// How many of a row's values come before its classes'.
SACCADE_HOST_DEVICE inline int first_class_column(BoxEncoding encoding) {
  if (has_queries(encoding)) {
    return 0;
  }
  return has_objectness(encoding) ? 5 : 4;
}

SACCADE_HOST_DEVICE inline std::ptrdiff_t score_pitch(const OutputFormat& format) {
  if (is_chosen(format.encoding)) {
    return 6;
  }
  return first_class_column(format.encoding) + (format.has_best_class ? 2 : format.classes) +
         (format.encoding == BoxEncoding::queries ? 1 : 0);
}

SACCADE_HOST_DEVICE inline std::ptrdiff_t box_pitch(const OutputFormat& format) {
  return has_queries(format.encoding) ? 4 : score_pitch(format);
}

SACCADE_HOST_DEVICE inline RawOutput sample_of(const RawOutput& batch, const OutputFormat& format,
                                               int sample) {
  const ExtraFormat& extra = format.extra;
  const int prototypes = extra.has_prototypes ? extra.columns : 0;
  return {
      batch.scores + score_pitch(format) * format.rows * sample,
      batch.boxes + box_pitch(format) * format.rows * sample,
      batch.extras + std::ptrdiff_t{extra.columns} * format.rows * sample,
      batch.prototypes + std::ptrdiff_t{prototypes} * extra.map_width * extra.map_height * sample};
}

// A candidate is what can become one detection: a row, or one class of a row.
SACCADE_HOST_DEVICE inline int candidates_in_row(const OutputFormat& format) {
  return format.encoding == BoxEncoding::sigmoid_queries ? format.classes : 1;
}

SACCADE_HOST_DEVICE inline int candidate_count(const OutputFormat& format) {
  return format.rows * candidates_in_row(format);
}

SACCADE_HOST_DEVICE inline RowValues row_of(const OutputFormat& format, const float* table,
                                            std::ptrdiff_t pitch, int candidate) {
  const int row = candidate / candidates_in_row(format);
  return format.transposed ? RowValues{table + row, format.rows} : RowValues{table + pitch * row};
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
SACCADE_HOST_DEVICE inline Box decode_cell(const OutputFormat& format, const RowValues& values,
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

// In pixels of the input, and before any turn.
SACCADE_HOST_DEVICE inline Box decode_upright(const OutputFormat& format, const RawOutput& output,
                                              int candidate) {
  const auto width = static_cast<float>(format.input_width);
  const auto height = static_cast<float>(format.input_height);
  const RowValues values = row_of(format, output.boxes, box_pitch(format), candidate);
  if (format.encoding == BoxEncoding::grid) {
    return decode_cell(format, values, candidate);
  }
  if (format.encoding == BoxEncoding::pixels || format.encoding == BoxEncoding::anchors) {
    return box_around(values[0], values[1], values[2], values[3]);
  }
  if (format.encoding == BoxEncoding::chosen_corners) {
    return {values[0], values[1], values[2], values[3]};
  }
  return box_around(rounded_product(values[0], width), rounded_product(values[1], height),
                    values[2] * width, values[3] * height);
}

SACCADE_HOST_DEVICE inline bool is_oriented(const OutputFormat& format) {
  return format.extra.kind == result::ExtraKind::corners;
}

SACCADE_HOST_DEVICE inline RowValues extra_row(const OutputFormat& format, const RawOutput& output,
                                               int candidate) {
  return row_of(format, output.extras, format.extra.columns, candidate);
}

SACCADE_HOST_DEVICE inline OrientedBox decode_oriented(const OutputFormat& format,
                                                       const RawOutput& output, int candidate) {
  return {decode_upright(format, output, candidate), extra_row(format, output, candidate)[0]};
}

// In pixels of the input.
SACCADE_HOST_DEVICE inline Box decode_box(const OutputFormat& format, const RawOutput& output,
                                          int candidate) {
  return is_oriented(format) ? decode_oriented(format, output, candidate).hull()
                             : decode_upright(format, output, candidate);
}

SACCADE_HOST_DEVICE inline Verdict best_class(const OutputFormat& format, const RowValues& values) {
  const RowValues classes = values.from(first_class_column(format.encoding));
  return format.has_best_class ? Verdict{classes[0], static_cast<int>(classes[1])}
                               : best_of(classes, format.classes);
}

// The candidate's class, as the network numbers them. One that scores below `lowest` may get none.
SACCADE_HOST_DEVICE inline Verdict classify(const OutputFormat& format, const RawOutput& output,
                                            int candidate, float lowest) {
  const RowValues values = row_of(format, output.scores, score_pitch(format), candidate);
  if (has_objectness(format.encoding)) {
    // A score is at most its objectness, so most rows need not be read any further.
    const float objectness = values[4];
    if (!(objectness >= lowest)) {
      return {};
    }
    const Verdict best = best_class(format, values);
    return {objectness * best.score, best.class_id};
  }
  if (is_chosen(format.encoding)) {
    const float number = rintf(values[5]);
    const bool known = number >= 0 && number < static_cast<float>(format.classes);
    return {values[4], known ? static_cast<int>(number) : -1};
  }
  if (format.encoding == BoxEncoding::queries) {
    return best_by_softmax(values, format.classes, format.classes + 1);
  }
  if (format.encoding == BoxEncoding::sigmoid_queries) {
    const int index = candidate % format.classes;
    return {probability_of(values[index]), index};
  }
  return best_class(format, values);
}

SACCADE_HOST_DEVICE inline float area(const Box& box) {
  return rounded_product(box.right - box.left, box.bottom - box.top);
}

// Whether the box is finite and shows some of the picture.
SACCADE_HOST_DEVICE inline bool is_visible(const Box& box, const Placement& placement) {
  const Box shown = to_display(box, placement);
  return area(box) <= FLT_MAX && shown.right > shown.left && shown.bottom > shown.top;
}

// A frame's thresholds are the lowest of them all, then one for each of the network's classes.
SACCADE_HOST_DEVICE inline std::ptrdiff_t threshold_count(const OutputFormat& format) {
  return 1 + format.classes;
}

// `class_ids` has what to report for each of the network's classes, or -1 to drop it.
// `class_thresholds` has one for each class that is reported, or is empty for the format's
// confidence.
std::vector<float> make_thresholds(const OutputFormat& format, std::span<const int> class_ids,
                                   std::span<const float> class_thresholds);

SACCADE_HOST_DEVICE inline Verdict judge(const OutputFormat& format, const int* class_ids,
                                         const float* thresholds, const RawOutput& output,
                                         const Placement& placement, int candidate) {
  const Verdict best = classify(format, output, candidate, thresholds[0]);
  const bool confident =
      best.class_id >= 0 && best.score >= thresholds[1 + best.class_id] && best.score <= FLT_MAX;
  if (!confident || !is_visible(decode_box(format, output, candidate), placement)) {
    return {};
  }
  // Scores are sorted by their bits, and -0 would come first.
  return {fabsf(best.score), class_ids[best.class_id]};
}

SACCADE_HOST_DEVICE inline Box intersection(const Box& one, const Box& other) {
  return {fmaxf(one.left, other.left), fmaxf(one.top, other.top), fminf(one.right, other.right),
          fminf(one.bottom, other.bottom)};
}

// Whether their intersection over their union is more than that.
SACCADE_HOST_DEVICE inline bool overlap_exceeds(const Box& one, const Box& other, float iou) {
  const Box shared = intersection(one, other);
  if (shared.right <= shared.left || shared.bottom <= shared.top) {
    return false;
  }
  const float both = area(shared);
  return both > iou * (area(one) + area(other) - both);
}

// For greedy suppression, in which only a box that is kept suppresses.
SACCADE_HOST_DEVICE inline bool suppresses(const OutputFormat& format, const Detection& better,
                                           const Detection& worse) {
  return better.class_id == worse.class_id && needs_suppression(format.encoding) &&
         !is_oriented(format) && overlap_exceeds(better.box, worse.box, format.iou);
}

// Oriented boxes are thinned out before that, as their makers do it: any better candidate of its
// class suppresses one, even a candidate that is itself suppressed.
SACCADE_HOST_DEVICE inline bool needs_thinning(const OutputFormat& format) {
  return is_oriented(format) && needs_suppression(format.encoding);
}

// A candidate that has passed its threshold. Its index finds its row again, for its extra.
struct Candidate : Detection {
  int index = 0;
};

// One sample's objects in display pixels, on the CPU: best first, and equal scores by row.
result::Prediction find_objects(const OutputFormat& format, std::span<const int> class_ids,
                                const RawOutput& output, const Placement& placement,
                                std::span<const float> class_thresholds = {});

}  // namespace saccade::tasks
