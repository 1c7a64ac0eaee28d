#include "embed/callback_sink.h"

#include <utility>

#include "embed/translation.h"

namespace saccade::embed {

CallbackSink::CallbackSink(Callbacks callbacks, Owner owner)
    : callbacks_(std::move(callbacks)), owner_(std::move(owner)), thread_([this] { work(); }) {}

CallbackSink::~CallbackSink() {
  finish();
}

void CallbackSink::finish() {
  tasks_.close();
  thread_ = {};
}

// The hold bounds the queue: a source gets no further ahead while its results wait here.
template <typename Result>
void CallbackSink::post(const std::function<void(const Result&)>& callback, Result result,
                        sink::Hold hold) {
  if (callback) {
    post([&callback, result = std::move(result), hold = std::move(hold)] { callback(result); });
  }
}

void CallbackSink::post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    ++unfinished_;
  }
  tasks_.put(std::move(task));
}

void CallbackSink::post_events(const sink::Source& source, const std::vector<track::Event>& events,
                               const sink::Hold& hold) {
  for (const track::Event& event : events) {
    post(callbacks_.on_event, translate(source, event), hold);
  }
}

void CallbackSink::write(const sink::FrameResult& result) {
  if (callbacks_.on_frame) {
    post(callbacks_.on_frame, translate(result, labels_), result.hold);
  }
  post_events(*result.source, result.events, result.hold);
}

void CallbackSink::change(const sink::SourceChange& change) {
  post_events(*change.source, change.events, nullptr);
  post(callbacks_.on_source, translate(change), nullptr);
}

void CallbackSink::end(const sink::SourceEnd& end) {
  post_events(*end.source, end.events, end.hold);
  // One task, so that nobody sees the pipeline idle before the host has added its next source.
  post([this, source = end.source, update = translate(end), hold = end.hold] {
    owner_.source_ended(*source);
    if (callbacks_.on_source) {
      callbacks_.on_source(update);
    }
  });
}

void CallbackSink::work() {
  while (std::optional<Task> task = tasks_.take()) {
    try {
      if (!failure_) {
        (*task)();
      }
    } catch (...) {
      owner_.callback_failed();
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    task.reset();
    const std::lock_guard lock(mutex_);
    if (--unfinished_ == 0) {
      idled_.notify_all();
    }
  }
}

bool CallbackSink::wait_until_idle(std::chrono::milliseconds timeout,
                                   const std::function<bool()>& condition) {
  std::unique_lock lock(mutex_);
  return idled_.wait_for(lock, timeout, [&] { return unfinished_ == 0 && condition(); });
}

void CallbackSink::rethrow_failure() const {
  const std::lock_guard lock(mutex_);
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

}  // namespace saccade::embed
