#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pipeline/pipeline.h"

namespace saccade::bench::tune {

// When frames are due, in seconds. Each camera gives one frame in every period, at a phase of its
// own, and cameras share readers when there are more of them.
struct Schedule {
  double period = 0;
  std::vector<std::vector<double>> phases;  // For each reader that is used, ascending.
};

// As few cameras as offer that load together, with none faster than `camera_rate`.
Schedule plan_cameras(double load, double camera_rate, std::size_t readers);

// Sources that stay open from one trial to the next, because a card's decoders are slow to open.
// Each starts again at its end. One user at a time.
class OpenSources {
 public:
  // Repeats the sources until `count` are open. Throws Error, naming one that gives no frame.
  // The rate that a file states is ignored where `is_still` holds for it.
  OpenSources(std::span<const pipeline::SourceOptions> sources, std::size_t count,
              const pipeline::ReaderFactory& open_reader,
              const std::function<bool(const std::string&)>& is_still = {});
  ~OpenSources();

  std::span<const pipeline::SourceOptions> sources() const { return sources_; }

  // The first frame of each of a few sources.
  std::span<const Frame> samples() const { return samples_; }

  // The sources' mean frames a second, as they state it and as they are analysed. 0 when unknown.
  double frame_rate() const { return frame_rate_; }
  double analysed_rate() const { return analysed_rate_; }

  // Lends a source's reader, found by its name. With an empty schedule it is not paced.
  pipeline::ReaderFactory lender(Schedule schedule);

  // Of the last schedule's pace, the share that the sources kept up. Ask once the loans are back.
  // Being up to `grace_seconds` behind is a hiccup, not a backlog.
  double share_of_pace(double grace_seconds) const;

  // Decodes every source at once with nothing to take the frames. Gives frames a second.
  double measure_decoding(double seconds);

 private:
  class Loan;

  // For a reader's latest frame, in seconds from the schedule's start.
  struct Timing {
    double due = 0;
    double begun = 0;
  };

  std::vector<pipeline::SourceOptions> sources_;
  std::vector<std::unique_ptr<video::Reader>> loops_;
  std::vector<Timing> timings_;
  std::vector<Frame> samples_;
  double frame_rate_ = 0;
  double analysed_rate_ = 0;
};

}  // namespace saccade::bench::tune
