#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "replay/masks.h"
#include "saccade/detection.h"

// Labelled pictures, against which `saccade evaluate` scores a model.
namespace saccade::replay {

// The box around points that have an x and a y in their first two columns.
template <typename Points>
Box hull_of(const Points& values, std::size_t columns) {
  Box box{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (std::size_t index = 0; index < values.size(); index += columns) {
    const auto x = static_cast<float>(values[index]);
    const auto y = static_cast<float>(values[index + 1]);
    box = {std::min(box.left, x), std::min(box.top, y), std::max(box.right, x),
           std::max(box.bottom, y)};
  }
  return box;
}

struct LabelledObject {
  int class_id = 0;  // A place in the data set's classes.
  Box box;
  double area = 0;        // Decides whether it is small, medium or large.
  bool is_crowd = false;  // It need not be found, and what is found in it does not count.
  // Its mask is one of these two.
  std::vector<Polygon> polygons;
  Mask mask;
  std::vector<double> keypoints;  // An x, a y, and above 0 where it is labelled, for each point.
};

struct LabelledPicture {
  std::string name;  // As the data set has it.
  std::string path;
  // Ultralytics' labels state no size. They are in fractions of it, and have no mask's area yet.
  int width = 0;
  int height = 0;
  std::vector<LabelledObject> objects;
};

struct Dataset {
  std::vector<std::string> classes;
  std::vector<LabelledPicture> pictures;  // Of two equal scores, the earlier picture's is better.
  std::size_t keypoint_count = 0;
  std::vector<double> keypoint_sigmas;  // Empty unless the data set states them.
};

// These throw UsageError, which names the place. COCO's pictures have no `path` yet.
Dataset read_coco(const std::string& path);
Dataset read_ultralytics(const std::string& path);

// In `folder`, or without one, in the usual places around the file of labels.
void find_coco_pictures(Dataset& dataset, const std::string& path, const std::string& folder);

}  // namespace saccade::replay
