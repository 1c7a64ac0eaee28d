#include <algorithm>
#include <cstring>
#include <utility>

#include "video/packets/frame_parser.h"
#include "video/packets/packet_store.h"
#include "video/rtsp/depacketiser.h"
#include "video/rtsp/loss_watch.h"
#include "video/rtsp/reference_check.h"
#include "video/rtsp/rtp.h"

namespace saccade::video {
namespace {

constexpr std::string_view start_code("\0\0\0\1", 4);

AvParameters describe(AVCodecID codec, const SdpVideo& video) {
  AvParameters parameters(allocated(avcodec_parameters_alloc()));
  parameters->codec_type = AVMEDIA_TYPE_VIDEO;
  parameters->codec_id = codec;
  if (const std::string sets = parameter_sets_of(video); !sets.empty()) {
    set_extradata(*parameters, sets);
  }
  return parameters;
}

// Some cameras leave it on.
std::string_view without_start_code(std::string_view unit) {
  for (const std::string_view code : {start_code, start_code.substr(1)}) {
    if (unit.starts_with(code)) {
      return unit.substr(code.size());
    }
  }
  return unit;
}

// A frame ends where the next begins. Once the camera has shown, on a keyframe, that it sets the
// marker bit on the last packet alone, a frame ends there, which is one frame's time sooner.
class NalDepacketiser final : public Depacketiser {
 public:
  NalDepacketiser(AVCodecID codec, const SdpVideo& video, Transport transport, FrameHandler give)
      : codec_(codec),
        header_bytes_(codec == AV_CODEC_ID_H264 ? 1 : 2),
        give_(std::move(give)),
        parameters_(describe(codec, video)),
        stream_{.parameters = parameters_.get(), .time_base = {1, video.clock_rate}},
        parser_(*parameters_),
        references_(make_reference_check(codec)),
        watch_(transport) {
    references_->has_references(inspect_annex_b(extradata_of(*parameters_), codec));
  }

  void add(const RtpPayload& payload) override {
    gap_ = std::max(gap_, payload.skipped);
    if (payload.bytes.size() <= header_bytes_ && !is_end_of_sequence(payload.bytes)) {
      return;
    }
    if (gap_ > 0 && frame_.has_slice && payload.stamp != frame_.stamp) {
      end_frame();
    }
    stamp_ = payload.stamp;
    unpack(payload.bytes);
    gap_ = 0;
    if (payload.marker && frame_.has_slice) {
      frame_.is_marked = true;
      markers_ = unit_ == Unit::open ? Markers::wrong : markers_;
      if (markers_ == Markers::right) {
        end_frame();
      }
    }
  }

  void finish(bool is_announced) override {
    const bool is_marked = frame_.is_marked && markers_ != Markers::wrong;
    if (frame_.has_slice && unit_ != Unit::open && (is_announced || is_marked)) {
      end_frame();
    }
  }

 private:
  enum class Markers { unproven, right, wrong };

  // The last NAL unit: one that was whole or left out, or else whether its last fragment has come.
  enum class Unit { whole, left_out, open, closed };

  struct Frame {
    std::int64_t stamp = 0;
    std::uint16_t skipped = 0;    // Before its first slice.
    bool follows_broken = false;  // A picture before it lacked its first or last piece.
    bool has_slice = false;
    bool is_marked = false;
    bool is_damaged = false;
  };

  bool is_h264() const { return codec_ == AV_CODEC_ID_H264; }

  unsigned type_of(char header) const {
    const auto byte = static_cast<unsigned char>(header);
    return is_h264() ? byte & 31U : byte >> 1U & 63U;
  }

  bool is_end_of_sequence(std::string_view unit) const {
    return unit.size() == header_bytes_ && type_of(unit[0]) == (is_h264() ? 10 : 36);
  }

  void unpack(std::string_view bytes) {
    const unsigned type = type_of(bytes[0]);
    if (type == (is_h264() ? 28 : 49)) {
      add_fragment(bytes);
    } else if (type == (is_h264() ? 24 : 48)) {
      for (bytes.remove_prefix(header_bytes_); bytes.size() > 2;) {
        const std::size_t size = big_endian(bytes.substr(0, 2));
        begin_unit(bytes.substr(2, size), Unit::whole);
        frame_.is_damaged = frame_.is_damaged || 2 + size > bytes.size();
        bytes.remove_prefix(std::min(2 + size, bytes.size()));
      }
    } else if (type < (is_h264() ? 24 : 48)) {
      begin_unit(bytes, Unit::whole);
    }
  }

  void add_fragment(std::string_view bytes) {
    const auto flags = static_cast<unsigned char>(bytes[header_bytes_]);
    const std::string_view piece = bytes.substr(header_bytes_ + 1);
    const Unit then = (flags & 0x40U) != 0 ? Unit::closed : Unit::open;
    if ((flags & 0x80U) == 0) {
      continue_unit(piece, then);
    } else if (piece.starts_with(start_code) || piece.starts_with(start_code.substr(1))) {
      begin_unit(piece, then);
    } else {
      std::string unit(bytes.substr(0, header_bytes_));
      unit[0] = static_cast<char>(is_h264() ? (unit[0] & 0xe0U) | (flags & 31U)
                                            : (unit[0] & 0x81U) | (flags & 63U) << 1U);
      begin_unit(unit.append(piece), then);
    }
  }

  void begin_unit(std::string_view unit, Unit then) {
    unit = without_start_code(unit);
    if (unit.empty()) {
      return;
    }
    const UnitKind kind = kind_of(codec_, unit.front());
    // Either codec's first slice begins with a bit of 1.
    const bool opens_frame = kind.slice
                                 ? unit.size() > header_bytes_ && (unit[header_bytes_] & 0x80U) != 0
                                 : kind.prefix;
    if (frame_.has_slice && opens_frame) {
      end_frame();
    }
    if (frame_.has_slice) {
      frame_.is_damaged = frame_.is_damaged || is_cut_short() || watch_.is_loss(gap_);
      has_several_slices_ = has_several_slices_ || kind.slice;
      markers_ = kind.slice && frame_.is_marked ? Markers::wrong : markers_;
    } else if (kind.slice && !opens_frame) {
      pass_over_headless();
      return;
    } else {
      frame_.skipped = std::max(frame_.skipped, gap_);
    }
    gap_ = 0;
    unit_ = kind.suffix && !frame_.has_slice ? Unit::left_out : then;
    if (unit_ != Unit::left_out) {
      append(start_code);
      append(unit);
    }
  }

  void continue_unit(std::string_view piece, Unit then) {
    if (unit_ == Unit::left_out && gap_ == 0) {
      return;
    }
    if (unit_ == Unit::open || (unit_ == Unit::closed && gap_ == 0)) {
      frame_.is_damaged = frame_.is_damaged || watch_.is_loss(gap_);
      unit_ = then;
      append(piece);
    } else if (frame_.has_slice) {
      frame_.is_damaged = true;
    } else {
      pass_over_headless();
    }
  }

  // The first piece of this picture is missing. With no gap, it has just been given as a frame.
  void pass_over_headless() {
    if (has_given_ && !frame_.follows_broken && gap_ == 0) {
      markers_ = Markers::wrong;
    }
    frame_.follows_broken = has_given_;
    unit_ = Unit::left_out;
  }

  // Some cameras send parameter sets and a slice as one unit, with start codes inside.
  void append(std::string_view bytes) {
    check_frame_size(bytes_.size() + bytes.size());
    const std::size_t unseen = bytes_.size() - std::min(bytes_.size(), start_code.size());
    bytes_ += bytes;
    if (!frame_.has_slice) {
      frame_.has_slice = inspect_annex_b(std::string_view(bytes_).substr(unseen), codec_).has_slice;
      frame_.stamp = stamp_;
    }
  }

  bool is_cut_short() const { return gap_ > 0 && unit_ == Unit::open; }

  // The gap after a frame may have held its last slices.
  bool may_lack_slices() const {
    if (markers_ == Markers::right || (frame_.is_marked && markers_ != Markers::wrong)) {
      return !frame_.is_marked;
    }
    return has_several_slices_;
  }

  void end_frame() {
    const bool lacks_end = is_cut_short() || (watch_.is_loss(gap_) && may_lack_slices());
    const bool explains_gap = is_cut_short() || (markers_ == Markers::right && lacks_end);
    const Frame frame = std::exchange(frame_, {.follows_broken = explains_gap});
    const AccessUnit unit = inspect_annex_b(bytes_, codec_);
    const std::optional<bool> has_references = references_->has_references(unit);
    const bool follows_loss = watch_.follows_loss(
        {frame.stamp, frame.skipped, unit.starts_afresh, frame.follows_broken, has_references});
    const bool is_corrupt = frame.is_damaged || lacks_end || follows_loss;

    av_packet_unref(packet_.get());
    check_libav(av_new_packet(packet_.get(), static_cast<int>(bytes_.size())), "hold a frame");
    std::memcpy(packet_->data, bytes_.data(), bytes_.size());
    // In H.264 a recovery point counts too.
    const bool is_key =
        (is_h264() && parser_.parse(*packet_)->key_frame == 1) || unit.starts_afresh;
    packet_->pts = frame.stamp;
    packet_->flags = (is_key ? AV_PKT_FLAG_KEY : 0) | (is_corrupt ? AV_PKT_FLAG_CORRUPT : 0);
    if (markers_ == Markers::unproven && is_key && frame.is_marked && !is_corrupt) {
      markers_ = Markers::right;
    }
    bytes_.clear();
    unit_ = Unit::whole;
    has_given_ = true;
    give_(*packet_, stream_);
  }

  AVCodecID codec_;
  std::size_t header_bytes_;
  FrameHandler give_;
  AvParameters parameters_;
  VideoStream stream_;
  FrameParser parser_;
  std::unique_ptr<ReferenceCheck> references_;
  LossWatch watch_;
  AvPacket packet_ = make_packet();

  std::string bytes_;  // Of the frame that is being joined.
  Frame frame_;
  Unit unit_ = Unit::whole;
  std::int64_t stamp_ = 0;  // These two are of the present packet.
  std::uint16_t gap_ = 0;
  Markers markers_ = Markers::unproven;
  bool has_several_slices_ = false;
  bool has_given_ = false;
};

}  // namespace

std::unique_ptr<Depacketiser> make_nal_depacketiser(AVCodecID codec, const SdpVideo& video,
                                                    Transport transport, FrameHandler give) {
  return std::make_unique<NalDepacketiser>(codec, video, transport, std::move(give));
}

}  // namespace saccade::video
