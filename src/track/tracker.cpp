#include "track/tracker.h"

#include <algorithm>
#include <cmath>

namespace saccade::track {
namespace {

// What counts against pairing a track with a box. Most weak boxes are clutter.
constexpr float weak_odds = 0.03F;
constexpr float missed_odds = 0.3F;
constexpr float other_label_odds = 0.3F;

constexpr float same_object_overlap = 0.7F;
constexpr float same_place_overlap = 0.5F;
constexpr std::size_t offer_limit = 16;  // For each track, which bounds the search in a crowd.

// Tracks from which the camera's own movement is judged.
constexpr std::size_t fewest_witnesses = 3;
constexpr std::size_t most_witnesses = 11;

// In seconds.
constexpr double brief_loss = 0.25;
constexpr double longest_prediction = 2.5;
constexpr double longest_weak_run = 30;

// From 0 at the lowest reported score to 1 at a perfect one, whatever the model's range.
float strength(float score, float confidence) {
  return std::clamp((score - confidence) / std::max(1 - confidence, 0.01F), 0.0F, 1.0F);
}

// A running majority vote. The cap lets a long-lived track's label still change.
void vote(Track& track, const Sighting& sighting) {
  constexpr float greatest_lead = 20;
  const float change = sighting.label == track.label ? sighting.score : -sighting.score;
  track.label_lead = std::min(track.label_lead + change, greatest_lead);
  if (track.label_lead < 0) {
    track.label = sighting.label;
    track.label_lead = -track.label_lead;
  }
}

void doubt_cut_sides(Track& track, int width, int height) {
  const auto is_cut = [](float start, float end, int size) {
    constexpr float margin = 0.005F;
    const auto whole = static_cast<float>(size);
    return size > 0 && (start <= margin * whole || end >= (1 - margin) * whole);
  };
  if (is_cut(track.box.left, track.box.right, width)) {
    track.motion.doubt_size(0);
  }
  if (is_cut(track.box.top, track.box.bottom, height)) {
    track.motion.doubt_size(1);
  }
}

bool has_left(const Shape& shape, int width, int height) {
  return width > 0 && (shape[0] < 0 || shape[1] < 0 || shape[0] > static_cast<float>(width) ||
                       shape[1] > static_cast<float>(height));
}

}  // namespace

template <typename Condition>
void Tracker::end_if(Condition condition) {
  std::erase_if(live_, [&](int slot) {
    if (!condition(tracks_[slot])) {
      return false;
    }
    ended_.push_back(slot);
    ended_ids_.push_back(tracks_[slot].id);
    free_.push_back(slot);
    return true;
  });
}

void Tracker::update(const Frame& frame) {
  ended_.clear();
  ended_ids_.clear();
  slots_.assign(frame.reported.size(), no_slot);
  advance(frame);
  nudges_.clear();
  associate(frame, Pass::reported);
  follow_camera();
  associate(frame, Pass::weak);
  end_if([&](const Track& track) { return is_over(track, frame); });
  start_tracks(frame);
  previous_pts_ = frame.pts;
}

void Tracker::end_all() {
  ended_.clear();
  ended_ids_.clear();
  slots_.clear();
  end_if([](const Track&) { return true; });
}

void Tracker::advance(const Frame& frame) {
  if ((frame.width != width_ || frame.height != height_) && width_ > 0 && height_ > 0) {
    const float x = static_cast<float>(frame.width) / static_cast<float>(width_);
    const float y = static_cast<float>(frame.height) / static_cast<float>(height_);
    for (const int slot : live_) {
      Box& box = tracks_[slot].box;
      box = {box.left * x, box.top * y, box.right * x, box.bottom * y};
      tracks_[slot].motion.scale(x, y);
    }
  }
  width_ = frame.width;
  height_ = frame.height;

  // Over a long gap nothing can be predicted, but what stands where it stood is the same object.
  const double elapsed = std::max(frame.pts - previous_pts_, 0.0);
  after_gap_ = elapsed > std::max(keep_lost_, longest_prediction);
  for (const int slot : live_) {
    Track& track = tracks_[slot];
    if (after_gap_) {
      track.motion = Motion(shape_of(track.box));
    }
    track.motion.predict(static_cast<float>(after_gap_ ? brief_loss : elapsed));
    doubt_cut_sides(track, width_, height_);
    track.matched = false;
  }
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
  const float odds = pass == Pass::weak ? weak_odds : 1;
  for (const int slot : rows_) {
    assignment_.add_row(make_offers(tracks_[slot], sightings, odds));
  }
  for (int column = 0; column < count; ++column) {
    if (const int row = assignment_.row_of(column); row != Assignment::none) {
      follow(tracks_[rows_[row]], sightings[column], frame, pass);
      if (pass == Pass::reported) {
        slots_[column] = rows_[row];
      }
    }
  }
}

bool Tracker::takes_part(const Track& track, Pass pass) const {
  return pass == Pass::reported || (!track.matched && previous_pts_ - track.seen <= brief_loss);
}

std::span<const Assignment::Offer> Tracker::make_offers(const Track& track,
                                                        std::span<const Sighting> sightings,
                                                        float odds) {
  const Forecast forecast =
      track.motion.forecast(odds * (track.seen < previous_pts_ ? missed_odds : 1));
  // Every candidate is written down, and only a good one moves the end on.
  std::size_t count = 0;
  index_.for_each_near(forecast.area(), [&](int column) {
    const float gain = forecast.odds_of(shapes_[column]);
    offers_[count] = {column, gain};
    count += static_cast<int>(gain > 1) & static_cast<int>(sightings[column].group == track.group);
  });
  std::size_t kept = 0;
  for (const auto [column, gain] : std::span(offers_).first(count)) {
    const Sighting& sighting = sightings[column];
    if (!after_gap_ || overlap(track.box, sighting.box) >= same_place_overlap) {
      offers_[kept++] = {column,
                         std::log(gain * (sighting.label == track.label ? 1 : other_label_odds))};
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

void Tracker::follow(Track& track, const Sighting& sighting, const Frame& frame, Pass pass) {
  const Nudge nudge =
      track.motion.correct(shape_of(sighting.box), 2 - strength(sighting.score, frame.confidence));
  // A young or refound track's correction says more about itself than about the camera.
  if (track.seen == previous_pts_ && track.seen - track.born > brief_loss &&
      nudges_.size() < most_witnesses) {
    nudges_.push_back(nudge);
  }
  track.box = sighting.box;
  track.seen = frame.pts;
  track.matched = true;
  if (pass == Pass::reported) {
    believe(track, sighting, frame);
  }
}

// One box in the upper half of the reported scores confirms a track, and so do any three.
void Tracker::believe(Track& track, const Sighting& sighting, const Frame& frame) {
  track.reported = frame.pts;
  vote(track, sighting);
  if (track.id == 0) {
    track.belief += std::max(2 * strength(sighting.score, frame.confidence), 0.34F);
    track.id = track.belief >= 1 ? ++last_id_ : 0;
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

bool Tracker::is_over(const Track& track, const Frame& frame) const {
  // Else clutter that a track has latched on to would hold a zone occupied for good.
  if (frame.pts - track.reported > std::max(longest_weak_run, keep_lost_)) {
    return true;
  }
  if (track.matched) {
    return false;
  }
  const bool doubtful = track.id == 0 || has_left(track.motion.shape(), width_, height_);
  return frame.pts - track.seen >= (doubtful ? std::min(brief_loss, keep_lost_) : keep_lost_);
}

void Tracker::start_tracks(const Frame& frame) {
  make_room(std::ranges::count(slots_, no_slot));
  for (int index = 0; index < std::ssize(slots_) && live_.size() < track_limit; ++index) {
    if (slots_[index] != no_slot || is_duplicate(frame, index)) {
      continue;
    }
    const Sighting& sighting = frame.reported[index];
    Track track{.motion = Motion(shape_of(sighting.box)),
                .box = sighting.box,
                .group = sighting.group,
                .label = sighting.label,
                .born = frame.pts,
                .seen = frame.pts,
                .matched = true};
    believe(track, sighting, frame);
    if (free_.empty()) {
      free_.push_back(static_cast<int>(tracks_.size()));
      tracks_.push_back(track);
    }
    slots_[index] = free_.back();
    free_.pop_back();
    tracks_[slots_[index]] = track;
    live_.push_back(slots_[index]);
  }
}

// NMS works within a class, so one vehicle can come as both a car and a truck.
bool Tracker::is_duplicate(const Frame& frame, int index) const {
  const Sighting& sighting = frame.reported[index];
  for (int other = 0; other < std::ssize(slots_); ++other) {
    if (slots_[other] != no_slot && frame.reported[other].group == sighting.group &&
        overlap(frame.reported[other].box, sighting.box) > same_object_overlap) {
      return true;
    }
  }
  return false;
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
