#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "track/analyser.h"

namespace saccade::track {

constexpr int person = 0;
constexpr int car = 1;
constexpr int truck = 2;
constexpr int bicycle = 3;
constexpr int dog = 4;

// A box of 100 by 200 pixels whose foot is at this point.
inline Detection at(float x, float y, float score = 0.9F, int class_id = person) {
  return {{x - 50, y - 200, x + 50, y}, score, class_id};
}

// A frame's reported objects, as lists that are easy to compare.
struct Analysis {
  std::vector<Detection> detections;
  std::vector<std::int64_t> tracks;
  std::vector<bool> stationary;  // Empty when none is.
  std::vector<Event> events;
  std::vector<std::optional<float>> speeds;
};

// Shows frames to an analyser, and keeps its events.
struct Scene {
  explicit Scene(const RuleOptions& rules = {}, const TrackerOptions& tracker = {})
      : analyser(make_analyser(tracker, rules)) {}

  Analysis show(std::vector<Detection> detections) {
    std::ranges::stable_sort(detections, std::greater{}, &Detection::score);
    std::vector<result::Object> objects;
    objects.reserve(detections.size());
    for (const Detection& detection : detections) {
      objects.push_back({detection});
    }
    return show_objects(std::move(objects));
  }

  Analysis show_objects(std::vector<result::Object> objects) {
    std::optional<WallTime> time;
    if (start) {
      time = *start + std::chrono::round<WallTime::duration>(std::chrono::duration<double>(pts));
    }
    Analysis analysis{.events = analyser->update({.pts = pts,
                                                  .time = time,
                                                  .width = width,
                                                  .height = height,
                                                  .labels = labels,
                                                  .confidence = confidence,
                                                  .region = region},
                                                 objects)};
    const bool any_stationary = std::ranges::any_of(objects, &result::Object::stationary);
    for (const result::Object& object : objects) {
      analysis.detections.push_back(object);
      analysis.tracks.push_back(object.track);
      analysis.speeds.push_back(object.speed);
      if (any_stationary) {
        analysis.stationary.push_back(object.stationary);
      }
    }
    events.insert(events.end(), analysis.events.begin(), analysis.events.end());
    pts += interval;
    return analysis;
  }

  std::int64_t id_of(const Detection& only) { return show({only}).tracks.at(0); }

  void hold(const std::vector<Detection>& detections, double seconds) {
    for (const double end = pts + seconds - interval / 2; pts < end;) {
      show(detections);
    }
  }

  // One object, from point to point at 10 pixels a frame or a little less.
  void walk(const std::vector<Point>& path, int class_id = person) {
    for (std::size_t leg = 1; leg < path.size(); ++leg) {
      const Point from = path[leg - 1];
      const Point to = path[leg];
      const int steps =
          static_cast<int>(std::max(std::abs(to.x - from.x), std::abs(to.y - from.y)) / 10);
      for (int step = leg == 1 ? 0 : 1; step <= steps; ++step) {
        show({at(static_cast<float>(from.x + (to.x - from.x) * step / steps),
                 static_cast<float>(from.y + (to.y - from.y) * step / steps), 0.9F, class_id)});
      }
    }
  }

  void end() { std::ranges::copy(analyser->end_tracks(), std::back_inserter(events)); }

  void interrupt(double seconds) {
    std::ranges::copy(analyser->interrupt(), std::back_inserter(events));
    pts += seconds;
  }

  // Such as "enter in exit". Muted events are in brackets.
  std::string story() const {
    std::string words;
    for (const Event& event : events) {
      words += words.empty() ? "" : " ";
      const std::string word(event.kind == EventKind::cross ? to_string(event.direction)
                                                            : to_string(event.kind));
      words += event.muted ? "(" + word + ")" : word;
    }
    return words;
  }

  std::unique_ptr<Analyser> analyser;
  std::vector<std::string> labels{"person", "car", "truck", "bicycle", "dog"};
  float confidence = 0.25F;
  Box region{0, 0, 1, 1};
  int width = 1000;
  int height = 1000;
  double pts = 0;
  double interval = 0.04;
  std::optional<WallTime> start;  // Makes it a camera.
  std::vector<Event> events;
};

}  // namespace saccade::track
