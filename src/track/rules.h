#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "track/event.h"
#include "track/label_table.h"
#include "track/schedule.h"

namespace saccade::track {

// A track, as the rules last saw it.
struct Subject {
  bool alive = false;
  std::int64_t id = 0;  // 0 while unconfirmed, when it makes no events.
  int label = 0;
  Box box;
  Point foot;
  double pts = 0;
};

// One frame, as the rules see it, and where they put its events.
struct Moment {
  double pts = 0;
  std::optional<WallTime> time;
  const LabelTable& labels;
  std::vector<Event>& events;
};

// What zones and lines share. Both keep their state by the tracker's slots.
class Rule {
 public:
  const RuleCounts& counts() const { return counts_; }

 protected:
  template <typename Options>
  Rule(const Options& options, const ActiveHours& source_hours, bool is_line)
      : hysteresis_(options.hysteresis),
        schedule_(options.active, source_hours),
        counts_{.rule = options.name, .is_line = is_line},
        classes_(options.classes),
        evidence_(options.evidence) {}

  bool takes(int label, const LabelTable& labels) const;
  bool has_lasted(double since, double now) const;
  Event& emit(EventKind kind, const Subject& subject, const Moment& moment) const;

  Hysteresis hysteresis_;
  Schedule schedule_;
  RuleCounts counts_;
  bool active_ = true;

 private:
  std::vector<std::string> classes_;
  Evidence evidence_;
  mutable std::vector<bool> taken_;  // By label, for those met so far.
};

class Zone : public Rule {
 public:
  Zone(const ZoneOptions& options, const ActiveHours& source_hours);

  // Once for each frame, before anything else. `subjects` is by slot.
  void open(std::span<const Subject> subjects, const Moment& moment);
  void start(int slot, const Subject& subject);
  void move(int slot, const Subject& subject, const Moment& moment);
  void end(int slot, const Subject& subject, const Moment& moment);

 private:
  struct Visit {
    bool inside = false;
    bool dwelt = false;
    int label = 0;  // As it entered, so that its exit is counted under the same one.
    double entered = 0;
    double agreed = 0;  // When it was last seen on the side that `inside` says.
  };

  void report(EventKind kind, const Visit& visit, Subject subject, const Moment& moment);

  std::vector<Point> points_;
  Point least_;
  Point most_;
  double dwell_;
  std::vector<Visit> visits_;
};

class Line : public Rule {
 public:
  Line(const LineOptions& options, const ActiveHours& source_hours);

  void open(std::span<const Subject> subjects, const Moment& moment);
  void start(int slot, const Subject& subject);
  void move(int slot, const Subject& subject, const Moment& moment);
  void end(int slot, const Subject& subject, const Moment& moment);

 private:
  // Sides are 1 where `in` leads, -1 opposite, and 0 until the object has been off the line.
  struct Passage {
    int side = 0;          // As counted.
    int latest = 0;        // As last seen.
    bool through = false;  // Whether it got there through the segment, rather than around it.
    bool clear = false;    // Whether it was last seen beyond the hysteresis.
    Point foot;
    double agreed = 0;  // When it was last seen on the counted side.
  };

  void change_side(Passage& passage, const Subject& subject, const Moment& moment);

  Point from_;
  Point to_;
  std::vector<Passage> passages_;
};

}  // namespace saccade::track
