#include "track/rules.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "track/geometry.h"

namespace saccade::track {
namespace {

// Three frames at 30 a second must count as 0.1 s, however their times were rounded.
constexpr double time_rounding = 1e-6;

template <typename State>
State& grown_to(std::vector<State>& states, int slot) {
  states.resize(std::max<std::size_t>(states.size(), slot + 1));
  return states[slot];
}

int side_of(double distance) {
  constexpr double rounding = 1e-9;
  return static_cast<int>(distance > rounding) - static_cast<int>(distance < -rounding);
}

}  // namespace

bool Rule::takes(int label, const LabelTable& labels) const {
  if (classes_.empty()) {
    return true;
  }
  for (int next = static_cast<int>(taken_.size()); next <= label; ++next) {
    taken_.push_back(std::ranges::any_of(classes_, [&](const std::string& wanted) {
      return lower_case(wanted) == labels.folded(next);
    }));
  }
  return taken_[label];
}

bool Rule::has_lasted(double since, double now) const {
  return now - since + time_rounding >= hysteresis_.seconds;
}

Event& Rule::emit(EventKind kind, const Subject& subject, const Moment& moment) const {
  return moment.events.emplace_back(
      Event{.kind = kind,
            .rule = counts_.rule,
            .track = subject.id,
            .label = moment.labels.text(subject.label),
            .box = subject.box,
            .pts = moment.pts,
            .time = moment.time ? *moment.time : std::chrono::system_clock::now(),
            .wanted = kind == EventKind::exit ? Evidence{} : evidence_});
}

Zone::Zone(const ZoneOptions& options, const ActiveHours& source_hours)
    : Rule(options, source_hours, false),
      points_(options.points),
      least_{1, 1},
      dwell_(options.dwell) {
  for (const Point point : points_) {
    least_ = {std::min(least_.x, point.x), std::min(least_.y, point.y)};
    most_ = {std::max(most_.x, point.x), std::max(most_.y, point.y)};
  }
}

void Zone::open(std::span<const Subject> subjects, const Moment& moment) {
  active_ = schedule_.is_active(moment.time);
  for (int slot = 0; !active_ && counts_.occupancy > 0 && slot < std::ssize(visits_); ++slot) {
    end(slot, subjects[slot], moment);
  }
}

void Zone::start(int slot, const Subject& subject) {
  grown_to(visits_, slot) = {.agreed = subject.pts};
}

void Zone::move(int slot, const Subject& subject, const Moment& moment) {
  Visit& visit = visits_[slot];
  const Point foot = subject.foot;
  const bool within = active_ && foot.x >= least_.x && foot.x <= most_.x && foot.y >= least_.y &&
                      foot.y <= most_.y && (visit.inside || takes(subject.label, moment.labels)) &&
                      contains(points_, foot);
  if (within == visit.inside) {
    visit.agreed = subject.pts;
  } else if (subject.id != 0 && has_lasted(visit.agreed, subject.pts)) {
    if (within) {
      visit = {true, false, subject.label, subject.pts, subject.pts};
      report(EventKind::enter, visit, subject, moment);
    } else if (!is_near_edge(points_, foot, hysteresis_.distance)) {
      end(slot, subject, moment);
    }
  }
  if (visit.inside && !visit.dwelt && dwell_ > 0 &&
      subject.pts - visit.entered + time_rounding >= dwell_) {
    visit.dwelt = true;
    report(EventKind::dwell, visit, subject, moment);
  }
}

void Zone::end(int slot, const Subject& subject, const Moment& moment) {
  Visit& visit = visits_[slot];
  if (visit.inside) {
    report(EventKind::exit, visit, subject, moment);
    visit = {.agreed = subject.pts};
  }
}

void Zone::report(EventKind kind, const Visit& visit, Subject subject, const Moment& moment) {
  subject.label = visit.label;
  emit(kind, subject, moment).duration = subject.pts - visit.entered;
  ++(kind == EventKind::enter  ? counts_.in
     : kind == EventKind::exit ? counts_.out
                               : counts_.dwells);
  counts_.occupancy = counts_.in - counts_.out;
}

Line::Line(const LineOptions& options, const ActiveHours& source_hours)
    : Rule(options, source_hours, true), from_(options.from), to_(options.to) {}

void Line::open(std::span<const Subject>, const Moment& moment) {
  active_ = schedule_.is_active(moment.time);
}

void Line::start(int slot, const Subject& subject) {
  grown_to(passages_, slot) = {.foot = subject.foot, .agreed = subject.pts};
}

void Line::move(int slot, const Subject& subject, const Moment& moment) {
  Passage& passage = passages_[slot];
  const double distance = signed_distance(from_, to_, subject.foot);
  const int side = side_of(distance);
  if (side != 0 && side != passage.latest) {
    passage.through = passage.latest != 0 && segments_meet(passage.foot, subject.foot, from_, to_);
    passage.latest = side;
  }
  passage.foot = subject.foot;
  // A foot cannot get further than the picture's bottom edge.
  passage.clear =
      side != 0 && (std::abs(distance) > hysteresis_.distance ||
                    (subject.foot.y >= 1 && std::min(from_.y, to_.y) >= 1 - hysteresis_.distance));
  if (passage.side == 0) {
    passage.side = side;
  }
  if (passage.latest == passage.side) {
    passage.agreed = subject.pts;
  } else if (passage.clear && subject.id != 0 && has_lasted(passage.agreed, subject.pts)) {
    change_side(passage, subject, moment);
  }
}

// An object that leaves the picture just past the line has no time to wait out the debounce.
void Line::end(int slot, const Subject& subject, const Moment& moment) {
  Passage& passage = passages_[slot];
  if (passage.latest != passage.side && passage.clear && subject.id != 0) {
    change_side(passage, subject, moment);
  }
}

void Line::change_side(Passage& passage, const Subject& subject, const Moment& moment) {
  passage.side = passage.latest;
  passage.agreed = subject.pts;
  if (passage.through && active_ && takes(subject.label, moment.labels)) {
    const bool inward = passage.side > 0;
    emit(EventKind::cross, subject, moment).direction = inward ? Direction::in : Direction::out;
    ++(inward ? counts_.in : counts_.out);
  }
}

}  // namespace saccade::track
