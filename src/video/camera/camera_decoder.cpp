#include "video/camera/camera_decoder.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/threads/cores.h"
#include "base/timing/stage_timer.h"
#include "video/decode/decode_share.h"
#include "video/libav/codec.h"
#include "video/network/stream_describer.h"
#include "video/packets/access_unit.h"
#include "video/split/decode_capacity.h"

namespace saccade::video {
namespace {

// No decoder holds a frame back for this many packets.
constexpr std::int64_t longest_delay = 40;

// A picture waits for one engine, so several must wait for each or some engines idle. With many
// more, their threads take the cores from cameras that are decoded there.
constexpr int most_on_card = 100;

constexpr std::size_t most_held = 300;
constexpr int most_fruitless_keyframes = 20;
constexpr std::chrono::seconds stale_after(1);

}  // namespace

CameraDecoder::CameraDecoder(const ReaderOptions& options, DecodeResources resources,
                             FrameCounts& counts, Hooks hooks)
    : row_{RowKind::source, options.name},
      fps_(options.fps),
      keyframes_only_(options.camera.keyframes_only),
      resources_(std::move(resources)),
      counts_(counts),
      hooks_(std::move(hooks)),
      on_fallback_(log_fallback_once(options.name)),
      loop_({options.fps, options.start, options.end}, counts),
      counted_(keyframes_only_ ? resources_.capacity->count_file()
                               : resources_.capacity->count_camera()) {}

void CameraDecoder::decode(CameraPacket packet) {
  needs_keyframe_ = needs_keyframe_ || packet.after_gap || packet.is_damaged() ||
                    packet.stream != stream_ || keyframes_only_;
  if (needs_keyframe_ && !packet.is_keyframe()) {
    counts_.undecoded += packet.frames();
    return;
  }
  if (needs_keyframe_ || (packet.is_keyframe() && is_clean_start(packet))) {
    skip_held();
  }
  // From here on, settle() counts it.
  const CameraPacket& newest = held_.emplace_back(std::move(packet));
  if (needs_keyframe_) {
    enter(newest);
  }
  note_group(newest);
  if (can_hold(newest)) {
    return;
  }
  while (!held_.empty() && !needs_keyframe_) {
    CameraPacket oldest = std::move(held_.front());
    held_.pop_front();
    send(std::move(oldest));
  }
  for (; !held_.empty(); held_.pop_front()) {
    counts_.undecoded += held_.front().frames();
  }
  if (keyframes_only_) {
    flush();
  }
}

void CameraDecoder::flush() {
  skip_held();
  if (!pending_.empty()) {
    finish();
  }
  needs_keyframe_ = true;
}

void CameraDecoder::settle() {
  abandon_pending();
  for (; !held_.empty(); held_.pop_front()) {
    const CameraPacket& packet = held_.front();
    const bool wanted = loop_.would_keep(packet.times.clock);
    (wanted ? counts_.undecoded : counts_.skipped) += packet.frames();
  }
  needs_keyframe_ = true;
}

void CameraDecoder::discard() {
  settle();
  turn_.reset();
  decoder_.reset();
  fruitless_keyframes_ = 0;
}

// Whether nothing from this keyframe on depends on what the decoder has seen.
bool CameraDecoder::is_clean_start(const CameraPacket& keyframe) const {
  const AVCodecParameters& codec = *keyframe.stream->parameters;
  return has_nal_units(codec.codec_id) ? inspect_access_unit(*keyframe.data, codec).is_idr
                                       : codec.video_delay == 0 && !reorders_;
}

// Only B-frames can lean on what came before HEVC's CRA picture.
bool CameraDecoder::can_start_at(const CameraPacket& keyframe) const {
  const AVCodecParameters& codec = *keyframe.stream->parameters;
  return is_clean_start(keyframe) || (codec.video_delay == 0 && !reorders_ &&
                                      inspect_access_unit(*keyframe.data, codec).starts_afresh);
}

// Only a new decoder knows to hold back the pictures that lean on those it has missed.
void CameraDecoder::enter(const CameraPacket& keyframe) {
  if (keyframe.after_gap && keyframe.when_full == WhenFull::drop) {
    abandon_pending(keyframe.times.arrived_at - stale_after);
  }
  const bool alike = stream_ && are_alike(*stream_, *keyframe.stream);
  reorders_ = reorders_ && alike;
  const bool clean = is_clean_start(keyframe);
  if (!alike || !clean) {
    finish();
  }
  stream_ = keyframe.stream;
  needs_keyframe_ = false;
  recovering_ = !clean;
  recovery_point_ = clean ? std::nullopt : std::optional(keyframe.times.clock);
}

void CameraDecoder::note_group(const CameraPacket& packet) {
  if (packet.is_keyframe()) {
    group_span_ = last_clock_ - std::exchange(group_start_, packet.times.clock);
  }
  last_clock_ = packet.times.clock;
}

// Whether no frame from this one to the next keyframe is likely to be wanted.
bool CameraDecoder::can_hold(const CameraPacket& packet) const {
  return fps_ > 0 && decoder_ && !reorders_ && !recovering_ && held_.size() < most_held &&
         packet.frames() > 0 &&
         !loop_.would_keep(std::max(packet.times.clock, group_start_ + group_span_));
}

void CameraDecoder::skip_held() {
  for (; !held_.empty(); held_.pop_front()) {
    loop_.skip(held_.front().times.clock);
  }
}

void CameraDecoder::send(CameraPacket packet) {
  expect_frame(packet);
  if (packet.is_keyframe() && ++fruitless_keyframes_ > most_fruitless_keyframes) {
    throw Error(fmt::format("no {} frame can be decoded{}",
                            avcodec_get_name(stream_->parameters->codec_id),
                            keyframes_only_ ? " from keyframes alone" : ""));
  }
  if (!decoder_ && !start_decoder(packet)) {
    settle();
    return;
  }
  give_frames(packet.data.get());
  reorders_ = reorders_ || !pending_.empty();
}

// The packet's pts becomes a serial number, which every decoder passes on to the frame.
void CameraDecoder::expect_frame(CameraPacket& packet) {
  const std::int64_t serial = next_serial_++;
  packet.data->pts = serial;
  packet.data->dts = AV_NOPTS_VALUE;
  for (; !pending_.empty() && pending_.front().serial < serial - longest_delay;
       pending_.pop_front()) {
    ++counts_.undecoded;
  }
  if (packet.frames() == 0) {
    return;
  }
  if (recovery_point_ && packet.times.clock < *recovery_point_) {
    ++counts_.undecoded;
    return;
  }
  if (!packet.is_keyframe() || (recovery_point_ && packet.times.clock > *recovery_point_)) {
    recovery_point_.reset();
  }
  pending_.push_back({serial, packet.times, packet.when_full});
}

bool CameraDecoder::start_decoder(const CameraPacket& first) {
  DecodeResources resources = resources_;
  // Such keyframes may each need a new decoder, which on the card costs more than they do.
  if (keyframes_only_ && resources.decoder == DecoderChoice::automatic &&
      !inspect_access_unit(*first.data, *stream_->parameters).starts_afresh) {
    resources.decoder = DecoderChoice::cpu;
  }
  turn_ = may_use_card(resources) ? resources.share->take_turn_to_start(hooks_.stopping)
                                  : std::make_shared<bool>();
  if (!turn_) {
    return false;
  }
  decoder_stream_ = stream_;
  decoder_ = choose_decoder(decoder_stream_->video, resources, on_fallback_);
  damage_seen_ = 0;
  return true;
}

// Software decoders that took every core would starve the threads that feed the card. So would
// hundreds of threads in the driver, which polls while it waits for a picture.
std::shared_ptr<void> CameraDecoder::take_turn() const {
  if (!resources_.device || pending_.empty() || turn_) {
    return nullptr;
  }
  if (!on_cpu_) {
    return resources_.share->take_turn_on_card(most_on_card);
  }
  static const int cores = available_cores();
  const int most = may_use_card(resources_) ? cores * 5 / 8 : cores - cores / 4;
  return resources_.share->take_turn_on_cpu(std::max(most, 1));
}

void CameraDecoder::give_frames(std::optional<AVPacket*> input) {
  while (true) {
    std::optional<Frame> frame;
    WhenFull when_full = WhenFull::drop;
    {
      const std::shared_ptr<void> turn = take_turn();
      StageTimer timer(pending_.empty() ? nullptr : hooks_.recorder, row_, Stage::decode);
      if (input) {
        decoder_->send(*std::exchange(input, std::nullopt));
      }
      frame = next_frame(when_full);
      timer.add_frames(frame ? 1 : 0);
    }
    if (!frame) {
      return;
    }
    on_cpu_ = frame->buffer->memory != Memory::device;
    hooks_.give(std::move(*frame), when_full);
  }
}

std::optional<Frame> CameraDecoder::next_frame(WhenFull& when_full) {
  const auto times_of = [&](const AVFrame& decoded) -> std::optional<PacketTimes> {
    check_decoder();
    const std::optional<Pending> origin =
        is_damaged(decoded) ? std::nullopt : take_pending(decoded.pts);
    if (!origin) {
      return std::nullopt;
    }
    recovering_ = false;
    fruitless_keyframes_ = 0;
    when_full = origin->when_full;
    return origin->times;
  };
  std::optional<Frame> frame = loop_.next(*decoder_, times_of);
  if (!frame) {
    check_decoder();
  }
  return frame;
}

std::optional<CameraDecoder::Pending> CameraDecoder::take_pending(std::int64_t serial) {
  const auto found = std::ranges::find(pending_, serial, &Pending::serial);
  if (found == pending_.end()) {
    return std::nullopt;
  }
  // Times that rise in the order of decoding go to the frames in the order of display.
  for (auto older = pending_.begin(); found->times.in_decoding_order && older != found; ++older) {
    if (older->times.clock < found->times.clock) {
      std::swap(older->times.clock, found->times.clock);
      std::swap(older->times.position, found->times.position);
    }
  }
  const Pending taken = *found;
  pending_.erase(found);
  return taken;
}

// After each answer from the decoder, with a frame or without.
void CameraDecoder::check_decoder() {
  if (std::exchange(turn_, nullptr) && hooks_.started && !hooks_.started()) {
    abandon_pending();
    needs_keyframe_ = true;
  }
  const std::int64_t count = decoder_->damage_count();
  if (count <= std::exchange(damage_seen_, count) || recovering_ || recovery_point_) {
    return;
  }
  abandon_pending();
  needs_keyframe_ = true;
  counts_.damaged = true;
  if (damage_warning_.is_due()) {
    log::warning("{}: the video is damaged; going on from the next keyframe", row_.name);
  }
}

void CameraDecoder::abandon_pending(TimePoint arrived_before) {
  counts_.undecoded += static_cast<std::int64_t>(std::erase_if(
      pending_, [&](const Pending& one) { return one.times.arrived_at < arrived_before; }));
}

// An H.264 or HEVC decoder on the card goes to the cache, where the next start finds it.
void CameraDecoder::finish() {
  if (decoder_) {
    give_frames(nullptr);
  }
  abandon_pending();
  decoder_.reset();
}

}  // namespace saccade::video
