#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/shared.h"
#include "result/frame_result.h"
#include "track/events.h"

namespace saccade::sink {

using result::FrameCounts;
using result::FrameResult;
using result::InFlightToken;
using result::ModelInfo;
using result::Source;
using result::SourceChange;
using result::SourceEnd;
using result::SourceState;
using result::Tags;

// For the metrics and the closing summary. Counts are of records, or of files for evidence.
struct SinkStatus {
  std::string name;  // Unique in a run, with no secret.
  bool healthy = true;
  std::int64_t delivered = 0;
  std::int64_t dropped = 0;
  std::int64_t waiting = 0;
  std::size_t stored_bytes = 0;  // On disk, in a spool or as evidence.
};

// A camera as it is now, whether or not it gives frames.
struct CameraSummary {
  std::string name;
  SourceState state = SourceState::waiting;
  Shared<result::RuleOptions> rules;
  std::vector<result::RuleCounts> counts;
  std::optional<result::Privacy> privacy;  // Nothing between two of its runs.
};

class FrameRecords;

// Takes each source's frames and changes in order and then its end. Calls come one at a time, from
// a few threads that every source shares, so each must be quick. A sink may join a run at any
// point. After it has thrown it is not called again.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual bool needs_pictures() const { return false; }
  virtual bool needs_packets() const { return false; }

  // Whether the run is worth going on with for this sink alone.
  virtual bool keeps_results() const { return true; }

  // --resume trusts a file's `done`, and cannot check videos, evidence or spools. So a source's end
  // comes to sinks in this order, and the rest wait until the `media` have dropped its token.
  enum class Turn { media, spool, last };
  virtual Turn turn() const { return Turn::last; }

  // Why some of that source is missing here, or nothing. Asked once, after its end, of the sinks
  // whose turn is not the last.
  virtual std::optional<std::string> take_loss(const Source& /*source*/) { return std::nullopt; }

  // Comes to every sink before any is given the event, to fill in `picture`, `clip` and
  // `clip_offset`. The frame is the one that reports it, and null at a source's change or end.
  virtual void name_evidence(const Source& /*source*/, result::Event& /*event*/,
                             const Frame* /*frame*/) {}

  virtual void write(const FrameResult& result) = 0;
  // What a run calls. A sink that writes records overrides it, and shares their text.
  virtual void write_records(const FrameResult& result, FrameRecords& /*records*/) {
    write(result);
  }
  virtual void change(const SourceChange& /*change*/) {}
  virtual void end(const SourceEnd& end) = 0;

  // A reload has changed the model. A few results from the old one may still follow.
  virtual void change_model(const ModelInfo& /*model*/) {}

  // Called whenever no more results are ready.
  virtual void flush() {}

  // Within half a second once the process is shutting down.
  virtual void close() {}

  // Safe on any thread.
  virtual std::optional<SinkStatus> status() const { return std::nullopt; }

  // A sink that follows the cameras is shown them all, a few times a second. These two come on
  // another thread than the rest, even after close(), and must not throw.
  virtual bool follows_cameras() const { return false; }
  virtual void show_cameras(std::span<const CameraSummary> /*cameras*/) {}
};

}  // namespace saccade::sink
