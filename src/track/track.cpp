#include "track/track.h"

#include <algorithm>

namespace saccade::track {
namespace {

constexpr float same_place_overlap = 0.5F;
constexpr float same_object_overlap = 0.7F;
constexpr float same_box_overlap = 0.8F;

// In seconds.
constexpr double mark_interval = 0.4;
constexpr double longest_flicker = 0.5;
// What has had less of reported boxes may be clutter, which weak ones must not make stationary.
constexpr double time_to_trust = 1;

// One that stands in front has its foot lower in the picture.
bool is_on_the_same_spot(const Box& place, const Box& other) {
  constexpr float least_overlap = 0.4F;
  constexpr float step_forward = 0.15F;
  return overlap(place, other) >= least_overlap &&
         other.bottom - place.bottom < step_forward * (place.bottom - place.top);
}

}  // namespace

Track::Track(const Sighting& first, double pts)
    : motion(shape_of(first.box)),
      body(first.box, pts),
      box(first.box),
      label(first.label),
      group(first.group),
      role(first.role),
      born(pts),
      seen(pts),
      reported(pts),
      trusted(pts),
      earlier{first.box, pts},
      later(earlier) {}

Nudge Track::follow(const Sighting& sighting, double pts, float doubt, bool is_weak) {
  // A weak box is too rough to say that a stationary object has moved a little.
  if (!is_weak ||
      (body.is_stationary() ? !is_in_place(sighting.box, pts) : reported - born >= time_to_trust)) {
    body.follow(sighting.box, pts);
  }
  if (pts - later.pts >= mark_interval) {
    earlier = std::exchange(later, {sighting.box, pts});
  }
  box = sighting.box;
  seen = pts;
  reported = is_weak ? reported : pts;
  trusted = !is_weak || body.is_stationary() ? pts : trusted;
  matched = true;
  covered = false;
  unexplained = 0;
  return motion.correct(shape_of(sighting.box), doubt);
}

void Track::glimpse(double pts) {
  // Its way out goes by the pace at which it last moved.
  earlier.pts += pts - seen;
  later.pts += pts - seen;
  seen = pts;
  trusted = pts;
  matched = true;
  covered = false;
  unexplained = 0;
}

// The cap lets a long-lived track's label still change. The margin holds it steady when two labels
// take equal turns.
void Track::vote(const Sighting& sighting, double seconds) {
  constexpr float greatest_lead = 5;
  const auto margin = static_cast<float>(std::min((seen - born) / 5, 2.0));
  const auto weight = static_cast<float>(sighting.score * std::min(seconds, longest_flicker));
  label_lead = std::min(label_lead + (sighting.label == label ? weight : -weight), greatest_lead);
  if (label_lead < -margin) {
    label = sighting.label;
    group = sighting.group;
    role = sighting.role;
    label_lead = margin - label_lead;
  }
}

void Track::scale(float horizontal, float vertical) {
  for (Box* own : {&box, &earlier.box, &later.box}) {
    *own = scaled(*own, horizontal, vertical);
  }
  motion.scale(horizontal, vertical);
  body.scale(horizontal, vertical);
}

Forecast Track::forecast_off_course(double pts) const {
  constexpr float odds = 0.1F;
  constexpr double head_start = 0.5;
  // A forecast reaches only as far as its odds could win, which a good likeness multiplies.
  constexpr float good_likeness = 1000;
  Motion any_way(shape_of(body.whole()));
  any_way.predict(static_cast<float>(pts - seen + head_start));
  Forecast forecast = any_way.forecast(odds * good_likeness);
  forecast.peak /= good_likeness;
  return forecast;
}

bool Track::is_in_place(const Box& other, double pts) const {
  const Box whole = body.whole_at(pts);
  const Shape own = shape_of(whole);
  const Shape part = shape_of(other);
  return overlap(whole, other) >= same_place_overlap ||
         (share_within(other, whole) >= same_box_overlap &&
          std::max(part[2] / own[2], part[3] / own[3]) >= same_object_overlap);
}

// A rider's box and the bicycle's overlap, but differ in shape.
bool Track::fits(const Box& other) const {
  const Shape own = shape_of(box);
  const Shape shape = shape_of(other);
  if (overlap(box_of({shape[0], shape[1], own[2], own[3]}), other) < same_object_overlap) {
    return false;
  }
  // One box tells nothing of its speed.
  return overlap(box_of(motion.shape()), other) > (seen == born ? 0 : same_place_overlap);
}

bool Track::is_twin(const Box& own, const Sighting& other) const {
  if (other.group == group) {
    return overlap(own, other.box) > same_object_overlap;
  }
  const bool is_riding = role != other.role && role != Role::none && other.role != Role::none;
  return !is_riding && overlap(own, other.box) > same_box_overlap;
}

// A queue or a crowd always has someone before the place, and would hold the track all day. So
// those of its own kind hide it only for about as long as it had stood there, and not at all by
// stopping on its very spot. One that stops in that time and hides nearly all of it does so while
// it stays. After a short stop, one that passes must also hide nearly all of it.
float Track::share_hidden_by(const Sighting& other, std::optional<double> stopped,
                             double pts) const {
  constexpr double short_stop = 10;
  constexpr double wait_behind_one_that_stops = 30;
  constexpr float nearly_all = 0.9F;
  constexpr float plainly_larger = 1.5F;
  const Box whole = body.whole();
  const float share = share_within(whole, other.box);
  if (share == 0) {
    return 0;
  }
  const bool is_alike =
      other.label == label ||
      (other.group == group && area_of(other.box) < plainly_larger * area_of(whole));
  if (stopped && is_alike && is_on_the_same_spot(whole, other.box)) {
    return 0;
  }
  if (other.label != label) {
    return share;
  }
  const double stood = body.rest_time();
  const bool hides = stopped ? (share >= nearly_all ? *stopped : pts) - seen <=
                                   std::max(stood, wait_behind_one_that_stops)
                             : pts - seen <= stood && (stood >= short_stop || share >= nearly_all);
  return hides ? share : 0;
}

std::optional<WayOut> Track::way_out(int width, int height, const Box& region,
                                     double interval) const {
  // Its box sways, but an object that sets off through the edge loses part of it.
  const bool stays = body.is_stationary() && share_within(body.whole(), box) > same_box_overlap;
  if (width == 0 || height == 0 || covered || stays) {
    return std::nullopt;
  }
  return find_way_out(in_fractions(earlier.box, width, height), in_fractions(box, width, height),
                      seen - earlier.pts, interval, region);
}

bool Track::is_lost() const {
  return unexplained >= longest_flicker;
}

}  // namespace saccade::track
