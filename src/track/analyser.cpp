#include "track/analyser.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "track/geometry.h"
#include "track/rules.h"
#include "track/tracker.h"

namespace saccade::track {
namespace {

class SourceAnalyser final : public Analyser {
 public:
  SourceAnalyser(const TrackerOptions& options, const RuleOptions& rules)
      : enabled_(options.enabled),
        weak_confidence_(options.weak_confidence),
        ignore_(rules.ignore),
        labels_(options.similar_classes),
        tracker_(options.keep_lost) {
    for (const ZoneOptions& zone : rules.zones) {
      zones_.emplace_back(zone, rules.active);
    }
    for (const LineOptions& line : rules.lines) {
      lines_.emplace_back(line, rules.active);
    }
  }

  Analysis update(const Observation& observation) override {
    Analysis analysis;
    sort_out(observation, analysis.detections);
    analysis.tracks.resize(analysis.detections.size());
    if (!enabled_) {
      return analysis;
    }
    pts_ = observation.pts;
    time_ = observation.time;
    tracker_.update(
        {pts_, observation.width, observation.height, observation.confidence, reported_, weak_});
    const std::span<const int> slots = tracker_.slots();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      analysis.tracks[index] =
          slots[index] == Tracker::no_slot ? 0 : tracker_.track(slots[index]).id;
    }
    if (!zones_.empty() || !lines_.empty()) {
      apply_rules(observation, {pts_, time_, labels_, analysis.events});
    }
    return analysis;
  }

  std::vector<Event> end_tracks() override {
    std::vector<Event> events;
    tracker_.end_all();
    end_subjects({pts_, time_, labels_, events});
    return events;
  }

  std::span<const std::int64_t> ended() const override { return tracker_.ended_ids(); }

  std::vector<RuleCounts> counts() const override {
    std::vector<RuleCounts> all;
    all.reserve(zones_.size() + lines_.size());
    for (const Zone& zone : zones_) {
      all.push_back(zone.counts());
    }
    for (const Line& line : lines_) {
      all.push_back(line.counts());
    }
    return all;
  }

 private:
  void sort_out(const Observation& observation, std::vector<Detection>& to_report) {
    reported_.clear();
    weak_.clear();
    to_report.reserve(observation.detections.size());
    for (const Detection& detection : observation.detections) {
      const bool strong = detection.score >= (observation.least_scores.empty()
                                                  ? observation.confidence
                                                  : observation.least_scores[detection.class_id]);
      const bool useful = strong || (enabled_ && detection.score >= weak_confidence_);
      if (!useful || is_ignored(detection.box, observation)) {
        continue;
      }
      if (strong) {
        to_report.push_back(detection);
      }
      if (enabled_) {
        const int label = labels_.number_of(observation.labels, detection.class_id);
        (strong ? reported_ : weak_)
            .push_back({detection.box, detection.score, label, labels_.group(label)});
      }
    }
  }

  bool is_ignored(const Box& box, const Observation& observation) const {
    return std::ranges::any_of(ignore_, [&](const std::vector<Point>& polygon) {
      return contains(polygon, foot_of(box, observation.width, observation.height));
    });
  }

  template <typename Action>
  void for_each_rule(Action action) {
    std::ranges::for_each(zones_, action);
    std::ranges::for_each(lines_, action);
  }

  // Rules see only reported boxes: a weak box's bottom edge is seldom the object's.
  void apply_rules(const Observation& observation, const Moment& moment) {
    end_subjects(moment);
    for_each_rule([&](auto& rule) { rule.open(subjects_, moment); });
    for (const int slot : tracker_.slots()) {
      if (slot == Tracker::no_slot) {
        continue;
      }
      if (slot >= std::ssize(subjects_)) {
        subjects_.resize(slot + 1);
      }
      const Track& track = tracker_.track(slot);
      Subject& subject = subjects_[slot];
      const bool is_new = !subject.alive;
      subject = {true,
                 track.id,
                 track.label,
                 track.box,
                 foot_of(track.box, observation.width, observation.height),
                 moment.pts};
      for_each_rule([&](auto& rule) {
        if (is_new) {
          rule.start(slot, subject);
        }
        rule.move(slot, subject, moment);
      });
    }
  }

  void end_subjects(const Moment& moment) {
    for (const int slot : tracker_.ended()) {
      if (slot < std::ssize(subjects_)) {
        for_each_rule([&](auto& rule) { rule.end(slot, subjects_[slot], moment); });
        subjects_[slot].alive = false;
      }
    }
  }

  bool enabled_;
  float weak_confidence_;
  std::vector<std::vector<Point>> ignore_;
  LabelTable labels_;
  Tracker tracker_;
  std::vector<Zone> zones_;
  std::vector<Line> lines_;
  std::vector<Subject> subjects_;  // By the tracker's slots.
  double pts_ = 0;
  std::optional<WallTime> time_;
  std::vector<Sighting> reported_;
  std::vector<Sighting> weak_;
};

template <typename Options>
void check_rule(std::string_view kind, const Options& rule, const TrackerOptions& tracker,
                std::span<const std::string> labels) {
  const std::string name = fmt::format("{} {}", kind, printable(rule.name));
  if (!tracker.enabled) {
    throw UsageError(
        fmt::format("{} needs tracks, but tracker.enabled is false; turn it on", name));
  }
  for (const std::string& wanted : rule.classes) {
    const std::string folded = lower_case(wanted);
    if (std::ranges::none_of(labels, [&](const auto& own) { return lower_case(own) == folded; })) {
      constexpr std::size_t longest = 80;
      const std::string shown = wanted.substr(0, longest);
      throw UsageError(fmt::format("{}: the model reports no class named {}; did you mean {}?",
                                   name, printable(shown), printable(nearest(shown, labels))));
    }
  }
}

}  // namespace

std::unique_ptr<Analyser> make_analyser(const TrackerOptions& tracker, const RuleOptions& rules) {
  return std::make_unique<SourceAnalyser>(tracker, rules);
}

void check_rules(const RuleOptions& rules, const TrackerOptions& tracker,
                 std::span<const std::string> labels) {
  for (const ZoneOptions& zone : rules.zones) {
    check_rule("zone", zone, tracker, labels);
  }
  for (const LineOptions& line : rules.lines) {
    check_rule("line", line, tracker, labels);
    if (std::ranges::count(rules.zones, line.name, &ZoneOptions::name) > 0) {
      throw UsageError(
          fmt::format("line {}: a zone of this source has the same name", printable(line.name)));
    }
  }
}

}  // namespace saccade::track
