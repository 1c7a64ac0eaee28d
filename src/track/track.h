#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "track/appearance.h"
#include "track/body.h"
#include "track/label_table.h"
#include "track/motion.h"
#include "track/way_out.h"

namespace saccade::track {

// A detection, with its numbers from the LabelTable.
struct Sighting {
  Box box;
  float score = 0;
  int label = 0;
  int group = 0;
  Role role = Role::none;
  std::int64_t saved_id = 0;
  std::span<const float> appearance;  // A unit vector, or empty.
};

// What is known of one object. The Tracker decides which boxes are its own, and when it ends.
struct Track {
  // Where it was a moment ago.
  struct Mark {
    Box box;
    double pts = 0;
  };

  Track(const Sighting& first, double pts);

  // Gives the correction that its motion needed. `doubt` is as for Motion::correct().
  Nudge follow(const Sighting& sighting, double pts, float doubt, bool is_weak);

  // It had a weak box, of which nothing more is known.
  void glimpse(double pts);

  // A running majority vote on its label, in which this box stands for that many seconds.
  void vote(const Sighting& sighting, double seconds);

  void scale(float horizontal, float vertical);

  // Where it may be by then if it has stopped or turned, or has been following another's boxes.
  Forecast forecast_off_course(double pts) const;

  // Whether that box is where it would be by then: all of it, or a part that is not hidden.
  bool is_in_place(const Box& other, double pts) const;

  // Whether that box can be its own, although the label is of another group.
  bool fits(const Box& other) const;

  // Whether the two are one object that a detector has given two labels, or one label twice.
  bool is_twin(const Box& own, const Sighting& other) const;

  // The share of it that another object's box may be hiding at that time. `stopped` is when the
  // other came to rest, if it is stationary.
  float share_hidden_by(const Sighting& other, std::optional<double> stopped, double pts) const;

  // How it leaves that region of a picture of that size, if it is never seen again.
  std::optional<WayOut> way_out(int width, int height, const Box& region, double interval) const;

  // Unseen for more than a moment, with nothing to explain it.
  bool is_lost() const;

  Motion motion;
  Body body;
  Appearance appearance;
  std::int64_t id = 0;      // 0 until it is confirmed.
  std::int64_t serial = 0;  // From its birth.
  Box box;                  // The last that it was given.
  int label;                // What it has mostly been called.
  int group;
  Role role;
  float label_lead = 0;  // By how much, in scores times seconds.
  float belief = 0;      // It is confirmed at 1.
  double born;
  double seen;
  double reported;  // When it last had a box that was not weak.
  double trusted;   // When it last had one, or was last seen stationary.
  Mark earlier;
  Mark later;
  bool matched = true;  // In the current frame.

  // For a stationary object.
  double unexplained = 0;  // Seconds of its absence. For any other object, all of them.
  bool covered = false;    // Other boxes explain its absence from the current frame.
  float usual_cover = 0;   // The share of it that lies within other boxes while it is seen.
  int cover_samples = 0;
  double cover_sampled = 0;
};

}  // namespace saccade::track
