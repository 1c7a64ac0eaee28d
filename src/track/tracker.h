#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "track/assignment.h"
#include "track/centre_index.h"
#include "track/serials.h"
#include "track/track.h"

namespace saccade::track {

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
    std::span<const Sighting> ignored;   // They get no tracks, but may hide objects that have one.
    const SavedTracks* saved = nullptr;  // With this, only the sightings' own ids confirm tracks.
    Box region{0, 0, 1, 1};
  };

  // What a track was like when it ended.
  struct Ending {
    int slot = 0;
    bool lost = false;
    std::optional<WayOut> way_out;
  };

  static constexpr int no_slot = -1;
  static constexpr std::size_t track_limit = 2000;

  // Seconds for which a stationary object may be absent with nothing to explain it.
  static constexpr double stationary_timeout = 5;

  explicit Tracker(double keep_lost) : keep_lost_(keep_lost) {}

  void update(const Frame& frame);
  void interrupt();  // Ends the tracks that are not stationary. The wait counts against no other.
  void end_all();

  // What the last call did. Slots that ended may already hold new tracks.
  std::span<const Ending> ended() const { return ended_; }
  const Serials& serials() const { return serials_; }
  std::span<const int> slots() const { return slots_; }  // For each reported box.
  std::span<const int> weak_slots() const { return weak_slots_; }

  const Track& track(int slot) const { return tracks_[slot]; }
  std::span<const int> live() const { return live_; }
  std::size_t size() const { return live_.size(); }
  double interval() const { return interval_; }  // Between the last two frames.

 private:
  enum class Pass { reported, weak };

  void advance(const Frame& frame);
  void find_tracks(const Frame& frame);
  void follow_saved_tracks(const Frame& frame);
  int unmatched_slot(std::int64_t id) const;
  bool is_awaited(const Track& track, const Frame& frame) const;
  void associate(const Frame& frame, Pass pass);
  bool takes_part(const Track& track, Pass pass) const;
  bool is_sought_in_place(const Track& track, Pass pass) const;
  std::span<const Assignment::Offer> make_offers(const Track& track,
                                                 std::span<const Sighting> sightings, Pass pass);
  std::size_t find_by_motion(const Forecast& forecast);
  std::size_t find_by_appearance(const Track& track, const Forecast& forecast,
                                 std::span<const Sighting> sightings);
  bool is_recognisable(const Track& track) const;
  bool is_echo(const Sighting& sighting, Pass pass) const;
  bool continues_a_track(const Box& box) const;
  void follow(Track& track, const Sighting& sighting, const Frame& frame, Pass pass);
  void believe(Track& track, const Sighting& sighting, const Frame& frame);
  void follow_camera();
  void drop_young_twins(const Frame& frame);
  void find_parts(const Frame& frame, Pass pass);
  void explain_absences(const Frame& frame);
  float cover_of(const Track& track, const Frame& frame) const;
  bool is_over(const Track& track, const Frame& frame) const;
  void start_tracks(const Frame& frame);
  void learn_appearances(const Frame& frame);
  Track* find_twin(const Sighting& sighting);
  void make_room(std::size_t wanted);

  template <typename Condition>
  void end_if(Condition condition);

  double keep_lost_;
  std::vector<Track> tracks_;
  std::vector<int> live_;  // Oldest first.
  std::vector<int> free_;
  std::vector<Ending> ended_;
  Serials serials_;
  std::vector<int> slots_;
  std::map<int, SimilarityScale> scales_;  // By the group of labels.
  std::int64_t last_id_ = 0;
  std::int64_t last_serial_ = 0;
  double pts_ = 0;
  double previous_pts_ = 0;
  double interval_ = 0;
  bool after_gap_ = false;
  bool interrupted_ = false;
  bool keeps_ids_ = false;
  int width_ = 0;
  int height_ = 0;
  Box region_{0, 0, 1, 1};
  Box view_;  // That region in pixels.

  // Scratch space, kept so that a frame allocates nothing.
  std::vector<Shape> shapes_;
  std::vector<int> rows_;
  std::vector<int> weak_slots_;
  std::vector<Nudge> nudges_;
  std::vector<Assignment::Offer> offers_;
  CentreIndex index_;
  Assignment assignment_;
};

}  // namespace saccade::track
