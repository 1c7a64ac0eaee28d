#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <variant>
#include <vector>

#include "base/mailbox.h"
#include "base/recorder.h"
#include "pipeline/batcher.h"
#include "pipeline/reorder_buffer.h"
#include "pipeline/source_run.h"
#include "sink/outputs.h"
#include "track/analyser.h"

namespace saccade::pipeline {

struct DeliveryCounts {
  std::int64_t frames = 0;
  std::int64_t detections = 0;
  std::size_t done = 0;
  std::size_t failed = 0;
  std::size_t stopped = 0;
  std::int64_t events = 0;
  // Summed by name over the sources that have ended, for the first 100 names.
  std::vector<track::RuleCounts> rules;
};

// Puts each source's results back in order, runs its tracker and rules, and hands them to the
// outputs, on a thread of its own so that no lane waits for a write.
class Delivery {
 public:
  struct Callbacks {
    std::function<void()> outputs_dead;
    // A camera has given its `max_frames`.
    std::function<void(const SourceRun&)> satisfied;
    // A source's last record is written.
    std::function<void(const SourceRun&)> concluded;
  };

  // The outputs are this object's alone until it is destroyed. The recorder may be null.
  Delivery(sink::Outputs& outputs, Recorder* recorder, std::string run_id, Callbacks callbacks);
  ~Delivery();

  // Before anything else of that source.
  void begin(std::shared_ptr<SourceRun> run);

  // Pixels that no sink will see go back to their pool at once.
  void post(std::vector<Job> jobs);

  // A change takes a place in its source's sequence, as a job does.
  void post(sink::SourceChange change, std::int64_t sequence);

  // `end.frames` is how many places the source has taken: the end follows the last of them.
  void post(sink::SourceEnd end);

  // Waits until that has been called between two results, and passes on what it throws.
  void change_outputs(const std::function<void(sink::Outputs&)>& change);

  // Waits until what was posted so far is written, and ends the thread.
  void finish();

  bool needs_pictures() const { return needs_pictures_; }
  bool needs_packets() const { return needs_packets_; }
  DeliveryCounts counts() const;

 private:
  using Step = std::variant<Job, sink::SourceChange>;

  struct Progress {
    std::shared_ptr<SourceRun> run;
    std::unique_ptr<track::Analyser> analyser;
    ReorderBuffer<Step> steps;
    std::int64_t written = 0;
    bool cut_short = false;  // A file's frame was not analysed.
    std::optional<sink::SourceEnd> end;
  };

  struct Message {
    int frames = 0;
    std::function<void()> act;
  };

  void work();
  void accept(std::size_t source, std::int64_t sequence, Step step);
  void advance(std::size_t source);
  void deliver(Progress& progress, Job& job);
  void deliver(Progress& progress, sink::SourceChange& change);
  void analyse(Progress& progress, sink::FrameResult& result);
  std::vector<track::Event> end_tracks(Progress& progress, const sink::Source& source);
  void issue(Progress& progress, const sink::Source& source, std::vector<track::Event>& events);
  void conclude(Progress& progress);
  void note_needs();

  sink::Outputs& outputs_;
  Recorder* const recorder_;
  const std::string run_id_;
  const Callbacks callbacks_;
  std::atomic<bool> needs_pictures_ = false;
  std::atomic<bool> needs_packets_ = false;
  Mailbox<Message> mailbox_;
  std::map<std::size_t, Progress> sources_;
  mutable std::mutex counts_mutex_;
  DeliveryCounts counts_;
  std::jthread thread_;
};

}  // namespace saccade::pipeline
