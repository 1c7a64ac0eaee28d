#include "saccade/frame_reader.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "embed/configuration.h"
#include "embed/hosting.h"
#include "embed/translation.h"
#include "service/service.h"

namespace saccade {
namespace {

using std::chrono::milliseconds;

// Keeps frames until they are asked for. Their tokens hold the sources back, and so bound it.
class FrameQueue final : public sink::Sink {
 public:
  // Before the first result.
  void set_labels(std::vector<std::string> labels) { labels_ = std::move(labels); }

  void write(const result::FrameResult& result) override {
    Pending& pending = pending_[result.source->id];
    FrameWithEvents frame{embed::translate(result, labels_), std::exchange(pending.events, {})};
    add_events(frame.events, *result.source, result.events);
    // A file's frame waits for the next, because the last one must carry the events of the end.
    if (result.source->when_full == WhenFull::wait) {
      push(std::exchange(pending.frame, std::move(frame)), result.token);
    } else {
      push(std::move(frame), result.token);
    }
  }

  void change(const result::SourceChange& change) override {
    add_events(pending_[change.source->id].events, *change.source, change.events);
  }

  void end(const result::SourceEnd& end) override {
    std::optional<FrameWithEvents> last = std::move(pending_[end.source->id].frame);
    pending_.erase(end.source->id);
    if (last) {
      add_events(last->events, *end.source, end.events);
    }
    if (end.state == result::SourceState::failed) {
      const std::lock_guard lock(mutex_);
      first_failure_ = failures_++ == 0 ? end.source->name + ": " + end.cause : first_failure_;
    }
    push(std::move(last), end.token);
  }

  std::optional<FrameWithEvents> take(milliseconds timeout) {
    Entry entry;  // Its token ends after the lock does.
    std::unique_lock lock(mutex_);
    if (!pushed_.wait_for(lock, timeout, [&] { return !entries_.empty(); })) {
      return std::nullopt;
    }
    entry = std::move(entries_.front());
    entries_.pop_front();
    return std::move(entry.frame);
  }

  // From now on, frames are dropped.
  void abandon() {
    std::deque<Entry> dropped;
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    dropped.swap(entries_);
  }

  std::string failure() const {
    const std::lock_guard lock(mutex_);
    if (failures_ == 0) {
      return "a sink has failed; the log has the cause";
    }
    return failures_ == 1 ? first_failure_
                          : fmt::format("{} sources failed, first {}", failures_, first_failure_);
  }

 private:
  struct Pending {
    std::optional<FrameWithEvents> frame;
    std::vector<RuleEvent> events;
  };

  struct Entry {
    FrameWithEvents frame;
    result::InFlightToken token;
  };

  static void add_events(std::vector<RuleEvent>& to, const result::Source& source,
                         const std::vector<result::Event>& events) {
    for (const result::Event& event : events) {
      to.push_back(embed::translate(source, event));
    }
  }

  void push(std::optional<FrameWithEvents> frame, const result::InFlightToken& token) {
    const std::lock_guard lock(mutex_);
    if (frame && !abandoned_) {
      entries_.push_back({std::move(*frame), token});
      pushed_.notify_one();
    }
  }

  std::vector<std::string> labels_;
  std::map<std::size_t, Pending> pending_;  // By source. A sink's calls come one at a time.
  mutable std::mutex mutex_;
  std::condition_variable pushed_;
  std::deque<Entry> entries_;
  bool abandoned_ = false;
  int failures_ = 0;
  std::string first_failure_;
};

}  // namespace

class FrameReader::State {
 public:
  explicit State(const Configuration::Contents& contents)
      : service_({.config = embed::for_embedding(service::expand(contents.config)),
                  .state_folder = contents.state_folder,
                  .sinks = {queue_},
                  .before_outputs = [this](const pipeline::Resources& resources, sink::Outputs&) {
                    queue_->set_labels(resources.model->labels);
                  }}) {}

  std::optional<FrameWithEvents> next(milliseconds timeout) {
    // Nothing announces the end or a failed device, so they are looked for this often.
    constexpr milliseconds interval(5);
    const auto start = std::chrono::steady_clock::now();
    milliseconds left = timeout;
    do {
      if (std::optional<FrameWithEvents> frame = queue_->take(std::min(left, interval))) {
        return frame;
      }
      look_for_end();
      left = timeout - duration_cast<milliseconds>(std::chrono::steady_clock::now() - start);
    } while (!ended_ && left > milliseconds::zero());
    return std::nullopt;
  }

  bool ended() const { return ended_; }

  // False when the device has failed, and then the service could wait for it for ever.
  bool close() {
    ended_ = true;
    queue_->abandon();
    service_.stop();
    while (!service_.fatal_fault()) {
      if (service_.wait_for(milliseconds(100))) {
        service_.finish();
        return true;
      }
    }
    return false;
  }

 private:
  // Every frame in the queue has a token, so the service ends only once they have all been taken.
  void look_for_end() {
    const std::optional<std::string> fault = service_.fatal_fault();
    if ((fault || service_.wait_for({})) && !ended_.exchange(true) &&
        (fault || !service_.finish())) {
      throw Error(fault.value_or(queue_->failure()));
    }
  }

  const std::shared_ptr<FrameQueue> queue_ = std::make_shared<FrameQueue>();
  service::Service service_;
  std::atomic<bool> ended_ = false;
};

FrameReader::FrameReader(const Configuration& configuration) {
  const Configuration::Contents& contents = *configuration.contents_;
  if (contents.config.sources.empty()) {
    throw ConfigError("there is nothing to read: name a file, a folder or a camera");
  }
  embed::set_up_log(contents.config);
  const embed::PipeSignalBlock block;
  const embed::CurrentGpuGuard guard;
  state_ = embed::with_public_errors([&] { return std::make_unique<State>(contents); });
}

FrameReader::~FrameReader() {
  try {
    const embed::CurrentGpuGuard guard;
    if (state_->close()) {
      state_.reset();
    } else {
      [[maybe_unused]] const State* left_running = state_.release();
    }
  } catch (const std::exception& error) {
    log::write(log::Level::error, error.what());
  }
}

std::optional<FrameWithEvents> FrameReader::next(milliseconds timeout) {
  return state_->next(timeout);
}

bool FrameReader::ended() const {
  return state_->ended();
}

void FrameReader::close() {
  state_->close();
}

}  // namespace saccade
