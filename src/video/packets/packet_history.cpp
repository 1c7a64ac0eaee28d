#include "video/packets/packet_history.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "video/mp4/mp4_track.h"
#include "video/packets/access_unit.h"
#include "video/packets/nal_units.h"

namespace saccade::video {
namespace {

constexpr double rounding = 1e-6;

// Parameter sets that are in band may change within a track. Those beside it may not.
bool share_a_track(const StreamFormat& first, const StreamFormat& second) {
  const AVCodecParameters& one = *first.parameters;
  const AVCodecParameters& other = *second.parameters;
  return one.codec_id == other.codec_id && ((has_start_codes(one) && has_start_codes(other)) ||
                                            extradata_of(one) == extradata_of(other));
}

// The packets around the moment that one track can hold.
template <typename Iterator>
std::pair<Iterator, Iterator> track_around(const Iterator& begin, const Iterator& end,
                                           double moment) {
  const Iterator middle = std::find_if(begin, std::prev(end), [&](const SharedPacket& packet) {
    return packet->time > moment - rounding;
  });
  const auto differs = [&](const SharedPacket& packet) {
    return !share_a_track(*packet->format, *(*middle)->format);
  };
  return {std::find_if(std::reverse_iterator(middle), std::reverse_iterator(begin), differs).base(),
          std::find_if(middle, end, differs)};
}

// A frame may need a later one, and then those between the two must not be missing.
template <typename Iterator>
Iterator end_of_clip(const Iterator& begin, const Iterator& end, double to) {
  Iterator stop = begin;
  double latest = to;
  double latest_before_stop = to;
  for (Iterator packet = begin; packet != end; ++packet) {
    latest = std::max(latest, (*packet)->time);
    if ((*packet)->time < to + rounding) {
      stop = std::next(packet);
      latest_before_stop = latest;
    }
  }
  return std::find_if(
      stop, end, [&](const SharedPacket& packet) { return packet->time > latest_before_stop; });
}

}  // namespace

PacketHistory::PacketHistory(PacketFeed& feed, std::size_t most_bytes)
    : most_bytes_(most_bytes),
      subscription_(feed.subscribe([this](const SharedPacket& packet) { add(packet); })) {}

void PacketHistory::add(const SharedPacket& packet) {
  if (!packet) {
    return;
  }
  const std::lock_guard lock(mutex_);
  packets_.push_back(packet);
  bytes_ += packet->footprint();
  if (starts_a_track(*packet)) {
    starts_.push_back(packet);
  }
  while (bytes_ > most_bytes_) {
    forget_oldest();
  }
}

void PacketHistory::forget_oldest() {
  if (!starts_.empty() && starts_.front() == packets_.front()) {
    starts_.pop_front();
  }
  bytes_ -= packets_.front()->footprint();
  packets_.pop_front();
}

std::optional<double> PacketHistory::follow(const Frame& frame) {
  const std::lock_guard lock(mutex_);
  stream_ = frame.position.stream;
  if (std::exchange(broken_, false)) {
    while (!packets_.empty() && packets_.front()->format->number < stream_) {
      forget_oldest();
    }
  }
  if (packets_.empty()) {
    return std::nullopt;
  }
  const Packet& packet = find(frame);
  serial_lead_ = packet.serial - frame.index;
  return packet.time;
}

// Stamps may repeat or be missing, so the search spreads out from where counting puts the packet.
const Packet& PacketHistory::find(const Frame& frame) const {
  const std::int64_t count = std::ssize(packets_);
  const std::int64_t counted =
      std::clamp<std::int64_t>(frame.index + serial_lead_ - packets_.front()->serial, 0, count - 1);
  const auto matches = [&](std::int64_t index) {
    const Packet* packet = index >= 0 && index < count ? packets_[index].get() : nullptr;
    return packet != nullptr && packet->format->number == frame.position.stream && packet->stamp &&
           std::abs(*packet->stamp - frame.position.stamp) < rounding;
  };
  for (std::int64_t distance = 0; distance < count && packets_[counted]->stamp; ++distance) {
    for (const std::int64_t index : {counted + distance, counted - distance}) {
      if (matches(index)) {
        return *packets_[index];
      }
    }
  }
  return *packets_[counted];
}

void PacketHistory::mark_break() {
  broken_ = true;
}

void PacketHistory::forget_before(double time) {
  const std::lock_guard lock(mutex_);
  const auto is_needed = [&](const SharedPacket& oldest) {
    if (starts_.empty() || starts_.front() != oldest) {
      return oldest->time >= time;
    }
    return starts_.size() == 1 || starts_[1]->time > time;
  };
  while (!packets_.empty() && !is_needed(packets_.front())) {
    forget_oldest();
  }
}

std::vector<SharedPacket> PacketHistory::cut(const ClipRange& stretch) const {
  const std::lock_guard lock(mutex_);
  const auto later_stream = std::partition_point(
      packets_.begin(), packets_.end(),
      [&](const SharedPacket& packet) { return packet->format->number <= stream_; });
  if (later_stream == packets_.begin()) {
    return {};
  }
  const auto [begin, end] = track_around(packets_.begin(), later_stream, stretch.moment);
  auto start = end;
  for (auto packet = begin; packet != end; ++packet) {
    if (starts_a_track(**packet) && (start == end || (*packet)->time < stretch.from + rounding)) {
      start = packet;
    }
  }
  // In an open group, frames that are shown before the keyframe need others from before it.
  std::vector<SharedPacket> clip;
  std::copy_if(start, end_of_clip(start, end, stretch.to), std::back_inserter(clip),
               [&](const SharedPacket& packet) { return packet->time >= (*start)->time; });
  return clip;
}

bool PacketHistory::nearly_full() const {
  const std::lock_guard lock(mutex_);
  return bytes_ > most_bytes_ / 8 * 7;
}

SharedPacket PacketHistory::last_packet() const {
  const std::lock_guard lock(mutex_);
  return packets_.empty() ? nullptr : packets_.back();
}

}  // namespace saccade::video
