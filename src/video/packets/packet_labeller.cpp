#include "video/packets/packet_labeller.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "video/packets/access_unit.h"

namespace saccade::video {
namespace {

constexpr int longest_prefix = 1 << 20;

AvPacket joined(const AVPacket& first, const AVPacket& second) {
  AvPacket both = make_packet();
  check_libav(av_new_packet(both.get(), first.size + second.size), "join two packets");
  std::memcpy(both->data, first.data, first.size);
  std::memcpy(both->data + first.size, second.data, second.size);
  check_libav(av_packet_copy_props(both.get(), &second), "join two packets");
  both->flags |= first.flags & AV_PKT_FLAG_CORRUPT;
  return both;
}

}  // namespace

void PacketLabeller::restart(bool live) {
  describer_.restart();
  prefix_.reset();
  last_stamp_.reset();
  live_ = live;
}

void PacketLabeller::go_live() {
  last_stamp_.reset();
  live_ = true;
}

std::optional<CameraPacket> PacketLabeller::label(AVPacket& packet, const VideoStream& stated) {
  CameraPacket labelled{.times = {.arrived_at = std::chrono::steady_clock::now(),
                                  .time = std::chrono::system_clock::now()}};
  const bool had_extradata =
      av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr;
  labelled.data = whole_frame(packet);
  if (!had_extradata && has_nal_units(stated.parameters->codec_id) &&
      labelled.data->size < longest_prefix && !labelled.is_damaged() &&
      !inspect_access_unit(*labelled.data, *stated.parameters).has_slice) {
    prefix_ = std::move(labelled.data);
    return std::nullopt;
  }
  labelled.stream = describer_.describe(stated, *labelled.data);
  if (labelled.stream) {
    set_times(labelled);
  }
  return labelled;
}

AvPacket PacketLabeller::whole_frame(AVPacket& packet) {
  if (const AvPacket prefix = std::move(prefix_)) {
    return joined(*prefix, packet);
  }
  AvPacket taken = make_packet();
  av_packet_move_ref(taken.get(), &packet);
  return taken;
}

void PacketLabeller::set_times(CameraPacket& packet) {
  AVPacket& data = *packet.data;
  const VideoStream& video = packet.stream->video;
  const double unit = av_q2d(video.time_base);
  if (!last_stamp_) {
    timeline_.begin_stream(video.frame_rate, live_ || video.clock_may_jump);
  }
  Stamp stamp = stamp_of(data, video.time_base);
  if (live_) {
    stamp.arrival = Seconds(packet.times.arrived_at.time_since_epoch()).count();
  }
  if (packet.frames() > 0) {
    packet.times.clock = timeline_.place(stamp);
  }
  // A raw stream has no times.
  if (!stamp.shown) {
    data.dts = last_stamp_ ? std::llround((*last_stamp_ + duration_) / unit) : 0;
  }
  last_stamp_ = stamp.shown.value_or(static_cast<double>(data.dts) * unit);
  duration_ = stamp.shown && data.duration > 0 ? static_cast<double>(data.duration) * unit
                                               : timeline_.frame_time();
  packet.times.position = {packet.stream->number, *last_stamp_};
  packet.times.is_live = live_;
  packet.times.in_decoding_order = data.pts == AV_NOPTS_VALUE;
}

}  // namespace saccade::video
