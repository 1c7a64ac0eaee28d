// Which outputs of a network hold its detections, for each encoding.

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "base/error.h"
#include "model/families/family.h"

namespace saccade::model {
namespace {

bool is_table(const graph::Shape& shape) {
  return shape.size() == 3 && shape[0] == 1 && shape[1] > 0;
}

std::optional<int> find_output(const Signature& signature,
                               std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(signature.outputs, name, &graph::Port::name);
    if (found != signature.outputs.end()) {
      return static_cast<int>(found - signature.outputs.begin());
    }
  }
  return std::nullopt;
}

int index_of(const graph::Port& table, const Signature& signature) {
  return static_cast<int>(&table - signature.outputs.data());
}

// There are more anchors than values in each, unless the graph, labels or grids say otherwise.
bool has_anchors_last(const graph::Shape& shape, int box_values, const Signature& signature) {
  if (signature.features.joined_axis != 0 && signature.outputs.size() == 1) {
    return signature.features.joined_axis == 1;
  }
  const auto votes = [&](std::int64_t anchors, std::int64_t values) {
    const bool covers = covers_grids(signature, anchors, 1) || covers_grids(signature, anchors, 3);
    return (signature.named_classes == values - box_values ? 4 : 0) + (covers ? 2 : 0) +
           (anchors > values ? 1 : 0);
  };
  return shape[1] > 1 && votes(shape[2], shape[1]) > votes(shape[1], shape[2]);
}

// Rows with a probability for each class.
std::optional<Head> fit_class_table(BoxEncoding encoding, const Signature& signature) {
  const graph::Port* table = find_table(signature);
  if (table == nullptr || signature.features.tail_ranks || signature.features.tail_picks_classes) {
    return std::nullopt;
  }
  const int box_values = first_class_column(encoding);
  const bool transposed =
      encoding != BoxEncoding::fractions && has_anchors_last(table->shape, box_values, signature);
  const auto rows = static_cast<int>(table->shape[transposed ? 2 : 1]);
  const auto classes = static_cast<int>(table->shape[transposed ? 1 : 2]) - box_values;
  if (classes < 1 || (encoding == BoxEncoding::grid && !covers_grids(signature, rows, 1))) {
    return std::nullopt;
  }
  // YOLOX can be exported with its box decoding inside, and nothing else in it takes an
  // exponential.
  if (encoding == BoxEncoding::grid && signature.features.tail_exponentiates) {
    encoding = BoxEncoding::pixels;
  }
  const int index = index_of(*table, signature);
  return Head{index, index, rows, classes, encoding, transposed};
}

std::optional<Head> fit_queries(BoxEncoding encoding, const Signature& signature) {
  const auto outputs = signature.outputs;
  std::optional<int> scores = find_output(signature, {"logits", "pred_logits", "labels"});
  std::optional<int> boxes = find_output(signature, {"pred_boxes", "dets"});
  if ((!scores || !boxes) && outputs.size() == 2 && outputs[0].shape != outputs[1].shape) {
    boxes = is_table(outputs[0].shape) && outputs[0].shape[2] == 4 ? 0 : 1;
    scores = 1 - *boxes;
  }
  if (!scores || !boxes) {
    return std::nullopt;
  }
  const graph::Shape& shape = outputs[*scores].shape;
  const int nothing = encoding == BoxEncoding::queries ? 1 : 0;
  if (!is_table(shape) || shape[2] <= nothing ||
      outputs[*boxes].shape != graph::Shape{1, shape[1], 4} ||
      std::ranges::count(signature.features.probabilities, outputs[*scores].name) > 0) {
    return std::nullopt;
  }
  return Head{*scores, *boxes, static_cast<int>(shape[1]), static_cast<int>(shape[2]) - nothing,
              encoding};
}

std::optional<Head> fit_three_lists(const Signature& signature) {
  const std::optional<int> classes = find_output(signature, {"labels"});
  const std::optional<int> boxes = find_output(signature, {"boxes"});
  const std::optional<int> scores = find_output(signature, {"scores"});
  if (!classes || !boxes || !scores) {
    return std::nullopt;
  }
  const graph::Shape& list = signature.outputs[*scores].shape;
  if (list.size() != 2 || list[0] != 1 || signature.outputs[*classes].shape != list ||
      signature.outputs[*boxes].shape != graph::Shape{1, list[1], 4}) {
    return std::nullopt;
  }
  return Head{*scores,
              *boxes,
              static_cast<int>(list[1]),
              signature.features.ranked_classes,
              BoxEncoding::chosen_corners,
              false,
              classes};
}

// Six values can also be a box and two classes, or a box, an objectness and one class.
std::optional<Head> fit_chosen_table(BoxEncoding encoding, const Signature& signature) {
  const graph::Port* table = find_table(signature);
  if (table == nullptr || table->shape[2] != 6) {
    return std::nullopt;
  }
  const graph::GraphFeatures& features = signature.features;
  if (!features.tail_ranks &&
      (features.joins_boxes_and_classes || covers_grids(signature, table->shape[1], 1) ||
       covers_grids(signature, table->shape[1], 3))) {
    return std::nullopt;
  }
  const bool two_classes = !features.tail_ranks && !features.tail_picks_classes &&
                           signature.named_classes.value_or(2) == 2;
  if (encoding == BoxEncoding::chosen_fractions ? two_classes || features.takes_sizes
                                                : two_classes && features.samples_features) {
    return std::nullopt;
  }
  const int index = index_of(*table, signature);
  return Head{index, index, static_cast<int>(table->shape[1]), features.ranked_classes, encoding};
}

}  // namespace

bool covers_grids(const Signature& signature, std::int64_t rows, int rows_per_cell,
                  int finest_stride) {
  int cells = 0;
  for (int stride = finest_stride; stride <= 64; stride *= 2) {
    cells +=
        tasks::grid_cells(signature.width, stride) * tasks::grid_cells(signature.height, stride);
    if (stride >= 32 && rows == std::int64_t{cells} * rows_per_cell) {
      return true;
    }
  }
  return false;
}

// Older YOLOv5 exports also give each grid's raw values, with five axes.
const graph::Port* find_table(const Signature& signature) {
  const auto is_result = [](const graph::Port& output) { return output.shape.size() != 5; };
  if (std::ranges::count_if(signature.outputs, is_result) != 1) {
    return nullptr;
  }
  const graph::Port& output = *std::ranges::find_if(signature.outputs, is_result);
  return is_table(output.shape) && std::min(output.shape[1], output.shape[2]) > 0 &&
                 output.shape[2] > 4
             ? &output
             : nullptr;
}

std::optional<Head> fit_head(BoxEncoding encoding, const Signature& signature) {
  if (has_queries(encoding)) {
    return fit_queries(encoding, signature);
  }
  if (!is_chosen(encoding)) {
    return fit_class_table(encoding, signature);
  }
  const std::optional<Head> lists =
      encoding == BoxEncoding::chosen_corners ? fit_three_lists(signature) : std::nullopt;
  return lists ? lists : fit_chosen_table(encoding, signature);
}

Head find_head(const Family& family, const Signature& signature) {
  for (const BoxEncoding encoding : family.encodings) {
    const std::optional<Head> head = fit_head(encoding, signature);
    // Only the transformers give three lists.
    if (head && !(head->class_output && !family.is_transformer())) {
      return *head;
    }
  }
  throw UsageError(fmt::format("a {} model gives {}, but this one gives {}{} for {}x{} pixels",
                               family.name, family.outputs, describe_ports(signature.outputs),
                               signature.features.tail_ranks ? ", already ranked," : "",
                               signature.width, signature.height));
}

}  // namespace saccade::model
