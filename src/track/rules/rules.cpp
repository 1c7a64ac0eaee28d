#include "track/rules/rules.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/labels.h"
#include "track/body.h"
#include "track/geometry.h"

namespace saccade::track {
namespace {

template <typename State>
State& grown_to(std::vector<State>& states, int slot) {
  states.resize(std::max<std::size_t>(states.size(), slot + 1));
  return states[slot];
}

int side_of(double distance) {
  constexpr double rounding = 1e-9;
  return static_cast<int>(distance > rounding) - static_cast<int>(distance < -rounding);
}

// As a box is when its object comes straight towards the camera, or goes straight away.
bool is_rescaled(const Box& from, const Box& to) {
  constexpr float least_change = 0.03F;
  const float wider = std::log(shape_of(to)[2] / shape_of(from)[2]);
  const float taller = std::log(shape_of(to)[3] / shape_of(from)[3]);
  const auto [less, more] = std::minmax({std::abs(wider), std::abs(taller)});
  return wider * taller > 0 && less > std::max(least_change, more / 3);
}

}  // namespace

bool Rule::takes(int label, const LabelTable& labels) const {
  if (classes_.empty()) {
    return true;
  }
  for (int next = static_cast<int>(taken_.size()); next <= label; ++next) {
    taken_.push_back(std::ranges::any_of(classes_, [&](const std::string& wanted) {
      return fold_label(wanted) == labels.folded(next);
    }));
  }
  return taken_[label];
}

bool Rule::has_lasted(double since, double now) const {
  return now - since + time_rounding >= hysteresis_.seconds;
}

bool Rule::passes_cooldown(std::optional<double>& last, double pts) const {
  if (cooldown_ > 0 && last && pts - *last + time_rounding < cooldown_) {
    return false;
  }
  last = pts;
  return true;
}

Event& Rule::emit(EventKind kind, const Subject& subject, const Moment& moment, bool muted) const {
  return moment.events.emplace_back(
      Event{.kind = kind,
            .rule = counts_.rule,
            .track = subject.id,
            .label = moment.labels.text(subject.label),
            .box = subject.box,
            .pts = subject.pts,
            .time = subject.time,
            .wanted = is_ending(kind) || muted ? Evidence{} : evidence_,
            .speed = subject.speed,
            .muted = muted});
}

Zone::Zone(const ZoneOptions& options, const ActiveHours& source_hours)
    : Rule(options, source_hours, false), options_(options), least_{1, 1} {
  for (const Point point : options_.points) {
    least_ = {std::min(least_.x, point.x), std::min(least_.y, point.y)};
    most_ = {std::max(most_.x, point.x), std::max(most_.y, point.y)};
  }
  if (options_.crowd) {
    crowd_.emplace(*options_.crowd);
  }
}

void Zone::open(std::span<const Subject> subjects, const Moment& moment) {
  active_ = schedule_.is_active(moment.time);
  if (!active_) {
    end_all(subjects, ExitReason::inactive, moment);
  }
}

void Zone::start(int slot, const Subject& subject) {
  grown_to(visits_, slot) = {.agreed = subject.pts};
}

bool Zone::holds(Point foot) const {
  return foot.x >= least_.x && foot.x <= most_.x && foot.y >= least_.y && foot.y <= most_.y &&
         contains(options_.points, foot);
}

void Zone::move(int slot, const Subject& subject, const Moment& moment) {
  Visit& visit = visits_[slot];
  const bool within = visit.inside ? holds(subject.foot) || holds(subject.whole_foot)
                                   : active_ && takes(subject.label, moment.labels) &&
                                         holds(subject.foot) && holds(subject.whole_foot);
  const auto is_near = [&](Point foot) {
    return is_near_edge(options_.points, foot, hysteresis_.distance);
  };
  if (within == visit.inside) {
    visit.agreed = subject.pts;
  } else if (subject.id != 0 && has_lasted(visit.agreed, subject.pts)) {
    if (within) {
      visit = {true, false, subject.label, subject.pts, subject.pts};
      visit.muted = !passes_cooldown(last_enter_, subject.pts);
      report(EventKind::enter, visit, subject, moment);
    } else if (!is_near(subject.foot) && !is_near(subject.whole_foot)) {
      end(slot, subject, ExitReason::left, moment);
    }
  }
  stay(slot, subject, moment);
}

void Zone::stay(int slot, const Subject& subject, const Moment& moment) {
  Visit& visit = visits_[slot];
  if (visit.inside && !visit.dwelt && options_.dwell > 0 &&
      subject.pts - visit.entered + time_rounding >= options_.dwell) {
    visit.dwelt = true;
    report(EventKind::dwell, visit, subject, moment);
  }
}

void Zone::end(int slot, const Subject& subject, ExitReason reason, const Moment& moment) {
  Visit& visit = visits_[slot];
  if (visit.inside) {
    report(EventKind::exit, visit, subject, moment).reason = reason;
    visit = {.agreed = subject.pts};
  }
}

void Zone::end_all(std::span<const Subject> subjects, ExitReason reason, const Moment& moment) {
  for (int slot = 0; counts_.in > counts_.out && slot < std::ssize(visits_); ++slot) {
    end(slot, subjects[slot], reason, moment);
  }
  interrupt(subjects, reason, moment);
}

// A crowd that forms during the cooldown is announced once that is over, if it is still there.
void Zone::close(std::span<const Subject> subjects, const Moment& moment) {
  count_occupants(subjects);
  if (!crowd_) {
    return;
  }
  if (!crowd_->update(counts_.occupancy, moment.pts)) {
    clear_crowd(ExitReason::left, moment);
  } else if (!counts_.crowded && passes_cooldown(last_crowd_, moment.pts)) {
    crowd_->announce();
    counts_.crowded = true;
    gathered_ = gather(subjects);
    report_crowd(EventKind::crowd, moment);
  }
}

void Zone::interrupt(std::span<const Subject> subjects, ExitReason reason, const Moment& moment) {
  count_occupants(subjects);
  if (crowd_ && !crowd_->interrupt(counts_.occupancy)) {
    clear_crowd(reason, moment);
  }
}

// The occupants as one: the box around them all, and their commonest label.
Subject Zone::gather(std::span<const Subject> subjects) const {
  Subject all;
  std::map<int, int> votes;
  for (int slot = 0; slot < std::ssize(visits_); ++slot) {
    if (is_occupant(slot, subjects)) {
      all.box = votes.empty() ? subjects[slot].box : hull_of(all.box, subjects[slot].box);
      ++votes[visits_[slot].label];
    }
  }
  all.label = std::ranges::max_element(votes, {}, &std::pair<const int, int>::second)->first;
  return all;
}

void Zone::clear_crowd(ExitReason reason, const Moment& moment) {
  if (std::exchange(counts_.crowded, false)) {
    report_crowd(EventKind::clear, moment).reason = reason;
  }
}

Event& Zone::report_crowd(EventKind kind, const Moment& moment) const {
  Event& event = emit(kind, gathered_, moment, false);
  event.pts = moment.pts;
  event.time = moment.stamp;
  event.duration = crowd_->duration();
  event.count = counts_.occupancy;
  return event;
}

bool Zone::is_occupant(int slot, std::span<const Subject> subjects) const {
  return visits_[slot].inside && !subjects[slot].lost;
}

void Zone::count_occupants(std::span<const Subject> subjects) {
  counts_.occupancy = 0;
  for (int slot = 0; counts_.in > counts_.out && slot < std::ssize(visits_); ++slot) {
    counts_.occupancy += is_occupant(slot, subjects) ? 1 : 0;
  }
}

Event& Zone::report(EventKind kind, const Visit& visit, Subject subject, const Moment& moment) {
  ++(kind == EventKind::enter  ? counts_.in
     : kind == EventKind::exit ? counts_.out
                               : counts_.dwells);
  subject.label = visit.label;
  const bool muted =
      kind == EventKind::dwell ? !passes_cooldown(last_dwell_, subject.pts) : visit.muted;
  Event& event = emit(kind, subject, moment, muted);
  event.duration = subject.pts - visit.entered;
  return event;
}

Line::Line(const LineOptions& options, const ActiveHours& source_hours)
    : Rule(options, source_hours, true), options_(options) {}

void Line::open(std::span<const Subject>, const Moment& moment) {
  active_ = schedule_.is_active(moment.time);
}

void Line::start(int slot, const Subject& subject) {
  Passage& passage = grown_to(passages_, slot);
  passage = {.agreed = subject.pts, .origin = subject.whole};
  step(passage, subject.whole_foot);
}

void Line::arrive(int slot, const WayOut& way_in) {
  if (Passage& passage = passages_[slot]; !passage.changed) {
    // One that came in along the line may have been on either side of it.
    Passage outside{.agreed = passage.agreed};
    step(outside, way_in.beyond);
    const bool is_clear = outside.clear;
    step(outside, way_in.edge);
    passage = is_clear ? outside : passage;
  }
}

double Line::distance_to(Point point) const {
  return signed_distance(options_.from, options_.to, point);
}

void Line::step(Passage& passage, Point foot) const {
  const Point from = options_.from;
  const Point to = options_.to;
  const double distance = distance_to(foot);
  const int side = side_of(distance);
  if (side != 0 && side != passage.latest) {
    passage.through = passage.latest != 0 && segments_meet(passage.foot, foot, from, to);
    passage.latest = side;
  }
  passage.foot = foot;
  // A foot cannot get further than the picture's bottom edge.
  passage.clear =
      side != 0 && (std::abs(distance) > hysteresis_.distance ||
                    (foot.y >= 1 && std::min(from.y, to.y) >= 1 - hysteresis_.distance));
  if (passage.side == 0) {
    passage.side = side;
  }
}

void Line::move(int slot, const Subject& subject, const Moment& moment) {
  Passage& passage = passages_[slot];
  const bool whole_lags =
      (distance_to(subject.whole_foot) - distance_to(subject.foot)) * passage.side > 0;
  step(passage, whole_lags ? subject.whole_foot : subject.foot);
  if (passage.latest == passage.side) {
    passage.agreed = subject.pts;
  } else if (subject.id != 0 && has_lasted(passage.agreed, subject.pts)) {
    constexpr float clearly_larger = 1.15F;
    constexpr double longest_sway = 1;
    if (has_travelled(passage, subject)) {
      if (passage.clear) {
        change_side(passage, subject, moment);
      }
    } else if (!passage.changed && subject.stationary &&
               subject.pts - passage.agreed > longest_sway &&
               area_of(subject.whole) > clearly_larger * area_of(*passage.origin)) {
      // It stood on this side all along, with its foot hidden. After a crossing that would count
      // the same way twice.
      passage.through = false;
      change_side(passage, subject, moment);
    }
  }
}

// An object that was partly hidden from the start moves its foot by coming into view.
bool Line::has_travelled(const Passage& passage, const Subject& subject) const {
  if (!passage.origin || is_rescaled(*passage.origin, subject.whole)) {
    return true;
  }
  const Point from = foot_of(*passage.origin, 1, 1);
  const std::array shift = rigid_shift(*passage.origin, subject.whole);
  const auto is_ever_cut = [&](int axis) {
    return is_cut(*passage.origin, axis, subject.region) ||
           is_cut(subject.whole, axis, subject.region);
  };
  const Point carried{is_ever_cut(0) ? subject.whole_foot.x : from.x + shift[0],
                      is_ever_cut(1) ? subject.whole_foot.y : from.y + shift[1]};
  const auto progress = [&](Point to) {
    return (distance_to(to) - distance_to(from)) * passage.latest;
  };
  constexpr double least_share = 1.0 / 3;
  return progress(carried) >= least_share * progress(subject.whole_foot);
}

// An object that vanishes just past the line has no time to wait out the debounce.
void Line::end(int slot, const Subject& subject, const std::optional<WayOut>& way_out,
               const Moment& moment) {
  Passage& passage = passages_[slot];
  if (way_out) {
    step(passage, way_out->edge);
    step(passage, way_out->beyond);
  }
  if (passage.latest != passage.side && passage.clear && subject.id != 0 &&
      (way_out || has_travelled(passage, subject))) {
    change_side(passage, subject, moment);
  }
}

void Line::change_side(Passage& passage, const Subject& subject, const Moment& moment) {
  passage.side = passage.latest;
  passage.agreed = subject.pts;
  passage.origin = subject.whole;
  passage.changed = true;
  const bool inward = passage.side > 0;
  const Direction direction = inward ? Direction::in : Direction::out;
  if (passage.through && active_ && takes(subject.label, moment.labels) &&
      options_.direction.value_or(direction) == direction) {
    ++(inward ? counts_.in : counts_.out);
    const bool muted = !passes_cooldown(inward ? last_in_ : last_out_, subject.pts);
    emit(EventKind::cross, subject, moment, muted).direction = direction;
  }
}

}  // namespace saccade::track
