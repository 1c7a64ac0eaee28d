#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "track/assignment.h"
#include "track/centre_index.h"
#include "track/motion.h"
#include "track/options.h"

namespace saccade::track {

// A detection, with its numbers from the LabelTable.
struct Sighting {
  Box box;
  float score = 0;
  int label = 0;
  int group = 0;
};

struct Track {
  Motion motion;
  std::int64_t id = 0;  // 0 until it is confirmed.
  Box box;              // The last that it was given.
  int group = 0;
  int label = 0;         // What it has mostly been called.
  float label_lead = 0;  // By how much, in scores.
  float belief = 0;      // It is confirmed at 1.
  double born = 0;
  double seen = 0;
  double reported = 0;   // When it last had a box that was not weak.
  bool matched = false;  // In the current frame.
};

// ByteTrack's association: reported boxes are offered to every track, then weak boxes to the tracks
// left over. A track lives in a slot, which a later track may take once it has ended.
class Tracker {
 public:
  struct Frame {
    double pts = 0;
    int width = 0;  // 0 when it is not known.
    int height = 0;
    float confidence = 0;
    std::span<const Sighting> reported;  // Best first.
    std::span<const Sighting> weak;
  };

  static constexpr int no_slot = -1;
  static constexpr std::size_t track_limit = 2000;

  explicit Tracker(double keep_lost) : keep_lost_(keep_lost) {}

  void update(const Frame& frame);
  void end_all();

  // What the last call did. Slots that ended may already hold new tracks.
  std::span<const int> ended() const { return ended_; }
  std::span<const std::int64_t> ended_ids() const { return ended_ids_; }
  std::span<const int> slots() const { return slots_; }  // For each reported box.

  const Track& track(int slot) const { return tracks_[slot]; }
  std::size_t size() const { return live_.size(); }

 private:
  enum class Pass { reported, weak };

  void advance(const Frame& frame);
  void associate(const Frame& frame, Pass pass);
  bool takes_part(const Track& track, Pass pass) const;
  std::span<const Assignment::Offer> make_offers(const Track& track,
                                                 std::span<const Sighting> sightings, float odds);
  void follow(Track& track, const Sighting& sighting, const Frame& frame, Pass pass);
  void believe(Track& track, const Sighting& sighting, const Frame& frame);
  void follow_camera();
  bool is_over(const Track& track, const Frame& frame) const;
  void start_tracks(const Frame& frame);
  bool is_duplicate(const Frame& frame, int index) const;
  void make_room(std::size_t wanted);

  template <typename Condition>
  void end_if(Condition condition);

  double keep_lost_;
  std::vector<Track> tracks_;
  std::vector<int> live_;  // Oldest first.
  std::vector<int> free_;
  std::vector<int> ended_;
  std::vector<std::int64_t> ended_ids_;
  std::vector<int> slots_;
  std::int64_t last_id_ = 0;
  double previous_pts_ = 0;
  bool after_gap_ = false;
  int width_ = 0;
  int height_ = 0;

  // Scratch space, kept so that a frame allocates nothing.
  std::vector<Shape> shapes_;
  std::vector<int> rows_;
  std::vector<Nudge> nudges_;
  std::vector<Assignment::Offer> offers_;
  CentreIndex index_;
  Assignment assignment_;
};

}  // namespace saccade::track
