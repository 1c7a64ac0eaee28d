#pragma once

#include <chrono>
#include <functional>

#include "base/threads/task_thread.h"
#include "saccade/pipeline.h"
#include "sink/sink.h"

namespace saccade::embed {

// Calls the host's callbacks on a thread of its own. On the dispatcher's thread, one that added a
// source could wait for that very thread.
class CallbackSink final : public sink::Sink {
 public:
  // Both are called on the callbacks' thread.
  struct Owner {
    std::function<void(const result::Source&)> source_ended;  // Before the host hears of it.
    std::function<void()> callback_failed;
  };

  CallbackSink(Callbacks callbacks, Owner owner);

  // Before the first result.
  void set_labels(std::vector<std::string> labels) { labels_ = std::move(labels); }

  void write(const result::FrameResult& result) override;
  void change(const result::SourceChange& change) override;
  void end(const result::SourceEnd& end) override;

  // Whether, within that time, the condition holds while no callback runs or waits to run.
  bool wait_until_idle(std::chrono::milliseconds timeout, const std::function<bool()>& condition) {
    return thread_.wait_until_idle(timeout, condition);
  }

  // Runs the callbacks that are left, and no more afterwards.
  void finish() { thread_.finish(); }

  bool is_own_thread() const { return thread_.is_own_thread(); }
  void rethrow_failure() const { thread_.rethrow(); }

 private:
  template <typename Result>
  void post(const std::function<void(const Result&)>& callback, Result result,
            result::InFlightToken token);
  void post(std::function<void()> call);
  void post_events(const result::Source& source, const std::vector<result::Event>& events,
                   const result::InFlightToken& token);

  const Callbacks callbacks_;
  const Owner owner_;
  std::vector<std::string> labels_;
  TaskThread thread_;
};

}  // namespace saccade::embed
