#include "track/tracker.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace saccade::track {
namespace {

// What counts against pairing a track with a box. Most weak boxes are clutter.
constexpr float weak_odds = 0.03F;
constexpr float missed_odds = 0.3F;
constexpr float other_label_odds = 0.3F;
constexpr float other_group_odds = 0.1F;
constexpr float covered_claim = 0.2F;

constexpr std::size_t offer_limit = 16;  // For each track, which bounds the search in a crowd.

// Tracks from which the camera's own movement is judged.
constexpr std::size_t fewest_witnesses = 3;
constexpr std::size_t most_witnesses = 11;

// In seconds.
constexpr double brief_loss = 0.25;
constexpr double longest_prediction = 2.5;
constexpr double longest_weak_run = 30;
constexpr double longest_memory = 24 * 3600;
constexpr double youth = 1;
constexpr double cover_interval = 1;
constexpr double usual_interval = 0.04;

// Shares of an object's box that must lie within other boxes for it to be hidden: in all, and
// beyond those that were there while it was seen, as a sofa's is around whoever sits on it.
constexpr float least_cover = 0.5F;
constexpr float least_new_cover = 0.3F;

// From 0 at the lowest reported score to 1 at a perfect one, whatever the model's range.
float strength(float score, float confidence) {
  return std::clamp((score - confidence) / std::max(1 - confidence, 0.01F), 0.0F, 1.0F);
}

void doubt_cut_sides(Track& track, const Box& view) {
  for (int axis = 0; axis < 2; ++axis) {
    if (is_cut(track.box, axis, view)) {
      track.motion.doubt_size(axis);
    }
  }
}

// Whether its crop shows no other object for which it could be taken.
bool is_clear(const Sighting& sighting, std::span<const Sighting> all) {
  constexpr float most_shared = 0.2F;
  return std::ranges::none_of(all, [&](const Sighting& other) {
    return &other != &sighting && other.group == sighting.group &&
           share_within(sighting.box, other.box) > most_shared;
  });
}

bool has_left(const Shape& shape, const Box& view) {
  return view.right > 0 && (shape[0] < view.left || shape[1] < view.top || shape[0] > view.right ||
                            shape[1] > view.bottom);
}

}  // namespace

template <typename Condition>
void Tracker::end_if(Condition condition) {
  std::erase_if(live_, [&](int slot) {
    const Track& track = tracks_[slot];
    if (!condition(track)) {
      return false;
    }
    ended_.push_back(
        {slot, track.is_lost(),
         track.matched ? std::nullopt : track.way_out(width_, height_, region_, interval_)});
    serials_.ended.push_back(track.serial);
    free_.push_back(slot);
    return true;
  });
}

void Tracker::update(const Frame& frame) {
  ended_.clear();
  serials_.clear();
  slots_.assign(frame.reported.size(), no_slot);
  weak_slots_.assign(frame.weak.size(), no_slot);
  advance(frame);
  nudges_.clear();
  keeps_ids_ = frame.saved != nullptr;
  if (keeps_ids_) {
    follow_saved_tracks(frame);
  } else {
    find_tracks(frame);
  }
  explain_absences(frame);
  end_if([&](const Track& track) { return is_over(track, frame); });
  start_tracks(frame);
  learn_appearances(frame);
  interrupted_ = false;
  for (const int slot : slots_) {
    serials_.of_objects.push_back(slot == no_slot ? 0 : tracks_[slot].serial);
  }
}

void Tracker::interrupt() {
  ended_.clear();
  serials_.clear();
  slots_.clear();
  end_if([](const Track& track) { return !track.body.is_stationary(); });
  interrupted_ = true;
}

void Tracker::end_all() {
  interrupt();
  end_if([](const Track&) { return true; });
}

void Tracker::advance(const Frame& frame) {
  if ((frame.width != width_ || frame.height != height_) && width_ > 0 && height_ > 0) {
    const float x = static_cast<float>(frame.width) / static_cast<float>(width_);
    const float y = static_cast<float>(frame.height) / static_cast<float>(height_);
    for (const int slot : live_) {
      tracks_[slot].scale(x, y);
    }
  }
  width_ = frame.width;
  height_ = frame.height;
  region_ = frame.region;
  view_ = scaled(region_, static_cast<float>(width_), static_cast<float>(height_));

  previous_pts_ = std::exchange(pts_, frame.pts);
  interval_ = std::max(pts_ - previous_pts_, 0.0);
  after_gap_ = interrupted_ || interval_ > std::max(keep_lost_, longest_prediction);
  for (const int slot : live_) {
    Track& track = tracks_[slot];
    const bool in_place = is_sought_in_place(track, Pass::reported);
    if (in_place) {
      track.motion = Motion(shape_of(track.body.whole()));
    }
    track.motion.predict(static_cast<float>(in_place ? brief_loss : interval_));
    doubt_cut_sides(track, view_);
    track.matched = false;
  }
}

void Tracker::find_tracks(const Frame& frame) {
  associate(frame, Pass::reported);
  follow_camera();
  drop_young_twins(frame);
  find_parts(frame, Pass::reported);
  associate(frame, Pass::weak);
  find_parts(frame, Pass::weak);
}

// A track's boxes from before it was confirmed have no id, so those are associated as ever.
void Tracker::follow_saved_tracks(const Frame& frame) {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    slots_[index] = unmatched_slot(frame.reported[index].saved_id);
    if (slots_[index] != no_slot) {
      follow(tracks_[slots_[index]], frame.reported[index], frame, Pass::reported);
    }
  }
  associate(frame, Pass::reported);
  follow_camera();
  for (std::size_t index = 0; index < weak_slots_.size(); ++index) {
    weak_slots_[index] = unmatched_slot(frame.weak[index].saved_id);
    if (weak_slots_[index] != no_slot) {
      tracks_[weak_slots_[index]].glimpse(frame.pts);
    }
  }
}

int Tracker::unmatched_slot(std::int64_t id) const {
  const auto found = std::ranges::find(live_, id, [&](int slot) { return tracks_[slot].id; });
  return id == 0 || found == live_.end() || tracks_[*found].matched ? no_slot : *found;
}

// Whether a saved track has a box to come, and is not in an area that is now ignored.
bool Tracker::is_awaited(const Track& track, const Frame& frame) const {
  if (!keeps_ids_ || track.id == 0) {
    return false;
  }
  const auto last = frame.saved->find(track.id);
  return last != frame.saved->end() && last->second > frame.pts &&
         std::ranges::count(frame.ignored, track.id, &Sighting::saved_id) == 0;
}

void Tracker::associate(const Frame& frame, Pass pass) {
  const std::span<const Sighting> sightings = pass == Pass::weak ? frame.weak : frame.reported;
  rows_.clear();
  for (const int slot : live_) {
    if (takes_part(tracks_[slot], pass)) {
      rows_.push_back(slot);
    }
  }
  if (rows_.empty() || sightings.empty()) {
    return;
  }
  shapes_.clear();
  for (const Sighting& sighting : sightings) {
    shapes_.push_back(shape_of(sighting.box));
  }
  index_.build(shapes_);
  const int count = static_cast<int>(sightings.size());
  assignment_.start(count);
  offers_.resize(count);
  for (const int slot : rows_) {
    assignment_.add_row(make_offers(tracks_[slot], sightings, pass));
  }
  for (int column = 0; column < count; ++column) {
    if (const int row = assignment_.row_of(column); row != Assignment::none) {
      follow(tracks_[rows_[row]], sightings[column], frame, pass);
      (pass == Pass::weak ? weak_slots_ : slots_)[column] = rows_[row];
    }
  }
}

bool Tracker::takes_part(const Track& track, Pass pass) const {
  if (keeps_ids_) {
    return track.id == 0;
  }
  return pass == Pass::reported || (!track.matched && (previous_pts_ - track.seen <= brief_loss ||
                                                       track.body.is_stationary()));
}

// Over a long gap nothing can be predicted, but what stands where it stood is the same object. One
// that has stopped must not take the box of whatever passes while it is hidden.
bool Tracker::is_sought_in_place(const Track& track, Pass pass) const {
  const double unseen = previous_pts_ - track.seen;
  return after_gap_ || (track.body.is_stationary() && (pass == Pass::weak || unseen >= keep_lost_ ||
                                                       (track.covered && unseen >= brief_loss)));
}

std::span<const Assignment::Offer> Tracker::make_offers(const Track& track,
                                                        std::span<const Sighting> sightings,
                                                        Pass pass) {
  const Forecast forecast = track.motion.forecast((pass == Pass::weak ? weak_odds : 1) *
                                                  (track.seen < previous_pts_ ? missed_odds : 1));
  const std::size_t count = pass == Pass::reported && is_recognisable(track)
                                ? find_by_appearance(track, forecast, sightings)
                                : find_by_motion(forecast);
  const bool in_place = is_sought_in_place(track, pass);
  std::size_t kept = 0;
  for (const auto [column, gain] : std::span(offers_).first(count)) {
    const Sighting& sighting = sightings[column];
    if (keeps_ids_ && slots_[column] != no_slot) {
      continue;
    }
    const bool same_group = sighting.group == track.group;
    if ((same_group || track.fits(sighting.box)) &&
        (!in_place || (track.is_in_place(sighting.box, track.seen) && !is_echo(sighting, pass)))) {
      const float odds = same_group ? other_label_odds : other_group_odds;
      // Whoever covers it must keep their own box when they stop on its spot.
      const float claim = track.covered && continues_a_track(sighting.box) ? covered_claim : 1;
      offers_[kept++] = {column,
                         claim * std::log(gain * (sighting.label == track.label ? 1 : odds))};
    }
  }
  const std::span<Assignment::Offer> offers = std::span(offers_).first(kept);
  if (kept > offer_limit) {
    std::ranges::partial_sort(offers, offers.begin() + offer_limit, [](auto first, auto second) {
      return first.gain != second.gain ? first.gain > second.gain : first.column < second.column;
    });
  }
  return offers.first(std::min(kept, offer_limit));
}

// Writes the boxes whose odds are better than even at the start of `offers_`, and counts them.
std::size_t Tracker::find_by_motion(const Forecast& forecast) {
  // Every candidate is written down, and only a good one moves the end on.
  std::size_t count = 0;
  index_.for_each_near(forecast.area(), [&](int column) {
    const float gain = forecast.odds_of(shapes_[column]);
    offers_[count] = {column, gain};
    count += static_cast<int>(gain > 1);
  });
  return count;
}

// The same, but a box that looks like the object need not be where it was heading. So a track that
// took the wrong box while two objects overlapped goes back to its own once they part.
std::size_t Tracker::find_by_appearance(const Track& track, const Forecast& forecast,
                                        std::span<const Sighting> sightings) {
  const SimilarityScale& scale = scales_.at(track.group);
  const Forecast off_course = track.forecast_off_course(pts_);
  std::size_t count = 0;
  index_.for_each_near(hull_of(forecast.area(), off_course.area()), [&](int column) {
    const float evidence = scale.evidence(track.appearance, sightings[column].appearance);
    const float odds = forecast.odds_of(shapes_[column]) +
                       (evidence > 0 ? off_course.odds_of(shapes_[column]) : 0);
    if (const float gain = odds * std::exp(evidence); gain > 1) {
      offers_[count++] = {column, gain};
    }
  });
  return count;
}

bool Tracker::is_recognisable(const Track& track) const {
  return track.appearance.is_known() && scales_.contains(track.group) &&
         scales_.at(track.group).trust() > 0;
}

// A detector scatters weak boxes over what it reports. Those of whoever has taken an object's place
// must not keep its track.
bool Tracker::is_echo(const Sighting& sighting, Pass pass) const {
  constexpr float least_share = 0.7F;
  return pass == Pass::weak && std::ranges::any_of(slots_, [&](int slot) {
           return slot != no_slot && tracks_[slot].group == sighting.group &&
                  share_within(sighting.box, tracks_[slot].box) >= least_share;
         });
}

bool Tracker::continues_a_track(const Box& box) const {
  constexpr float least_overlap = 0.3F;
  return std::ranges::any_of(live_, [&](int slot) {
    return tracks_[slot].seen == previous_pts_ && overlap(tracks_[slot].box, box) > least_overlap;
  });
}

void Tracker::follow(Track& track, const Sighting& sighting, const Frame& frame, Pass pass) {
  // A young or refound track's correction says more about itself than about the camera.
  const bool is_witness = track.seen == previous_pts_ && track.seen - track.born > brief_loss;
  const Nudge nudge = track.follow(
      sighting, frame.pts, 2 - strength(sighting.score, frame.confidence), pass == Pass::weak);
  if (is_witness && nudges_.size() < most_witnesses) {
    nudges_.push_back(nudge);
  }
  if (pass == Pass::reported) {
    believe(track, sighting, frame);
  }
}

// One box in the upper half of the reported scores confirms a track, and so do any three.
void Tracker::believe(Track& track, const Sighting& sighting, const Frame& frame) {
  track.vote(sighting, interval_ > 0 ? interval_ : usual_interval);
  if (keeps_ids_) {
    track.id = sighting.saved_id;
  } else if (track.id == 0) {
    track.belief += std::max(2 * strength(sighting.score, frame.confidence), 0.34F);
    if (track.belief >= 1) {
      track.id = ++last_id_;
      serials_.confirmed.emplace_back(track.id, track.serial);
    }
  }
}

// A camera that turns or shakes surprises every track alike. Those that were not seen take the
// median of the corrections that the others needed, which is about 0 for a fixed camera.
void Tracker::follow_camera() {
  const auto is_unseen = [&](int slot) { return !tracks_[slot].matched; };
  if (nudges_.size() < fewest_witnesses || std::ranges::none_of(live_, is_unseen)) {
    return;
  }
  const std::size_t count = nudges_.size();
  Nudge common{};
  for (std::size_t part = 0; part < common.size(); ++part) {
    std::array<float, most_witnesses> values{};
    std::ranges::transform(nudges_, values.begin(), [&](const Nudge& one) { return one[part]; });
    std::sort(values.begin(), values.begin() + count);
    common[part] = std::clamp(0.0F, values[(count - 1) / 2], values[count / 2]);
  }
  for (const int slot : live_) {
    if (is_unseen(slot)) {
      tracks_[slot].motion.nudge(common);
    }
  }
}

// One rough box under a second label starts a second track, and from then on each label would keep
// to its own. The box is free again afterwards.
void Tracker::drop_young_twins(const Frame& frame) {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index] == no_slot || previous_pts_ - tracks_[slots_[index]].born > youth) {
      continue;
    }
    const Track& young = tracks_[slots_[index]];
    const Sighting& sighting = frame.reported[index];
    const auto elders = std::span(live_.begin(), std::ranges::find(live_, slots_[index]));
    const auto elder = std::ranges::find_if(elders, [&](int slot) {
      const Track& track = tracks_[slot];
      return track.group != young.group &&
             track.is_twin(track.matched ? track.box : box_of(track.motion.shape()), sighting);
    });
    if (elder == elders.end()) {
      continue;
    }
    slots_[index] = no_slot;
    if (!tracks_[*elder].matched) {
      follow(tracks_[*elder], sighting, frame, Pass::reported);
      slots_[index] = *elder;
    }
    end_if([&](const Track& track) { return &track == &young; });
  }
}

// When much of an object is suddenly hidden, or comes back into view, its box is too unlike the
// forecast to be offered.
void Tracker::find_parts(const Frame& frame, Pass pass) {
  const std::span<const Sighting> sightings = pass == Pass::weak ? frame.weak : frame.reported;
  std::vector<int>& slots = pass == Pass::weak ? weak_slots_ : slots_;
  for (const int slot : live_) {
    Track& track = tracks_[slot];
    const bool stationary = track.body.is_stationary();
    if (track.matched || (!stationary && (pass == Pass::weak || after_gap_ ||
                                          previous_pts_ - track.seen > brief_loss))) {
      continue;
    }
    for (std::size_t index = 0; index < sightings.size() && !track.matched; ++index) {
      const Sighting& sighting = sightings[index];
      if (slots[index] == no_slot && sighting.group == track.group &&
          track.is_in_place(sighting.box, frame.pts) && !is_echo(sighting, pass) &&
          find_twin(sighting) == nullptr) {
        track.motion.jump_to(shape_of(sighting.box));
        follow(track, sighting, frame, pass);
        slots[index] = slot;
      }
    }
  }
}

void Tracker::explain_absences(const Frame& frame) {
  // Nobody was looking during an outage, or for most of a long gap.
  const double watched = interrupted_ ? 0 : std::min(interval_, longest_prediction);
  for (const int slot : live_) {
    Track& track = tracks_[slot];
    if (track.matched) {
      constexpr int most_samples = 20;
      if (track.body.rest_time() < cover_interval) {
        track.cover_samples = 0;
      } else if (track.cover_samples == 0 || frame.pts - track.cover_sampled >= cover_interval) {
        track.cover_sampled = frame.pts;
        track.cover_samples = std::min(track.cover_samples + 1, most_samples);
        track.usual_cover +=
            (cover_of(track, frame) - track.usual_cover) / static_cast<float>(track.cover_samples);
      }
    } else if (track.body.is_stationary()) {
      track.covered =
          cover_of(track, frame) >= std::max(least_cover, track.usual_cover + least_new_cover);
      // Time under cover makes up for the frames in which the cover itself was missed.
      track.unexplained = std::max(track.unexplained + (track.covered ? -watched : watched), 0.0);
    } else {
      track.unexplained = frame.pts - track.seen;
    }
  }
}

// A weak box that keeps no track is most likely clutter, and hides nothing.
float Tracker::cover_of(const Track& track, const Frame& frame) const {
  float cover = 0;
  const auto add = [&](std::span<const int> slots, std::span<const Sighting> sightings) {
    for (std::size_t index = 0; index < slots.size(); ++index) {
      if (slots[index] == no_slot || &tracks_[slots[index]] == &track) {
        continue;
      }
      const Body& body = tracks_[slots[index]].body;
      const auto stopped =
          body.is_stationary() ? std::optional(frame.pts - body.rest_time()) : std::nullopt;
      cover += track.share_hidden_by(sightings[index], stopped, frame.pts);
    }
  };
  add(slots_, frame.reported);
  add(weak_slots_, frame.weak);
  for (const Sighting& other : frame.ignored) {
    cover += track.share_hidden_by(other, frame.pts, frame.pts);
  }
  return cover;
}

bool Tracker::is_over(const Track& track, const Frame& frame) const {
  // Else clutter that a track has latched on to would hold a zone occupied for good.
  if (frame.pts - track.reported > longest_memory ||
      (!track.body.is_stationary() &&
       frame.pts - track.trusted > std::max(longest_weak_run, keep_lost_))) {
    return !is_awaited(track, frame);
  }
  if (track.matched || is_awaited(track, frame)) {
    return false;
  }
  if (track.id != 0 && track.body.is_stationary()) {
    const bool sets_off = track.way_out(width_, height_, region_, interval_).has_value();
    return !track.covered &&
           track.unexplained >= (sets_off ? keep_lost_ : std::max(stationary_timeout, keep_lost_));
  }
  const bool doubtful = track.id == 0 || has_left(track.motion.shape(), view_);
  return frame.pts - track.seen >= (doubtful ? std::min(brief_loss, keep_lost_) : keep_lost_);
}

void Tracker::start_tracks(const Frame& frame) {
  make_room(std::ranges::count(slots_, no_slot));
  for (int index = 0; index < std::ssize(slots_) && live_.size() < track_limit; ++index) {
    if (slots_[index] != no_slot) {
      continue;
    }
    const Sighting& sighting = frame.reported[index];
    if (Track* twin = sighting.saved_id == 0 ? find_twin(sighting) : nullptr) {
      twin->vote(sighting, interval_);
      continue;
    }
    Track track(sighting, frame.pts);
    track.serial = ++last_serial_;
    believe(track, sighting, frame);
    if (free_.empty()) {
      free_.push_back(static_cast<int>(tracks_.size()));
      tracks_.push_back(track);
    }
    slots_[index] = free_.back();
    free_.pop_back();
    tracks_[slots_[index]] = std::move(track);
    live_.push_back(slots_[index]);
  }
}

void Tracker::learn_appearances(const Frame& frame) {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Sighting& sighting = frame.reported[index];
    if (sighting.appearance.empty() || slots_[index] == no_slot ||
        !is_clear(sighting, frame.reported)) {
      continue;
    }
    Track& track = tracks_[slots_[index]];
    if (track.id != 0) {
      scales_[track.group].observe(track.id, track.appearance, sighting.appearance);
    }
    track.appearance.learn(sighting.appearance,
                           static_cast<float>(interval_ > 0 ? interval_ : usual_interval));
  }
}

// NMS works within a class, so one vehicle can come as both a car and a truck.
Track* Tracker::find_twin(const Sighting& sighting) {
  const auto found = std::ranges::find_if(slots_, [&](int slot) {
    return slot != no_slot && tracks_[slot].is_twin(tracks_[slot].box, sighting);
  });
  return found == slots_.end() ? nullptr : &tracks_[*found];
}

// Ends the tracks that have been lost longest.
void Tracker::make_room(std::size_t wanted) {
  if (live_.size() + wanted <= track_limit) {
    return;
  }
  std::vector<double> lost;
  for (const int slot : live_) {
    if (!tracks_[slot].matched) {
      lost.push_back(tracks_[slot].seen);
    }
  }
  std::ranges::sort(lost);
  lost.resize(std::min(lost.size(), live_.size() + wanted - track_limit));
  end_if([&](const Track& track) {
    return !track.matched && !lost.empty() && track.seen <= lost.back();
  });
}

}  // namespace saccade::track
