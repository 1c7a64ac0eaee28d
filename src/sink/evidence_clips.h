#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "sink/evidence_saver.h"
#include "video/packet_history.h"

namespace saccade::sink {

// One source's clips, from the event that names each until its post-roll has passed. Time is the
// video's own, so a file gives the same clips at any speed.
class SourceClips {
 public:
  // The source must have packets.
  SourceClips(const Source& source, const EvidenceOptions& options, EvidenceSaver& saver);

  // The clip that will show the event, which may be an earlier event's. Empty when the codec cannot
  // be put in a clip.
  std::string name(const track::Event& event);

  // Call it for each result, after naming its events.
  void follow(const FrameResult& result);

  // Saves every open clip with what there is. Later ones will not reach back past this point.
  void interrupt(const Hold& hold);

 private:
  struct Clip {
    std::string path;
    double first_pts = 0;  // Of its events.
    double last_pts = 0;
    std::optional<video::Stretch> stretch;
    bool grown = true;  // Since its stretch was set.
  };

  bool can_make_clips();
  bool can_share(const Clip& clip, const track::Event& event) const;
  void place_clips();
  void save_oldest(const Hold& hold);

  std::shared_ptr<const Source> source_;
  const EvidenceOptions& options_;
  EvidenceSaver& saver_;
  video::PacketHistory history_;
  std::deque<Clip> open_;
  double packet_lead_ = 0;  // Of the packets' clock over the frames' pts, at the last frame.
  bool codec_reported_ = false;
};

}  // namespace saccade::sink
