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

#include "base/threads/mailbox.h"
#include "base/timing/recorder.h"
#include "pipeline/stages/result_writer.h"
#include "pipeline/stages/source_results.h"

namespace saccade::pipeline {

// The threads that take results from the runners, so that no lane waits for a tracker or a write.
// Each source belongs to one of them, which drives its SourceResults.
class ResultDispatcher {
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
  ResultDispatcher(sink::Outputs& outputs, Recorder* recorder, std::string run_id, int threads,
                   Callbacks callbacks);
  ~ResultDispatcher();

  // Before anything else of that source.
  void begin(std::shared_ptr<SourceRun> run, DeviceKey device);

  // Call it after SourceRun::edit(). The new rules and tags apply to the results that follow.
  void note_edit(std::size_t source);

  // Jobs for whole frames. Pixels that no stage or sink will see go back to their pool at once.
  void post(std::vector<Job> jobs);

  // A change takes a place in its source's sequence, as a job does.
  void post(result::SourceChange change, std::int64_t sequence);

  // `end.frames` is how many places the source has taken: the end follows the last of them.
  void post(result::SourceEnd end);

  // For the results that follow. No frame is lost, and no source restarts.
  void set_classifiers(const std::vector<ClassifierSetup>& setups);

  SecondStage& second_stage() { return second_stage_; }
  const SecondStage& second_stage() const { return second_stage_; }
  ResultWriter& writer() { return writer_; }
  const ResultWriter& writer() const { return writer_; }

  // Waits until what was posted so far is written, and ends the threads.
  void finish();

  // For how long the slowest thread has been at its present message.
  Clock::duration longest_turn() const;

 private:
  struct Message {
    int frames = 0;
    std::function<void()> act;
  };

  // One thread, and the sources that are its own.
  struct Worker {
    Mailbox<Message> mailbox;
    std::map<std::size_t, SourceResults> sources;
    std::atomic<Clock::time_point> busy_since = Clock::time_point::max();
    Classifiers classifiers;
    std::map<std::size_t, Clock::time_point> deadlines;  // By source.
    std::jthread thread;
  };

  Worker& worker_of(std::size_t source) { return workers_[source % workers_.size()]; }
  SourceResults& results_of(std::size_t source) { return worker_of(source).sources.at(source); }

  void release_unwanted(Job& job) const;
  void post_to(Worker& worker, std::vector<Job> jobs);
  void post_answers(std::vector<Answer> answers);
  void work(Worker& worker, const Row& row);
  std::optional<Message> next_message(Worker& worker);
  void advance(std::size_t source);
  void wind_up(std::size_t source);
  result::InFlightToken conclude_on_release(const result::SourceEnd& end);
  void conclude(std::size_t source);
  void warn_of_low_rate(const SourceRun& run);

  ResultWriter writer_;
  Recorder* const recorder_;
  const Callbacks callbacks_;
  std::atomic<bool> has_classifiers_ = false;
  std::mutex warning_mutex_;
  std::string last_file_warning_;
  std::vector<Worker> workers_;
  SecondStage second_stage_;
};

}  // namespace saccade::pipeline
