#include "tasks/pose/pose.h"

#include <array>
#include <utility>

#include "base/encoding/json.h"
#include "tasks/decimals.h"
#include "tasks/pose/decoding.h"
#include "tasks/pose/recognition.h"

namespace saccade::tasks {
namespace {

// A point that scores less is hidden, or outside the picture.
constexpr float least_drawn_score = 0.5F;

// COCO's people: the nose, then the left and the right eye, ear, shoulder, elbow, wrist, hip, knee
// and ankle.
constexpr std::size_t coco_points = 17;
constexpr auto coco_limbs = std::to_array<std::pair<int, int>>({{0, 1},
                                                                {0, 2},
                                                                {1, 3},
                                                                {2, 4},
                                                                {3, 5},
                                                                {4, 6},
                                                                {5, 6},
                                                                {5, 7},
                                                                {7, 9},
                                                                {6, 8},
                                                                {8, 10},
                                                                {5, 11},
                                                                {6, 12},
                                                                {11, 12},
                                                                {11, 13},
                                                                {13, 15},
                                                                {12, 14},
                                                                {14, 16}});

void write_keypoints(std::string& out, const result::Extras& extras, const result::Extra& extra) {
  const std::span<const float> values = extras[extra];
  out += R"(,"keypoints":[)";
  for (std::size_t at = 0; at < values.size(); at += keypoint_values) {
    append_separator(out);
    append_number(out += '[', values[at], pixel_decimals);
    append_number(out += ',', values[at + 1], pixel_decimals);
    append_number(out += ',', values[at + 2], score_decimals);
    out += ']';
  }
  out += ']';
}

void draw_keypoints(Canvas& canvas, const result::Extras& extras, const result::Extra& extra,
                    Colour colour) {
  const std::span<const float> values = extras[extra];
  const auto position = [&](std::size_t point) {
    return Position{values[point * keypoint_values], values[point * keypoint_values + 1]};
  };
  const auto is_seen = [&](std::size_t point) {
    return values[point * keypoint_values + 2] >= least_drawn_score;
  };
  const std::size_t points = values.size() / keypoint_values;
  for (const auto& [from, to] : coco_limbs) {
    if (points == coco_points && is_seen(from) && is_seen(to)) {
      canvas.outline(std::array{position(from), position(to)}, colour);
    }
  }
  for (std::size_t point = 0; point < points; ++point) {
    if (is_seen(point)) {
      canvas.dot(position(point), colour);
    }
  }
}

}  // namespace

constinit const Task pose{.name = "pose",
                          .kind = result::ExtraKind::keypoints,
                          .claims = is_pose_model,
                          .split = split_off_keypoints,
                          .write = write_keypoints,
                          .draw = draw_keypoints};

}  // namespace saccade::tasks
