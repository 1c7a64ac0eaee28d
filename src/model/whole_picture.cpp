#include "model/whole_picture.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "model/anatomy.h"

namespace saccade::model {
namespace {

int find_row(std::span<const graph::Port> outputs) {
  std::vector<int> rows;
  for (int index = 0; index < std::ssize(outputs); ++index) {
    if (is_one_row(outputs[index].shape)) {
      if (outputs[index].name == "logits") {
        return index;
      }
      rows.push_back(index);
    }
  }
  if (rows.size() != 1) {
    throw UsageError(
        fmt::format("a classifier gives one output of 1 x classes, but this network gives {}",
                    describe_ports(outputs)));
  }
  return rows.front();
}

}  // namespace

void read_as_classifier(Detector& detector, const graph::OnnxFile& file) {
  const std::vector<graph::Port> outputs = output_ports(detector.graph);
  const int row = find_row(outputs);
  const auto classes = static_cast<int>(graph::element_count(outputs[row].shape));
  detector.family = "classifier";
  detector.score_output = row;
  detector.box_output = row;
  detector.output = {.encoding = gives_probabilities(file.model(), outputs[row].name)
                                     ? BoxEncoding::picture_probabilities
                                     : BoxEncoding::picture_logits,
                     .rows = 1,
                     .classes = classes,
                     .input_width = detector.input.width,
                     .input_height = detector.input.height,
                     .max_detections = 1};
  detector.class_ids.resize(classes);
  std::iota(detector.class_ids.begin(), detector.class_ids.end(), 0);
}

}  // namespace saccade::model
