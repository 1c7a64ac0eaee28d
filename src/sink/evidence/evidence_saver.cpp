#include "sink/evidence/evidence_saver.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/threads/shutdown.h"
#include "base/threads/task_thread.h"
#include "sink/annotate/concealing.h"
#include "sink/annotate/drawing.h"
#include "sink/evidence/evidence_store.h"
#include "sink/losses.h"
#include "video/image/snapshot.h"
#include "video/mp4/clip_writer.h"
#include "video/packets/packet.h"

namespace saccade::sink {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Events = std::vector<result::Event>;

// How much of the cameras' work may wait for each thread. It goes before the files' work, which
// needs no bound, because its tokens keep the files back.
constexpr std::size_t most_waiting_frames = 64;
constexpr std::size_t most_waiting_image_bytes = std::size_t{256} << 20;
constexpr std::size_t most_waiting_file_bytes = std::size_t{512} << 20;

constexpr auto shutdown_wait = 350ms;
constexpr auto last_task_wait = 40ms;
constexpr auto shutdown_poll = 20ms;
constexpr auto between_warnings = 10s;

// Whose files these are, and how many.
struct Order {
  std::shared_ptr<const Source> source;
  InFlightToken token;
  std::int64_t files = 1;
};

Events events_with_own_pictures(const Events& events) {
  Events found;
  for (const result::Event& event : events) {
    const auto same = [&](const result::Event& other) { return other.picture == event.picture; };
    if (!event.picture.empty() && std::none_of(found.begin(), found.end(), same)) {
      found.push_back(event);
    }
  }
  return found;
}

}  // namespace

// After seal() it changes no more, and logs nothing: a thread may have been left running.
class EvidenceSaver::Tally {
 public:
  void expect() {
    const std::lock_guard lock(mutex_);
    ++status_.waiting;
  }

  void saved() {
    const std::lock_guard lock(mutex_);
    if (!sealed_) {
      --status_.waiting;
      ++status_.delivered;
      status_.healthy = true;
    }
  }

  void lost(const Source& source, std::int64_t files, std::string_view cause) {
    const std::lock_guard lock(mutex_);
    if (sealed_) {
      return;
    }
    status_.waiting -= files;
    status_.dropped += files;
    status_.healthy = false;
    if (source.when_full == WhenFull::wait) {
      lost_from_files_ += files;
      losses_.note(source.id, cause);
    }
    if (Clock::now() >= next_warning_) {
      next_warning_ = Clock::now() + between_warnings;
      log::warning("{}: evidence is lost ({} files so far): {}", source.name, status_.dropped,
                   cause);
    }
  }

  Losses<std::size_t>& losses() { return losses_; }

  // Returns how many were lost from files through a fault.
  std::int64_t seal() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(sealed_, true) && status_.waiting > 0) {
      log::warning("evidence: {} files are lost: there was no time to save them", status_.waiting);
      status_.dropped += std::exchange(status_.waiting, 0);
    }
    return std::exchange(lost_from_files_, 0);
  }

  SinkStatus status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  SinkStatus status_{.name = "evidence"};
  std::int64_t lost_from_files_ = 0;
  Losses<std::size_t> losses_;
  Clock::time_point next_warning_;
  bool sealed_ = false;
};

// Each task shares in owning this, since one that is stuck on the disk outlives the saver.
class EvidenceSaver::Stages : public std::enable_shared_from_this<Stages> {
 public:
  Stages(const EvidenceOptions& options, const std::filesystem::path& folder)
      : options_(options), store_(folder, options.max_mb * 1'000'000) {}

  void survey() {
    disk_.post({[self = shared_from_this()] {
      try {
        self->store_.survey();
      } catch (const std::exception& error) {
        log::debug("evidence: {}", error.what());  // The first save tries again, and reports.
      }
    }});
  }

  void save_pictures(const FrameResult& result, const Events& events) {
    // Once scaled, a camera's picture holds nothing back.
    const Order order{result.source, result.token, std::ssize(events)};
    const Order rest{order.source,
                     order.source->when_full == WhenFull::drop ? nullptr : order.token,
                     order.files};
    const auto shown = std::make_shared<const FrameResult>(result.without_pixels());
    submit(scaling_, order, 1, [this, rest, frame = result.frame, shown, events] {
      const auto image = std::make_shared<const video::Image>(
          snapshotter_.take(frame, options_.picture_size, rest.source->device));
      for (const result::Event& event : events) {
        encode({rest.source, rest.token}, image, shown, event);
      }
    });
  }

  void save_clip(const Order& order, const std::string& path,
                 std::vector<video::SharedPacket> packets) {
    std::size_t bytes = 0;
    for (const video::SharedPacket& packet : packets) {
      bytes += packet->size;
    }
    submit(
        disk_, order, bytes,
        [this, source = order.source, path, bytes, packets = std::move(packets)] {
          if (source->is_private()) {
            throw Error("a clip is not saved once `hide` or `privacy.blur` applies to its source");
          }
          store_.save(path, bytes,
                      [&](const auto& file) { video::write_clip_file(file, packets); });
          tally_.saved();
        });
  }

  // Each queue keeps files' work in order, so this follows their pictures through all three.
  void hold_until_saved(const InFlightToken& token) {
    const auto then = [&](TaskThread& queue, std::function<void()> step) {
      return [self = shared_from_this(), &queue, token, step = std::move(step)] {
        queue.post({.run = step, .token = token});
      };
    };
    then(scaling_, then(encoding_, then(disk_, [] {})))();
  }

  void finish() {
    std::optional<Clock::time_point> deadline;
    const auto has_time = [&] {
      if (!deadline && shutting_down()) {
        deadline = Clock::now() + shutdown_wait;
      }
      return !deadline || Clock::now() < *deadline;
    };
    for (TaskThread* queue : {&scaling_, &encoding_, &disk_}) {
      while (has_time() && !queue->wait_until_idle(shutdown_poll)) {
      }
    }
    for (TaskThread* queue : {&scaling_, &encoding_, &disk_}) {
      queue->abandon(last_task_wait);
    }
  }

  Tally& tally() { return tally_; }
  std::uint64_t stored_bytes() const { return store_.stored_bytes(); }

 private:
  void encode(const Order& order, const std::shared_ptr<const video::Image>& image,
              const std::shared_ptr<const FrameResult>& shown, const result::Event& event) {
    submit(encoding_, order, image->pixels.size(), [this, order, image, shown, event] {
      video::Image drawn = *image;
      conceal(drawn.view(), *shown);
      if (options_.draw) {
        draw_event(drawn.view(), *shown, event);
      }
      write(order, event.picture, video::encode_jpeg(drawn, options_.picture_quality));
    });
  }

  void write(const Order& order, const std::string& path, std::string jpeg) {
    const std::size_t bytes = jpeg.size();
    submit(disk_, order, bytes, [this, path, jpeg = std::move(jpeg)] {
      store_.save(path, jpeg);
      tally_.saved();
    });
  }

  void submit(TaskThread& queue, const Order& order, std::size_t cost, std::function<void()> step) {
    auto guarded = [self = shared_from_this(), source = order.source, files = order.files,
                    step = std::move(step)] {
      try {
        step();
      } catch (const std::exception& error) {
        self->tally_.lost(*source, files, error.what());
      }
    };
    if (!queue.post({std::move(guarded), order.source->when_full, cost, order.token})) {
      tally_.lost(*order.source, order.files,
                  &queue == &disk_ ? "the disk is too slow" : "pictures come too fast to be made");
    }
  }

  EvidenceOptions options_;
  Tally tally_;
  video::Snapshotter snapshotter_;
  EvidenceStore store_;
  TaskThread disk_{last_task_wait, most_waiting_file_bytes};
  TaskThread encoding_{last_task_wait, most_waiting_image_bytes};
  TaskThread scaling_{last_task_wait, most_waiting_frames};
};

EvidenceSaver::EvidenceSaver(const EvidenceOptions& options, const std::filesystem::path& folder)
    : stages_(std::make_shared<Stages>(options, folder)) {
  stages_->survey();
}

EvidenceSaver::~EvidenceSaver() {
  stages_->finish();
  stages_->tally().seal();
}

void EvidenceSaver::expect_file() {
  stages_->tally().expect();
}

void EvidenceSaver::save_pictures(const FrameResult& result) {
  if (const Events events = events_with_own_pictures(result.events); !events.empty()) {
    stages_->save_pictures(result, events);
  }
}

void EvidenceSaver::save_clip(const std::shared_ptr<const Source>& source,
                              const InFlightToken& token, const std::string& path,
                              std::vector<video::SharedPacket> packets) {
  if (packets.empty()) {
    stages_->tally().lost(*source, 1, "the video has no keyframe to start a clip from");
    return;
  }
  stages_->save_clip({source, source->when_full == WhenFull::drop ? nullptr : token}, path,
                     std::move(packets));
}

void EvidenceSaver::hold_until_saved(const InFlightToken& token) {
  stages_->hold_until_saved(token);
}

std::optional<std::string> EvidenceSaver::take_loss(const Source& source) {
  return stages_->tally().losses().take(source.id);
}

void EvidenceSaver::close() {
  stages_->finish();
  if (const std::int64_t lost = stages_->tally().seal(); lost > 0) {
    throw Error(fmt::format("{} pictures or clips of evidence could not be saved", lost));
  }
}

SinkStatus EvidenceSaver::status() const {
  SinkStatus status = stages_->tally().status();
  status.stored_bytes = stages_->stored_bytes();
  return status;
}

}  // namespace saccade::sink
