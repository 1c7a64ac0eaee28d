#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/mailbox.h"
#include "base/recorder.h"
#include "pipeline/attributor.h"
#include "pipeline/batcher.h"
#include "pipeline/reorder_buffer.h"
#include "pipeline/source_analysis.h"
#include "pipeline/source_run.h"
#include "sink/outputs.h"

namespace saccade::pipeline {

struct DeliveryCounts {
  std::int64_t frames = 0;
  std::int64_t still = 0;  // Among those frames.
  std::int64_t detections = 0;
  std::size_t done = 0;
  std::size_t failed = 0;
  std::size_t stopped = 0;
  std::int64_t events = 0;
  // Summed by name over the sources that have ended and the rules that were edited, for the first
  // 100 names.
  std::vector<track::RuleCounts> rules;
};

// Puts each source's results back in order, runs its tracker, its rules and its classifiers, and
// hands them to the outputs, so that no lane waits for a write. The sources are shared among a few
// threads, which take turns at the outputs.
class Delivery {
 public:
  struct Callbacks {
    std::function<void()> outputs_dead;
    // A camera has given its `max_frames`.
    std::function<void(const SourceRun&)> satisfied;
    // A source's last record is written.
    std::function<void(const SourceRun&)> concluded;
    std::function<void(const std::string& message)> classifier_failed;
  };

  // The outputs are this object's alone until it is destroyed. The recorder may be null.
  Delivery(sink::Outputs& outputs, Recorder* recorder, std::string run_id, int threads,
           Callbacks callbacks);
  ~Delivery();

  // Before anything else of that source.
  void begin(std::shared_ptr<SourceRun> run);

  // Call it after SourceRun::edit(). The new rules and tags apply to the results that follow.
  void note_edit(std::size_t source);

  // Pixels that no sink will see go back to their pool at once.
  void post(std::vector<Job> jobs);

  // A change takes a place in its source's sequence, as a job does.
  void post(sink::SourceChange change, std::int64_t sequence);

  // `end.frames` is how many places the source has taken: the end follows the last of them.
  void post(sink::SourceEnd end);

  // For the results that follow. No frame is lost, and no source restarts.
  void set_classifiers(const std::vector<ClassifierSetup>& setups);

  SecondStage& second_stage() { return second_stage_; }
  const SecondStage& second_stage() const { return second_stage_; }

  // Calls that between two results.
  void change_outputs(const std::function<void(sink::Outputs&)>& change);

  // Waits until what was posted so far is written, and ends the threads.
  void finish();

  bool needs_pictures() const { return needs_pictures_; }
  bool needs_packets() const { return needs_packets_; }
  DeliveryCounts counts() const;

  // For how long the slowest thread has been at its present message.
  Clock::duration longest_turn() const;

 private:
  using Step = Attributor::Step;

  struct Progress {
    std::shared_ptr<SourceRun> run;
    std::unique_ptr<SourceAnalysis> analysis;
    ReorderBuffer<Step> steps;
    std::unique_ptr<Attributor> attributor;  // From its first frame in a run with classifiers.
    std::int64_t written = 0;                // With those that the attributor holds.
    bool cut_short = false;                  // A file's frame, or a crop of it, was not analysed.
    std::optional<sink::SourceEnd> end;
    // What a still frame repeats: the last compared frame's boxes, from before the tracker.
    std::optional<std::vector<Detection>> last_found;
  };

  struct Message {
    int frames = 0;
    std::function<void()> act;
  };

  // One thread, and the sources that are its own.
  struct Desk {
    Mailbox<Message> mailbox;
    std::map<std::size_t, Progress> sources;
    std::atomic<Clock::time_point> busy_since = Clock::time_point::max();
    Classifiers classifiers;
    std::map<std::size_t, Clock::time_point> deadlines;  // Its attributors', by source.
    std::jthread thread;
  };

  Desk& desk_of(std::size_t source) { return desks_[source % desks_.size()]; }
  Progress& progress_of(std::size_t source) { return desk_of(source).sources.at(source); }
  template <typename Use>
  void use_outputs(const Use& use);

  void work(Desk& desk, const Row& row);
  std::optional<Message> next_message(Desk& desk);
  void post_answers(const std::vector<Answer>& answers);
  void accept(const Answer& answer);
  void post_to(Desk& desk, std::vector<Job> jobs);
  void accept(std::size_t source, std::int64_t sequence, Step step);
  void advance(std::size_t source);
  void deliver(Progress& progress, Job& job);
  void deliver(Progress& progress, sink::SourceChange& change);
  static void repeat_if_still(Progress& progress, Job& job);
  void pass_on(Progress& progress, Job& job);
  void write_attributed(Progress& progress);
  void write(Progress& progress, Job& job);
  void write(Progress& progress, sink::SourceChange& change);
  void add_to_totals(std::span<const track::RuleCounts> rules);
  void warn_of_low_rate(const SourceRun& run);
  void issue(const sink::Source& source, std::vector<track::Event>& events,
             const Frame* frame = nullptr);
  void wind_up(Progress& progress);
  sink::Hold conclude_on_release(const sink::SourceEnd& end);
  void conclude(std::size_t source);
  void note_needs();

  sink::Outputs& outputs_;
  Recorder* const recorder_;
  const std::string run_id_;
  const Callbacks callbacks_;
  std::atomic<bool> needs_pictures_ = false;
  std::atomic<bool> needs_packets_ = false;
  std::atomic<bool> has_classifiers_ = false;
  std::atomic<bool> any_alive_ = true;
  std::mutex outputs_mutex_;
  mutable std::mutex counts_mutex_;
  DeliveryCounts counts_;
  std::string last_file_warning_;  // Under the same lock.
  std::vector<Desk> desks_;
  SecondStage second_stage_;
};

}  // namespace saccade::pipeline
