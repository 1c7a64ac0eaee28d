#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "track/events.h"
#include "track/label_table.h"
#include "track/rules/crowd.h"
#include "track/schedule.h"
#include "track/way_out.h"

namespace saccade::track {

// A track, as the rules last saw it.
struct Subject {
  bool alive = false;
  std::int64_t id = 0;  // 0 while unconfirmed, when it makes no events.
  int label = 0;
  Box box;
  // The foot of its box, and of the whole object. These differ when it seems to be partly hidden,
  // and it has then changed sides only if both have.
  Point foot;
  Point whole_foot;
  Box whole;                 // In fractions of the picture.
  std::optional<Box> first;  // Likewise, until it is known whether it came in over the edge.
  bool stationary = false;
  bool lost = false;
  double pts = 0;  // These two are of its last box, weak or not.
  WallTime time;
  std::optional<float> speed;
  Box region{0, 0, 1, 1};  // That is analysed.
};

// One frame, as the rules see it, and where they put its events.
struct Moment {
  std::optional<WallTime> time;  // For active hours.
  const LabelTable& labels;
  std::vector<Event>& events;
  double pts = 0;
  WallTime stamp;  // The `time` of its events.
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
        evidence_(options.evidence),
        cooldown_(options.cooldown) {}

  bool takes(int label, const LabelTable& labels) const;
  bool has_lasted(double since, double now) const;
  // Whether an event may be reported. `last` is when its kind last was, and moves on if so.
  bool passes_cooldown(std::optional<double>& last, double pts) const;
  Event& emit(EventKind kind, const Subject& subject, const Moment& moment, bool muted) const;

  Hysteresis hysteresis_;
  Schedule schedule_;
  RuleCounts counts_;
  bool active_ = true;

 private:
  std::vector<std::string> classes_;
  Evidence evidence_;
  double cooldown_;
  mutable std::vector<bool> taken_;  // By label, for those met so far.
};

class Zone : public Rule {
 public:
  Zone(const ZoneOptions& options, const ActiveHours& source_hours);

  const ZoneOptions& options() const { return options_; }
  void set_hours(const ActiveHours& source) { schedule_ = Schedule(options_.active, source); }

  // Once for each frame, before anything moves. `subjects` is by slot.
  void open(std::span<const Subject> subjects, const Moment& moment);
  void start(int slot, const Subject& subject);
  void move(int slot, const Subject& subject, const Moment& moment);
  void stay(int slot, const Subject& subject, const Moment& moment);  // It has a weak box.
  void end(int slot, const Subject& subject, ExitReason reason, const Moment& moment);
  void end_all(std::span<const Subject> subjects, ExitReason reason, const Moment& moment);
  // Once for each frame, after everything has moved.
  void close(std::span<const Subject> subjects, const Moment& moment);
  // Nothing more is seen for now, and the visits that end with that have ended.
  void interrupt(std::span<const Subject> subjects, ExitReason reason, const Moment& moment);

 private:
  struct Visit {
    bool inside = false;
    bool dwelt = false;
    int label = 0;  // As it entered, so that its exit is counted under the same one.
    double entered = 0;
    double agreed = 0;   // When it was last seen on the side that `inside` says.
    bool muted = false;  // Whether its enter was, and so its exit will be.
  };

  bool holds(Point foot) const;
  Event& report(EventKind kind, const Visit& visit, Subject subject, const Moment& moment);
  bool is_occupant(int slot, std::span<const Subject> subjects) const;
  void count_occupants(std::span<const Subject> subjects);
  Subject gather(std::span<const Subject> subjects) const;
  void clear_crowd(ExitReason reason, const Moment& moment);
  Event& report_crowd(EventKind kind, const Moment& moment) const;

  ZoneOptions options_;
  Point least_;
  Point most_;
  std::vector<Visit> visits_;
  std::optional<Crowd> crowd_;
  Subject gathered_;  // The crowd, as it was announced.
  std::optional<double> last_enter_;
  std::optional<double> last_dwell_;
  std::optional<double> last_crowd_;
};

class Line : public Rule {
 public:
  Line(const LineOptions& options, const ActiveHours& source_hours);

  const LineOptions& options() const { return options_; }
  void set_hours(const ActiveHours& source) { schedule_ = Schedule(options_.active, source); }

  void open(std::span<const Subject> subjects, const Moment& moment);
  void start(int slot, const Subject& subject);
  void arrive(int slot, const WayOut& way_in);  // It turns out to have come in over the edge.
  void move(int slot, const Subject& subject, const Moment& moment);
  void end(int slot, const Subject& subject, const std::optional<WayOut>& way_out,
           const Moment& moment);

 private:
  // Sides are 1 where `in` leads, -1 opposite, and 0 until the object has been off the line.
  struct Passage {
    int side = 0;          // As counted.
    int latest = 0;        // As last seen.
    bool through = false;  // Whether it got there through the segment, rather than around it.
    bool clear = false;    // Whether it was last seen beyond the hysteresis.
    Point foot;
    double agreed = 0;          // When it was last seen on the counted side.
    std::optional<Box> origin;  // The whole object as it came to that side, if it was seen there.
    bool changed = false;       // Whether that side is another than its first.
  };

  double distance_to(Point point) const;
  void step(Passage& passage, Point foot) const;
  bool has_travelled(const Passage& passage, const Subject& subject) const;
  void change_side(Passage& passage, const Subject& subject, const Moment& moment);

  LineOptions options_;
  std::vector<Passage> passages_;
  std::optional<double> last_in_;
  std::optional<double> last_out_;
};

}  // namespace saccade::track
