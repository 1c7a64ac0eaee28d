#include "pipeline/inference/still_watch.h"

#include <cmath>
#include <tuple>
#include <utility>

namespace saccade::pipeline {
namespace {

// Containers round their times, and a second must not begin a frame late for that.
constexpr double time_slack = 1e-3;

auto format_of(const Picture& picture) {
  return std::tie(picture.width, picture.height, picture.display_width, picture.display_height,
                  picture.chroma_shift_x, picture.chroma_shift_y, picture.bit_depth, picture.matrix,
                  picture.full_range, picture.orientation);
}

}  // namespace

bool StillWatch::are_same(const Period& one, const Period& other) {
  return one.second == other.second && one.stream == other.stream &&
         format_of(one.form) == format_of(other.form) && one.model == other.model &&
         one.class_thresholds == other.class_thresholds;
}

engine::Comparison StillWatch::next(const Frame& frame,
                                    const std::shared_ptr<engine::Engine>& engine,
                                    const Assignment& assignment) {
  // By owner, since locking could leave this thread with the engine to destroy.
  if (!comparison_.reference || engine_.owner_before(engine) || engine.owner_before(engine_)) {
    engine_ = engine;
    comparison_.reference = std::make_shared<engine::Reference>();
  }
  Period period{std::floor(frame.pts + time_slack), frame.position.stream, frame.picture,
                assignment.model, assignment.class_thresholds};
  if (!are_same(period, period_)) {
    period_ = std::move(period);
    ++comparison_.period;
  }
  return comparison_;
}

}  // namespace saccade::pipeline
