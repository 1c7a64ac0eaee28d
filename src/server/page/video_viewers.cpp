#include "server/page/video_viewers.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "server/page/messages.h"
#include "video/mp4/remuxer.h"
#include "video/packets/packet.h"

namespace saccade::server::page {

using Clock = std::chrono::steady_clock;

class VideoViewers::Viewer {
 public:
  Viewer(VideoViewers& owner, const std::shared_ptr<video::PacketFeed>& feed, std::string source,
         sink::RecordFormat format, std::shared_ptr<const result::CurrentPrivacy> privacy)
      : max_wait_(owner.max_wait_),
        feed_(feed),
        source_(std::move(source)),
        format_(std::move(format)),
        privacy_(std::move(privacy)),
        subscription_(feed->subscribe([this, &owner](const video::SharedPacket& packet) {
          if (packet) {
            put(packet);
            owner.wake();
          }
        })) {}

  const std::shared_ptr<Stream>& stream() const { return stream_; }
  bool is_over() const { return feed_.expired() || !stream_->is_open(); }

  // A source that is restarted keeps its name, but not its feed.
  bool watches(const result::Source& source) const {
    return !feed_.owner_before(source.packets) && !source.packets.owner_before(feed_);
  }

  void put(const result::FrameResult& result) {
    const std::lock_guard lock(inbox_mutex_);
    if (inbox_.results.size() < most_waiting_results) {
      inbox_.results.push_back(result.without_pixels());
    }
  }

  void send() {
    try {
      // In this order, so that no packet which came after a change of privacy is sent.
      const Inbox inbox = take();
      if (privacy_ && privacy_->conceals_anything()) {
        throw Error(std::string(private_video_refusal));
      }
      send(inbox);
    } catch (const std::exception& error) {
      stream_->push(failure_message(source_, error.what()));
      stream_->finish();
    }
  }

 private:
  static constexpr std::size_t most_waiting_results = 256;
  static constexpr std::size_t most_waiting_bytes = 2 * video::PacketFeed::most_kept_bytes;

  struct Inbox {
    std::vector<video::SharedPacket> packets;
    std::size_t bytes = 0;
    std::vector<result::FrameResult> results;
  };

  void put(const video::SharedPacket& packet) {
    const std::lock_guard lock(inbox_mutex_);
    if (inbox_.bytes < most_waiting_bytes) {
      inbox_.packets.push_back(packet);
      inbox_.bytes += packet->size;
    }
  }

  Inbox take() {
    const std::lock_guard lock(inbox_mutex_);
    return std::exchange(inbox_, {});
  }

  bool is_too_slow() {
    if (stream_->backlog() <= allowed_backlog) {
      behind_since_.reset();
    } else if (!behind_since_) {
      behind_since_ = Clock::now();
    }
    return behind_since_ && Clock::now() - *behind_since_ >= max_wait_;
  }

  // The remuxer notices packets that were left out, and goes on from the next keyframe.
  void send(const Inbox& inbox) {
    if (is_too_slow()) {
      return;
    }
    std::string messages;
    for (const video::SharedPacket& packet : inbox.packets) {
      if (const std::optional<video::Fragment> fragment = remuxer_.remux(*packet)) {
        messages += fragment_messages(*fragment);
      }
    }
    for (const result::FrameResult& result : inbox.results) {
      if (const std::optional<double> time = remuxer_.media_time(result.frame.position)) {
        messages += result_message(format_, result, *time);
      }
    }
    if (!messages.empty()) {
      stream_->push(std::move(messages));
    }
  }

  const std::chrono::milliseconds max_wait_;
  const std::weak_ptr<video::PacketFeed> feed_;
  const std::string source_;
  const sink::RecordFormat format_;
  const std::shared_ptr<const result::CurrentPrivacy> privacy_;
  const std::shared_ptr<Stream> stream_ = make_message_stream();
  video::Remuxer remuxer_;
  std::optional<Clock::time_point> behind_since_;
  std::mutex inbox_mutex_;
  Inbox inbox_;
  video::PacketFeed::Subscription
      subscription_;  // Last: it fills the inbox for as long as it lives.
};

VideoViewers::VideoViewers(std::chrono::milliseconds max_wait) : max_wait_(max_wait) {}

VideoViewers::~VideoViewers() {
  close();
}

std::shared_ptr<Stream> VideoViewers::add(const std::shared_ptr<video::PacketFeed>& feed,
                                          std::string source, sink::RecordFormat format,
                                          std::shared_ptr<const result::CurrentPrivacy> privacy) {
  const auto viewer = std::make_shared<Viewer>(*this, feed, std::move(source), std::move(format),
                                               std::move(privacy));
  const std::lock_guard lock(mutex_);
  if (closed_) {
    throw HttpError(503, "the run is ending");
  }
  const auto open = std::ranges::count_if(viewers_, [](auto& other) { return !other->is_over(); });
  if (std::cmp_greater_equal(open, most_viewers)) {
    throw HttpError(503, fmt::format("too many viewers: the limit is {} of video", most_viewers));
  }
  viewers_.push_back(viewer);
  count_ = viewers_.size();
  wake();
  return viewer->stream();
}

// The thread is not woken for a result: it goes out with the next packet, or after the next wait.
void VideoViewers::write(const result::FrameResult& result) {
  if (count_ == 0) {
    return;
  }
  const std::lock_guard lock(mutex_);
  for (const auto& viewer : viewers_) {
    if (viewer->watches(*result.source)) {
      viewer->put(result);
    }
  }
}

void VideoViewers::end(const result::Source& source) {
  const std::lock_guard lock(mutex_);
  for (const auto& viewer : viewers_) {
    if (viewer->watches(source)) {
      viewer->stream()->finish();
    }
  }
}

void VideoViewers::close() {
  Viewers left;
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    left.swap(viewers_);
    count_ = 0;
  }
  thread_.finish();
  for (const auto& viewer : left) {
    viewer->stream()->finish();
  }
}

void VideoViewers::wake() {
  if (!woken_.exchange(true)) {
    thread_.post({[this] { serve(); }});
  }
}

void VideoViewers::serve() noexcept {
  woken_ = false;
  for (const auto& viewer : take_viewers()) {
    if (viewer->is_over()) {
      viewer->stream()->finish();
    } else {
      viewer->send();
    }
  }
}

// Gives those that are over too, one last time, so that they are destroyed outside the lock.
VideoViewers::Viewers VideoViewers::take_viewers() {
  const std::lock_guard lock(mutex_);
  Viewers viewers = viewers_;
  std::erase_if(viewers_, [](const auto& viewer) { return viewer->is_over(); });
  count_ = viewers_.size();
  if (!viewers_.empty()) {
    thread_.set_alarm(Clock::now() + std::chrono::milliseconds(100), [this] { serve(); });
  }
  return viewers;
}

}  // namespace saccade::server::page
