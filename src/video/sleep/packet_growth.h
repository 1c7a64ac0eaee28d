#pragma once

#include <cstddef>
#include <deque>
#include <vector>

namespace saccade::video {

// Tells from the sizes of a camera's packets that something has begun to move. Their steady size
// says little, and an encoder spends its bits unevenly through a group of pictures. So the last few
// packets are compared with those at the same place in the latest groups that were quiet.
class PacketGrowth {
 public:
  // For each keyframe, with its time. `was_quiet` is about the group that ends here.
  void begin_group(std::size_t bytes, double clock, bool was_quiet);

  // For each other packet.
  void add(std::size_t bytes);

  // Whether they have grown at any time in this group. Never before one quiet group is known.
  bool has_grown() const { return has_grown_; }

  // Forgets all that it has learnt, for video of another kind.
  void reset() { *this = {}; }

 private:
  // The bytes in a group's first packets after its keyframe: in none, in one, and so on.
  using Totals = std::vector<double>;

  double usual_bytes(std::size_t end) const;

  std::deque<Totals> quiet_;
  Totals current_;
  double began_ = 0;
  double keyframe_bytes_ = 0;
  std::size_t window_ = 0;  // In packets.
  bool has_grown_ = false;
};

}  // namespace saccade::video
