#include "pipeline/stages/track_answers.h"

#include <algorithm>
#include <cmath>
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

// A box within `from`, at the same place within `to`.
Box carried(const Box& box, const Box& from, const Box& to) {
  if (from == to || from.right <= from.left || from.bottom <= from.top) {
    return box;
  }
  const auto x = [&](float edge) {
    return std::lerp(to.left, to.right, (edge - from.left) / (from.right - from.left));
  };
  const auto y = [&](float edge) {
    return std::lerp(to.top, to.bottom, (edge - from.top) / (from.bottom - from.top));
  };
  return {x(box.left), y(box.top), x(box.right), y(box.bottom)};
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

bool TrackAnswers::wants(const result::FrameResult& result, std::size_t object) {
  const result::Object& found = result.objects[object];
  // Before the tracker, a frame still has its weak boxes. A still one shows nothing new.
  if (classifier_->serves_tracker() &&
      (result.still || (result.model && found.score < result.model->least_score(found.class_id)))) {
    return false;
  }
  return takes(result, object) && is_large_enough(*classifier_, found.box);
}

// The lowest goes first. Nothing while the track's answer is fresh.
std::optional<double> TrackAnswers::urgency(std::int64_t track, double pts) const {
  if (track == 0) {
    return forever;
  }
  const auto found = tracks_.find(track);
  const double asked_at =
      found == tracks_.end() ? -forever : found->second.asked_at.value_or(-forever);
  const bool is_stale = pts - asked_at + time_slack >= classifier_->options.refresh;
  return is_stale ? std::optional(asked_at) : std::nullopt;
}

std::vector<std::size_t> TrackAnswers::find_due(const result::FrameResult& result,
                                                const track::Serials& serials) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t index = 0; index < result.objects.size(); ++index) {
    if (wants(result, index)) {
      if (const std::optional<double> rank = urgency(serials.of_object(index), result.frame.pts)) {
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

void TrackAnswers::note_answer(std::int64_t track, double pts, const Box& box,
                               const std::optional<Finding>& finding) {
  const auto found = tracks_.find(track);
  if (found == tracks_.end()) {
    return;
  }
  Known& known = found->second;
  const bool is_latest = pts >= known.answered_at.value_or(-forever);
  if (is_latest) {
    known.answered_at = pts;
    known.box = box;
  }
  if (classifier_->task == model::CropTask::text) {
    if (finding && is_reported(*classifier_, finding->attribute)) {
      result::Attribute& answer = known.answer.emplace(finding->attribute);
      const Votes::Reading& best = known.votes.add(answer.label, answer.score, finding->certainty);
      answer.label = best.text;
      answer.score = static_cast<float>(best.score);
    }
  } else if (is_latest && classifier_->task != model::CropTask::embed) {
    known.answer = finding ? std::optional(finding->attribute) : std::nullopt;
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

std::optional<result::Attribute> TrackAnswers::attribute_of(std::int64_t track,
                                                            const Box& box) const {
  const auto found = tracks_.find(track);
  if (found == tracks_.end()) {
    return std::nullopt;
  }
  std::optional<result::Attribute> answer = found->second.answer;
  if (!answer || !is_reported(*classifier_, *answer)) {
    return std::nullopt;
  }
  if (answer->kind == result::AttributeKind::box) {
    answer->box = carried(answer->box, found->second.box, box);
  }
  return answer;
}

}  // namespace saccade::pipeline
