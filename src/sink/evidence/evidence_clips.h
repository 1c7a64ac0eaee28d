#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "sink/evidence/evidence_saver.h"
#include "video/packets/packet_history.h"

namespace saccade::sink {

// One source's clips, from the event that names each until its post-roll has passed. Time is the
// video's own, so a file gives the same clips at any speed.
class SourceClips {
 public:
  // The source must have packets.
  SourceClips(const Source& source, const EvidenceOptions& options, EvidenceSaver& saver);

  // Gives the event the clip that will show it, which may be an earlier event's, and its place
  // there. It gets none when the codec cannot be put in a clip, or its video is no longer kept. The
  // frame is the one that reports it, if any does.
  void name(result::Event& event, const Frame* frame);

  // Call it for each result, after naming its events.
  void follow(const FrameResult& result);

  // Saves every open clip with what there is. Later ones will not reach back past this point.
  void interrupt(const InFlightToken& token);

 private:
  struct Clip {
    std::string path;
    video::ClipRange stretch;
    // When its first frame is shown. Records tell of this, so sharing the clip must not move it.
    std::optional<double> start;
  };

  // A frame on both clocks, which may drift apart and take a jump differently.
  struct Mark {
    double pts = 0;
    double time = 0;  // Its packet's.
  };

  bool can_make_clips();
  std::optional<double> mark(const Frame& frame);
  double time_of(double pts) const;
  std::optional<double> start_of(const video::ClipRange& stretch) const;
  bool can_share(const Clip& clip, const Clip& own) const;
  void save_oldest(const InFlightToken& token);

  std::shared_ptr<const Source> source_;
  const EvidenceOptions& options_;
  EvidenceSaver& saver_;
  video::PacketHistory history_;
  std::deque<Clip> open_;
  std::deque<Mark> marks_;  // As far back as the history reaches.
  bool codec_reported_ = false;
};

}  // namespace saccade::sink
