#include "pipeline/stages/track_answers.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/labels.h"

namespace saccade::pipeline {
namespace {

constexpr double forever = std::numeric_limits<double>::infinity();

// Containers round their times, and a refresh must not slip by a frame for that.
constexpr double time_slack = 1e-3;

std::vector<bool> classes_taken(const std::vector<std::string>& wanted,
                                const std::vector<std::string>& labels) {
  std::vector<bool> taken(labels.size());
  for (const std::string& name : wanted) {
    for (const std::size_t index : find_classes(labels, name)) {
      taken[index] = true;
    }
  }
  return taken;
}

float shorter_side(const Box& box) {
  return std::min(box.right - box.left, box.bottom - box.top);
}

}  // namespace

void TrackAnswers::use(std::shared_ptr<const Classifier> classifier) {
  classifier_ = std::move(classifier);
  detector_.reset();
  taken_.clear();
}

bool TrackAnswers::takes(const result::FrameResult& result, std::size_t object) {
  const std::vector<std::string>& wanted = classifier_->options.classes;
  if (wanted.empty()) {
    return true;
  }
  if (result.model && result.model != detector_) {
    detector_ = result.model;
    taken_ = classes_taken(wanted, detector_->labels);
  }
  const auto class_id = static_cast<std::size_t>(result.objects[object].class_id);
  return class_id < taken_.size() && taken_[class_id];
}

// The lowest goes first. Nothing while the track's answer is fresh.
std::optional<double> TrackAnswers::urgency(std::int64_t track, double pts) const {
  if (track == 0) {
    return forever;
  }
  const auto found = tracks_.find(track);
  const double asked_at =
      found == tracks_.end() ? -forever : found->second.asked_at.value_or(-forever);
  return pts - asked_at + time_slack >= classifier_->options.refresh ? std::optional(asked_at)
                                                                     : std::nullopt;
}

std::vector<std::size_t> TrackAnswers::find_due(const result::FrameResult& result) {
  const auto min_side = static_cast<float>(classifier_->options.min_side);
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t index = 0; index < result.objects.size(); ++index) {
    if (takes(result, index) && shorter_side(result.objects[index].box) >= min_side) {
      if (const std::optional<double> rank =
              urgency(result.objects[index].track, result.frame.pts)) {
        ranked.emplace_back(*rank, index);
      }
    }
  }
  std::ranges::sort(ranked);
  std::vector<std::size_t> due(ranked.size());
  std::ranges::transform(ranked, due.begin(), &std::pair<double, std::size_t>::second);
  return due;
}

void TrackAnswers::note_asked(std::int64_t track, double pts) {
  if (track != 0) {
    tracks_[track].asked_at = pts;
  }
}

void TrackAnswers::note_answer(std::int64_t track, double pts,
                               const std::optional<result::Classification>& best) {
  const auto found = tracks_.find(track);
  if (found != tracks_.end() && pts >= found->second.answered_at.value_or(-forever)) {
    found->second.answered_at = pts;
    found->second.best = best;
  }
}

void TrackAnswers::note_unanswered(std::int64_t track, double pts) {
  const auto found = tracks_.find(track);
  if (found != tracks_.end() && found->second.asked_at == pts) {
    found->second.asked_at = found->second.answered_at;
  }
}

void TrackAnswers::forget(std::span<const std::int64_t> tracks) {
  for (const std::int64_t track : tracks) {
    tracks_.erase(track);
  }
}

std::optional<result::Attribute> TrackAnswers::describe(
    const std::optional<result::Classification>& best) const {
  if (!best || best->score < classifier_->options.confidence) {
    return std::nullopt;
  }
  return result::Attribute{classifier_->options.name, classifier_->model->labels.at(best->class_id),
                           best->class_id, best->score};
}

std::optional<result::Attribute> TrackAnswers::attribute_of(std::int64_t track) const {
  const auto found = tracks_.find(track);
  return found == tracks_.end() ? std::nullopt : describe(found->second.best);
}

}  // namespace saccade::pipeline
