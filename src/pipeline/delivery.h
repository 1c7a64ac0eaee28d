#pragma once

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
#include "sink/outputs.h"

namespace saccade::pipeline {

struct DeliveryCounts {
  std::int64_t frames = 0;
  std::int64_t detections = 0;
  std::size_t done = 0;
  std::size_t failed = 0;
  std::size_t stopped = 0;
};

// Why a run ended early, as its unfinished sources report it.
struct Halt {
  sink::SourceState state = sink::SourceState::stopped;
  std::string cause;
};

// Puts each source's results back in order and hands them to the outputs, on a thread of its own
// so that no lane waits for a write.
class Delivery {
 public:
  struct Callbacks {
    std::function<void()> outputs_dead;
    // Asked once a source has been cut short.
    std::function<Halt()> halt;
  };

  // The outputs are this object's alone until it is destroyed. The recorder may be null.
  Delivery(sink::Outputs& outputs, Recorder* recorder, Callbacks callbacks);
  ~Delivery();

  void post(std::vector<Job> jobs);

  // `end.frames` is how many jobs the source submitted: the end follows the last of them.
  void post(sink::SourceEnd end);

  DeliveryCounts counts() const;

 private:
  struct Progress {
    ReorderBuffer<Job> jobs;
    std::int64_t written = 0;
    std::optional<sink::SourceEnd> end;
  };

  void work();
  void accept(std::vector<Job>& jobs);
  void accept(sink::SourceEnd& end);
  void advance(std::size_t source);
  void conclude(Progress& progress);

  sink::Outputs& outputs_;
  Recorder* const recorder_;
  const Callbacks callbacks_;
  Mailbox<std::variant<std::vector<Job>, sink::SourceEnd>> mailbox_;
  std::map<std::size_t, Progress> sources_;
  mutable std::mutex counts_mutex_;
  DeliveryCounts counts_;
  std::jthread thread_;
};

}  // namespace saccade::pipeline
