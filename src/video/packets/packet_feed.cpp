#include "video/packets/packet_feed.h"

#include <algorithm>
#include <limits>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "base/log.h"
#include "video/packets/access_unit.h"
#include "video/packets/nal_units.h"
#include "video/packets/packet_store.h"
#include "video/timeline.h"

namespace saccade::video {
namespace {

constexpr double frames_averaged = 16;

std::shared_ptr<StreamFormat> copy_format(int number, const VideoStream& stream) {
  auto format = std::make_shared<StreamFormat>();
  format->number = number;
  format->parameters = copy_parameters(*stream.parameters);
  format->stream = stream;
  format->stream.parameters = format->parameters.get();
  return format;
}

// What a decoder would need to start at this packet.
std::string extradata_at(const AVPacket& packet, const AVCodecParameters& parameters) {
  std::size_t size = 0;
  if (const std::uint8_t* data =
          av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, &size)) {
    return {reinterpret_cast<const char*>(data), size};
  }
  if (has_start_codes(parameters)) {
    return updated_parameter_sets(parameters.codec_id, extradata_of(parameters), bytes_of(packet));
  }
  return std::string(extradata_of(parameters));
}

void call(const PacketFeed::Subscriber& subscriber, const SharedPacket& packet) {
  try {
    subscriber(packet);
  } catch (const std::exception& error) {
    log::debug("a subscriber missed a packet: {}", error.what());
  }
}

}  // namespace

class PacketFeed::State {
 public:
  using Entry = std::list<Subscriber>::iterator;

  explicit State(std::optional<Recording> recording)
      : keeps_all_(recording),
        store_(recording ? recording->memory : std::numeric_limits<std::size_t>::max()) {}

  void begin_stream(int number, const VideoStream& stream) {
    const std::lock_guard lock(mutex_);
    close_stream();
    format_ = copy_format(number, stream);
    timeline_.begin_stream(stream.frame_rate, stream.clock_may_jump);
    duration_ = timeline_.frame_time();
    latest_.reset();
  }

  void publish(const AVPacket& packet, std::optional<double> time) {
    const std::lock_guard lock(mutex_);
    if (!format_ || packet.size <= 0) {
      return;
    }
    const SharedPacket kept = describe(packet, time);
    remember(kept);
    tell(kept);
  }

  void end_stream() {
    const std::lock_guard lock(mutex_);
    close_stream();
  }

  Entry add(Subscriber subscriber) {
    const std::lock_guard lock(mutex_);
    for (const SharedPacket& packet : kept_) {
      call(subscriber, packet);
    }
    if (std::exchange(keeps_all_, false)) {
      forget();
    }
    return subscribers_.insert(subscribers_.end(), std::move(subscriber));
  }

  void remove(Entry entry) {
    std::list<Subscriber> destroyed_unlocked;
    const std::lock_guard lock(mutex_);
    destroyed_unlocked.splice(destroyed_unlocked.end(), subscribers_, entry);
  }

 private:
  SharedPacket describe(const AVPacket& packet, std::optional<double> time) {
    const bool key = (packet.flags & AV_PKT_FLAG_KEY) != 0;
    if (key || packet.side_data_elems > 0 || format_->parameters->extradata_size == 0) {
      follow_extradata(packet);
    }
    const Stamp stamp = stamp_of(packet, format_->stream.time_base);
    const std::shared_ptr<Packet> kept = store_.keep(packet);
    kept->format = format_;
    kept->serial = published_++;
    kept->key = key;
    kept->has_pts = packet.pts != AV_NOPTS_VALUE;
    kept->stamp = stamp.shown;
    kept->time = time ? *time : timeline_.place(stamp);
    kept->duration = estimate_duration(kept->time);
    return kept;
  }

  // A running mean, in which a pause counts for only so many frames.
  double estimate_duration(double time) {
    if (latest_) {
      const double advance = std::clamp(time - *latest_, 0.0, frames_averaged * duration_);
      duration_ = std::max(least_frame_time, duration_ + (advance - duration_) / frames_averaged);
    }
    latest_ = std::max(time, latest_.value_or(time));
    return duration_;
  }

  void follow_extradata(const AVPacket& packet) {
    const std::string extradata = extradata_at(packet, *format_->parameters);
    if (extradata != extradata_of(*format_->parameters)) {
      const std::shared_ptr<StreamFormat> format = copy_format(format_->number, format_->stream);
      set_extradata(*format->parameters, extradata);
      format_ = format;
    }
  }

  void remember(const SharedPacket& packet) {
    if (keeps_all_) {
      kept_.push_back(packet);
      return;
    }
    if (packet->key) {
      forget();
    }
    if (packet->key || !kept_.empty()) {
      kept_.push_back(packet);
      kept_bytes_ += packet->footprint();
    }
    if (kept_bytes_ > most_kept_bytes) {
      forget();
    }
  }

  void forget() {
    kept_.clear();
    kept_bytes_ = 0;
  }

  void close_stream() {
    if (std::exchange(format_, nullptr)) {
      tell(nullptr);
    }
    if (!keeps_all_) {
      forget();
    }
  }

  void tell(const SharedPacket& packet) const {
    for (const Subscriber& subscriber : subscribers_) {
      call(subscriber, packet);
    }
  }

  std::mutex mutex_;
  bool keeps_all_;
  PacketStore store_;
  Timeline timeline_;
  std::optional<double> latest_;  // Of this stream's times.
  double duration_ = 0;
  std::shared_ptr<const StreamFormat> format_;  // Null between streams.
  std::int64_t published_ = 0;
  std::vector<SharedPacket> kept_;
  std::size_t kept_bytes_ = 0;
  std::list<Subscriber> subscribers_;
};

PacketFeed::PacketFeed() : state_(std::make_shared<State>(std::nullopt)) {}

PacketFeed::PacketFeed(Recording recording) : state_(std::make_shared<State>(recording)) {}

void PacketFeed::begin_stream(int number, const VideoStream& stream) {
  state_->begin_stream(number, stream);
}

void PacketFeed::publish(const AVPacket& packet, std::optional<double> time) {
  state_->publish(packet, time);
}

void PacketFeed::end_stream() {
  state_->end_stream();
}

PacketFeed::Subscription PacketFeed::subscribe(Subscriber subscriber) {
  const auto entry = state_->add(std::move(subscriber));
  return {state_.get(), [state = state_, entry](const void* /*unused*/) { state->remove(entry); }};
}

}  // namespace saccade::video
