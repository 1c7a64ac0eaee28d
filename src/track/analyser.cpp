#include "track/analyser.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/labels.h"
#include "base/text.h"
#include "track/geometry.h"
#include "track/rules/ground.h"
#include "track/rules/rules.h"
#include "track/tracker.h"

namespace saccade::track {
namespace {

// Seconds in which a new track shows where it is heading.
constexpr double settling_time = 0.3;

// The foot of a box that a side or the bottom of the picture cuts is not the object's.
bool shows_foot(const Box& fractions, const Box& region) {
  return !is_cut(fractions, 0, region) &&
         !is_cut({.top = 1, .bottom = fractions.bottom}, 1, region);
}

// Makes the rules those that are wanted, and returns the ones that are not.
template <typename RuleType, typename Options>
std::vector<RuleType> exchange_rules(std::vector<RuleType>& rules,
                                     const std::vector<Options>& wanted, const ActiveHours& hours,
                                     std::span<const Subject> subjects) {
  std::vector<RuleType> left_over = std::exchange(rules, {});
  for (const Options& options : wanted) {
    const auto same = std::ranges::find(left_over, options, &RuleType::options);
    if (same != left_over.end()) {
      rules.emplace_back(std::move(*same)).set_hours(hours);
      left_over.erase(same);
      continue;
    }
    RuleType& rule = rules.emplace_back(options, hours);
    for (int slot = 0; slot < std::ssize(subjects); ++slot) {
      rule.start(slot, subjects[slot]);
    }
  }
  return left_over;
}

class SourceAnalyser final : public Analyser {
 public:
  SourceAnalyser(const TrackerOptions& options, const RuleOptions& rules)
      : enabled_(options.enabled),
        weak_confidence_(options.weak_confidence),
        labels_(options.similar_classes),
        tracker_(options.keep_lost) {
    SourceAnalyser::set_rules(rules);
  }

  std::vector<Event> update(const Observation& observation,
                            std::vector<result::Object>& objects) override {
    sort_out(observation, objects);
    if (!enabled_) {
      shows_untracked_ = !objects.empty();
      return {};
    }
    time_ = observation.keeps_hours ? observation.time : std::nullopt;
    watching_since_ = watching_since_.value_or(observation.pts);
    tracker_.update({observation.pts, observation.width, observation.height, observation.confidence,
                     reported_, weak_, ignored_, observation.saved, observation.region});
    const std::span<const int> slots = tracker_.slots();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      if (slots[index] != Tracker::no_slot) {
        const Track& track = tracker_.track(slots[index]);
        objects[index].track = track.id;
        objects[index].stationary = track.id != 0 && track.body.is_stationary();
      }
    }
    if (ground_) {
      measure_speeds(observation, objects);
    }
    std::vector<Event> events;
    if (zones_.empty() && lines_.empty()) {
      subjects_.clear();
    } else {
      pts_ = observation.pts;
      stamp_ = observation.time ? *observation.time : std::chrono::system_clock::now();
      apply_rules(observation, objects, moment_for(events));
    }
    return events;
  }

  bool is_quiet() const override {
    return !shows_untracked_ && std::ranges::all_of(tracker_.live(), [&](int slot) {
      const Track& track = tracker_.track(slot);
      return track.body.is_stationary() && !track.is_lost();
    });
  }

  bool would_stay_quiet(const Observation& observation,
                        std::vector<result::Object> objects) const override {
    SourceAnalyser trial = *this;
    return trial.update(observation, objects).empty() && trial.serials().ended.empty() &&
           trial.is_quiet();
  }

  std::vector<Event> interrupt() override {
    tracker_.interrupt();
    return stop_watching(ExitReason::outage);
  }

  std::vector<Event> end_tracks() override {
    tracker_.end_all();
    return stop_watching(ExitReason::ended);
  }

  RetiredRules set_rules(const RuleOptions& rules) override {
    RetiredRules retired;
    ignore_ = rules.ignore;
    if (!ground_ || ground_->options() != rules.ground) {
      ground_ = rules.ground ? std::optional(GroundPlane(*rules.ground)) : std::nullopt;
      speedometers_.clear();
    }
    for (Zone& zone : exchange_rules(zones_, rules.zones, rules.active, subjects_)) {
      zone.end_all(subjects_, ExitReason::changed, moment_for(retired.exits));
      retired.counts.push_back(zone.counts());
    }
    for (const Line& line : exchange_rules(lines_, rules.lines, rules.active, subjects_)) {
      retired.counts.push_back(line.counts());
    }
    return retired;
  }

  const Serials& serials() const override { return tracker_.serials(); }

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
  void sort_out(const Observation& observation, std::vector<result::Object>& objects) {
    reported_.clear();
    weak_.clear();
    ignored_.clear();
    std::erase_if(objects, [&](const result::Object& each) { return !admit(each, observation); });
    for (std::size_t index = 0; index < reported_.size(); ++index) {
      const std::vector<float>& vector = objects[index].appearance;
      if (!vector.empty() && is_unit_vector(vector)) {
        reported_[index].appearance = vector;
      }
    }
  }

  // Lists it for the tracker, and says whether it is to be reported.
  bool admit(const result::Object& detection, const Observation& observation) {
    const bool strong = detection.score >= (observation.class_thresholds.empty()
                                                ? observation.confidence
                                                : observation.class_thresholds[detection.class_id]);
    if (!strong && observation.saved != nullptr) {
      weak_.push_back({.saved_id = detection.track});
      return false;
    }
    if (!strong && !(enabled_ && detection.score >= weak_confidence_)) {
      return false;
    }
    const bool ignored = is_ignored(detection.box, observation);
    if (enabled_ && (strong || !ignored)) {
      const int label = labels_.number_of(observation.labels, detection.class_id);
      std::vector<Sighting>& tracked = strong ? reported_ : weak_;
      (ignored ? ignored_ : tracked)
          .push_back({detection.box, detection.score, label, labels_.group(label),
                      labels_.role(label), observation.saved != nullptr ? detection.track : 0});
    }
    return strong && !ignored;
  }

  bool is_ignored(const Box& box, const Observation& observation) const {
    return std::ranges::any_of(ignore_, [&](const std::vector<Point>& polygon) {
      return contains(polygon, foot_of(box, observation.width, observation.height));
    });
  }

  void measure_speeds(const Observation& observation, std::vector<result::Object>& objects) {
    for (const Tracker::Ending& ending : tracker_.ended()) {
      speedometer_of(ending.slot).reset();
    }
    const std::span<const int> slots = tracker_.slots();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      if (slots[index] == Tracker::no_slot) {
        continue;
      }
      result::Object& object = objects[index];
      const Box& whole = tracker_.track(slots[index]).body.whole();
      const std::optional<Position> position =
          shows_foot(in_fractions(object.box, observation.width, observation.height),
                     observation.region)
              ? ground_->locate(foot_of(whole, observation.width, observation.height))
              : std::nullopt;
      if (!position) {
        continue;
      }
      const auto speed = speedometer_of(slots[index]).measure(*position, observation.pts);
      if (object.track != 0) {
        object.speed = object.stationary ? 0.0F : speed;
      }
    }
  }

  Speedometer& speedometer_of(int slot) {
    speedometers_.resize(std::max<std::size_t>(speedometers_.size(), slot + 1));
    return speedometers_[slot];
  }

  Moment moment_for(std::vector<Event>& events) const {
    return {time_, labels_, events, pts_, stamp_};
  }

  template <typename Action>
  void for_each_rule(Action action) {
    std::ranges::for_each(zones_, action);
    std::ranges::for_each(lines_, action);
  }

  // Only reported boxes move an object: a weak box's bottom edge is seldom the object's.
  void apply_rules(const Observation& observation, std::span<const result::Object> objects,
                   const Moment& moment) {
    end_subjects(ExitReason::lost, moment);
    for (std::size_t index = 0; index < objects.size(); ++index) {
      if (const int slot = tracker_.slots()[index]; slot != Tracker::no_slot) {
        update_subject(slot, observation);
        subjects_[slot].speed = objects[index].speed;
      }
    }
    for (const int slot : tracker_.live()) {
      if (is_subject(slot)) {
        const Track& track = tracker_.track(slot);
        Subject& subject = subjects_[slot];
        subject.lost = track.is_lost();
        subject.pts = track.seen;
        subject.time = track.matched ? moment.stamp : subject.time;
      }
    }
    for_each_rule([&](auto& rule) { rule.open(subjects_, moment); });
    for (const int slot : tracker_.slots()) {
      if (slot != Tracker::no_slot) {
        for_each_rule([&](auto& rule) { rule.move(slot, subjects_[slot], moment); });
      }
    }
    for (Zone& zone : zones_) {
      for (const int slot : tracker_.weak_slots()) {
        if (is_subject(slot)) {
          zone.stay(slot, subjects_[slot], moment);
        }
      }
      zone.close(subjects_, moment);
    }
  }

  bool is_subject(int slot) const {
    return slot != Tracker::no_slot && slot < std::ssize(subjects_) && subjects_[slot].alive;
  }

  void update_subject(int slot, const Observation& observation) {
    const int width = observation.width;
    const int height = observation.height;
    const Track& track = tracker_.track(slot);
    const bool is_new = !is_subject(slot);
    subjects_.resize(std::max<std::size_t>(subjects_.size(), slot + 1));
    Subject& subject = subjects_[slot];
    const std::optional<Box> first = is_new ? std::nullopt : subject.first;
    subject = {.alive = true,
               .id = track.id,
               .label = track.label,
               .box = track.box,
               .foot = foot_of(track.box, width, height),
               .whole_foot = foot_of(track.body.whole(), width, height),
               .whole = in_fractions(track.body.whole(), width, height),
               .first = first,
               .stationary = track.body.is_stationary(),
               .pts = track.seen,
               .region = observation.region};
    if (is_new) {
      for_each_rule([&](auto& rule) { rule.start(slot, subject); });
      // What was in view from the start did not come in.
      if (track.born == track.seen && track.born - *watching_since_ > settling_time) {
        subject.first = subject.whole;
      }
    } else if (first && track.seen - track.born >= settling_time) {
      subject.first.reset();
      if (const auto way_in =
              find_way_out(in_fractions(track.box, width, height), *first, track.seen - track.born,
                           tracker_.interval(), observation.region)) {
        std::ranges::for_each(lines_, [&](Line& line) { line.arrive(slot, *way_in); });
      }
    }
  }

  void end_subjects(ExitReason otherwise, const Moment& moment) {
    for (const auto& [slot, lost, way_out] : tracker_.ended()) {
      if (!is_subject(slot)) {
        continue;
      }
      const ExitReason reason = lost ? ExitReason::lost : otherwise;
      for (Zone& zone : zones_) {
        zone.end(slot, subjects_[slot], way_out ? ExitReason::left : reason, moment);
      }
      for (Line& line : lines_) {
        line.end(slot, subjects_[slot], way_out, moment);
      }
      subjects_[slot].alive = false;
    }
  }

  std::vector<Event> stop_watching(ExitReason reason) {
    std::vector<Event> events;
    watching_since_.reset();
    speedometers_.clear();
    const Moment moment = moment_for(events);
    end_subjects(reason, moment);
    std::ranges::for_each(zones_, [&](Zone& zone) { zone.interrupt(subjects_, reason, moment); });
    return events;
  }

  bool enabled_;
  bool shows_untracked_ = false;
  float weak_confidence_;
  std::vector<std::vector<Point>> ignore_;
  LabelTable labels_;
  Tracker tracker_;
  std::vector<Zone> zones_;
  std::vector<Line> lines_;
  std::vector<Subject> subjects_;         // By the tracker's slots.
  std::optional<double> watching_since_;  // The pts of the first frame since any outage.
  std::optional<WallTime> time_;          // For active hours.
  double pts_ = 0;                        // These two are of the last frame that rules saw.
  WallTime stamp_;
  std::optional<GroundPlane> ground_;
  std::vector<Speedometer> speedometers_;  // By the tracker's slots.
  std::vector<Sighting> reported_;
  std::vector<Sighting> weak_;
  std::vector<Sighting> ignored_;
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
    if (find_classes(labels, wanted).empty()) {
      throw UsageError(fmt::format("{}: the model reports no class named {}", name,
                                   describe_unknown_label(labels, wanted)));
    }
  }
}

}  // namespace

std::unique_ptr<Analyser> make_analyser(const TrackerOptions& tracker, const RuleOptions& rules) {
  return std::make_unique<SourceAnalyser>(tracker, rules);
}

void check_rules(const RuleOptions& rules, const TrackerOptions& tracker,
                 std::span<const std::string> labels) {
  if (rules.ground && !tracker.enabled) {
    throw UsageError("ground needs tracks for speeds, but tracker.enabled is false; turn it on");
  }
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
