#include "video/decode/reusing_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/log.h"
#include "video/libav/codec.h"
#include "video/packets/access_unit.h"

// libav's HEVC decoder keeps its hardware decoder across a flush. Its H.264 decoder does not, and
// takes no packet after the end of a stream until it is flushed. So an H.264 stream is never ended:
// its last frames are pushed out by fillers, which are copies of its first picture that libav
// discards. The next stream follows them as one more group of pictures.
namespace saccade::video {
namespace {

// No H.264 decoder holds back more frames than this.
constexpr int most_fillers = 16;

std::string key_of(const AVCodecParameters& codec) {
  std::string key;
  for (const int fact : std::initializer_list<int>{
           codec.codec_id, codec.width, codec.height, codec.format, codec.profile, codec.level,
           codec.field_order, codec.color_range, codec.color_space, codec.color_primaries,
           codec.color_trc, codec.chroma_location, codec.sample_aspect_ratio.num,
           codec.sample_aspect_ratio.den, codec.extradata_size}) {
    key += fmt::format("{} ", fact);
  }
  return key.append(extradata_of(codec));
}

// Whole, and with no new extradata.
bool is_plain(const AVPacket& packet) {
  return (packet.flags & AV_PKT_FLAG_CORRUPT) == 0 &&
         av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) == nullptr;
}

// The extradata undoes any picture parameter sets that came in band since.
AvPacket with_extradata(const AVPacket& packet, std::string_view extradata) {
  AvPacket copy(allocated(av_packet_clone(&packet)));
  if (!extradata.empty()) {
    std::memcpy(
        allocated(av_packet_new_side_data(copy.get(), AV_PKT_DATA_NEW_EXTRADATA, extradata.size())),
        extradata.data(), extradata.size());
  }
  return copy;
}

// Trusts whichever of a frame's two times has gone backwards less often. libav does the same, but
// counts over the decoder's whole life, where each new stream is a step back.
class BestTime {
 public:
  std::int64_t of(const AVFrame& frame) {
    shown_.note(frame.pts, frame.pkt_dts);
    decoded_.note(frame.pkt_dts, frame.pts);
    const bool trust_shown = shown_.faults <= decoded_.faults || frame.pkt_dts == AV_NOPTS_VALUE;
    return trust_shown && frame.pts != AV_NOPTS_VALUE ? frame.pts : frame.pkt_dts;
  }

 private:
  struct Clock {
    std::int64_t last = AV_NOPTS_VALUE;
    std::int64_t faults = 0;

    void note(std::int64_t time, std::int64_t other) {
      if (time != AV_NOPTS_VALUE) {
        faults += time <= last ? 1 : 0;
        last = time;
      } else if (other != AV_NOPTS_VALUE) {
        last = other;
      }
    }
  };

  Clock shown_;
  Clock decoded_;
};

class ReusingDecoder final : public Decoder {
 public:
  ReusingDecoder(const VideoStream& stream, ReuseOptions options)
      : stream_(stream), options_(std::move(options)) {}

  ~ReusingDecoder() override {
    try {
      if (fit_ && finish()) {
        place_->cache_afterwards();
      }
    } catch (const std::exception& error) {
      log::debug("a decoder cannot be kept: {}", error.what());
    }
  }

  void send(AVPacket* packet) override {
    unfit_on_failure([&] {
      if (packet == nullptr) {
        end();
        return;
      }
      owed_ += (packet->flags & AV_PKT_FLAG_DISCARD) == 0 ? 1 : 0;
      if (place_) {
        fit_ = fit_ && keeps_fit(*packet);
        inner().send(packet);
      } else {
        begin(*packet);
      }
    });
  }

  const AVFrame* receive() override {
    return place_ ? unfit_on_failure([&] { return next_frame(); }) : nullptr;
  }

  Frame keep() override {
    return unfit_on_failure([&] { return inner().keep(); });
  }

  bool met_damage() const override {
    return place_ && place_->decoder() != nullptr && place_->decoder()->met_damage();
  }

  std::int64_t damage_count() const override {
    return met_damage() ? place_->decoder()->damage_count() : 0;
  }

 private:
  Decoder& inner() { return *place_->decoder(); }
  const AVCodecParameters& codec() const { return *stream_.parameters; }
  bool needs_fillers() const { return codec().codec_id == AV_CODEC_ID_H264; }

  template <typename Step>
  std::invoke_result_t<Step> unfit_on_failure(const Step& step) {
    try {
      return step();
    } catch (...) {
      fit_ = false;
      throw;
    }
  }

  void begin(AVPacket& first) {
    const AccessUnit unit = inspect_access_unit(first, codec());
    std::string key = options_.maker + ' ' + key_of(codec());
    for (const std::string_view set : unit.sequence_sets) {
      opening_sets_ += set;
    }
    fit_ = can_share_decoder(first, stream_);
    place_.emplace(options_.cache, fit_ ? key.append(opening_sets_) : "");
    if (place_->decoder()) {
      inner().restart(stream_);
      inner().send(with_extradata(first, extradata_of(codec())).get());
    } else {
      place_->decoder() = options_.make();
      inner().send(&first);
    }
    if (fit_ && needs_fillers()) {
      filler_ = with_extradata(first, extradata_of(codec()));
      filler_->flags |= AV_PKT_FLAG_DISCARD;
      filler_->pts = AV_NOPTS_VALUE;
      filler_->dts = AV_NOPTS_VALUE;
    }
  }

  // Another sequence parameter set leaves its size, colour and surfaces behind in the decoder.
  bool keeps_fit(const AVPacket& packet) const {
    const std::string_view known = opening_sets_.empty() ? extradata_of(codec()) : opening_sets_;
    const AccessUnit unit = inspect_access_unit(packet, codec());
    return is_plain(packet) &&
           std::all_of(unit.sequence_sets.begin(), unit.sequence_sets.end(),
                       [&](auto set) { return known.find(set) != std::string_view::npos; });
  }

  void end() {
    ended_ = true;
    if (!place_) {
      return;
    }
    fit_ = fit_ && !met_damage() && (!needs_fillers() || (owed_ >= 0 && owed_ <= most_fillers));
    filling_ = fit_ && needs_fillers();
    if (!filling_) {
      inner().send(nullptr);
    }
  }

  const AVFrame* next_frame() {
    const AVFrame* frame = inner().receive();
    while (frame == nullptr && filling_ && owed_ > 0) {
      // Should a frame never come, the real end lets out whatever is left.
      filling_ = fillers_++ < most_fillers;
      fit_ = fit_ && filling_;
      inner().send(filling_ ? filler_.get() : nullptr);
      frame = inner().receive();
    }
    if (frame != nullptr) {
      --owed_;
      // libav would go on giving this orientation to the next stream's frames.
      fit_ = fit_ && av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX) == nullptr;
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the frame is our own decoder's.
      const_cast<AVFrame*>(frame)->best_effort_timestamp = best_time_.of(*frame);
    }
    return frame;
  }

  // Leaves no frame of this stream to come out in the next. False when the decoder is unfit.
  bool finish() {
    if (needs_fillers()) {
      drop_frames();
      if (!ended_) {
        end();
        drop_frames();
      }
    }
    return fit_ && !met_damage() && inner().rest();
  }

  void drop_frames() {
    while (fit_ && next_frame() != nullptr) {
    }
  }

  VideoStream stream_;
  ReuseOptions options_;
  std::optional<DecoderCache::Place> place_;  // From the first packet on.
  std::string opening_sets_;
  AvPacket filler_;
  BestTime best_time_;
  std::int64_t owed_ = 0;  // Frames that have been sent and have yet to come out.
  int fillers_ = 0;
  bool fit_ = false;  // For another stream.
  bool ended_ = false;
  bool filling_ = false;
};

}  // namespace

bool can_share_decoder(const AVPacket& first, const VideoStream& stream) {
  const AVCodecParameters& codec = *stream.parameters;
  // A packet of an interlaced stream may be half a picture, which makes no filler.
  const bool fillable = codec.field_order <= AV_FIELD_PROGRESSIVE && !is_timed_by_delay(first);
  return inspect_access_unit(first, codec).starts_afresh && is_plain(first) &&
         (fillable || codec.codec_id != AV_CODEC_ID_H264);
}

std::unique_ptr<Decoder> make_reusing_decoder(const VideoStream& stream, ReuseOptions options) {
  return std::make_unique<ReusingDecoder>(stream, std::move(options));
}

}  // namespace saccade::video
