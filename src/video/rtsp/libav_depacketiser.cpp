#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/secrets/secrets.h"
#include "base/text.h"
#include "video/camera/camera_error.h"
#include "video/libav/codec.h"
#include "video/libav/libav_versions.h"
#include "video/libav/stream_choice.h"
#include "video/packets/access_unit.h"
#include "video/packets/packet_store.h"
#include "video/rtsp/depacketiser.h"
#include "video/rtsp/loss_watch.h"
#include "video/rtsp/rtp.h"

namespace saccade::video {
namespace {

constexpr int buffer_bytes = 4096;
constexpr int most_failed_reads = 100;

// A loss shows while a parser is between two frames, and may belong to either.
constexpr int frames_around_loss = 2;

// Nothing in it can make libav open a socket or a file.
std::string describe_for_libav(const SdpVideo& video) {
  std::string text = fmt::format("v=0\nm=video 0 RTP/AVP {}\n", video.payload_type);
  if (!video.encoding.empty()) {
    text +=
        fmt::format("a=rtpmap:{} {}/{}\n", video.payload_type, video.encoding, video.clock_rate);
  }
  if (!video.format.empty()) {
    text += fmt::format("a=fmtp:{} {}\n", video.payload_type, video.format);
  }
  return text;
}

// libav's SDP demuxer reads the description, and then packets, from whatever it is given.
class LibavDepacketiser final : public Depacketiser {
 public:
  LibavDepacketiser(const SdpVideo& video, Transport transport, FrameHandler give)
      : video_(video), give_(std::move(give)), watch_(transport) {
    open();
  }

  void add(const RtpPayload& payload) override {
    joined_bytes_ += payload.bytes.size();
    check_frame_size(joined_bytes_);
    // A transport stream counts its own packets.
    if (payload.skipped > 0 && !is_transport_stream()) {
      const bool is_inside = payload.stamp == last_.stamp || !last_.marker;
      suspects_ = is_inside && watch_.is_loss(payload.skipped) ? frames_around_loss : suspects_;
      skipped_ = is_inside ? skipped_ : payload.skipped;
    }
    last_ = {.stamp = payload.stamp, .marker = payload.marker};
    // libav takes a timestamp of 0 for none.
    unread_ = write_rtp({.payload_type = video_.payload_type,
                         .marker = payload.marker,
                         .sequence = ++sequence_,
                         .timestamp = static_cast<std::uint32_t>(payload.stamp + 1),
                         .payload = payload.bytes});
    read_frames();
  }

  void finish(bool is_announced) override {
    if (is_announced) {
      when_empty_ = AVERROR_EOF;
      read_frames();
    }
  }

 private:
  struct PipeFreer {
    void operator()(AVIOContext* pipe) const {
      av_free(pipe->buffer);
      avio_context_free(&pipe);
    }
  };

  bool is_transport_stream() const { return (input_->ctx_flags & AVFMTCTX_NOHEADER) != 0; }

  static int read_bytes(void* opaque, std::uint8_t* to, int room) noexcept {
    auto& self = *static_cast<LibavDepacketiser*>(opaque);
    const std::size_t size = std::min<std::size_t>(room, self.unread_.size());
    std::copy_n(self.unread_.begin(), size, to);
    self.unread_.erase(0, size);
    return size > 0 ? static_cast<int>(size) : self.when_empty_;
  }

  void open() {
    route_libav_log();
    auto* buffer = static_cast<std::uint8_t*>(allocated(av_malloc(buffer_bytes)));
    pipe_.reset(
        allocated(avio_alloc_context(buffer, buffer_bytes, 0, this, read_bytes, nullptr, nullptr)));
    unread_ = describe_for_libav(video_);
    AvOptions options;
    options.set("sdp_flags", "custom_io");
    options.set("reorder_queue_size", "0");
    AVFormatContext* input = allocated(avformat_alloc_context());
    input->pb = pipe_.get();
    const int status =
        avformat_open_input(&input, "", av_find_input_format("sdp"), options.address());
    input_.reset(input);
    const AVStream* video = status < 0 ? nullptr : best_video(*input);
    if (status < 0 || (!is_transport_stream() &&
                       (video == nullptr || video->codecpar->codec_id == AV_CODEC_ID_NONE))) {
      const std::string name = video_.encoding.empty()
                                   ? fmt::format("payload type {}", video_.payload_type)
                                   : printable(redact(video_.encoding).substr(0, 20));
      throw CameraError(CameraFault::undecodable,
                        fmt::format("the SDP names a codec that cannot be read ({}); set the "
                                    "camera to H.264 or HEVC",
                                    name));
    }
    // A context for writing hands each packet over whole, and drops the reports that libav writes.
    pipe_->write_flag = 1;
    pipe_->buf_ptr = pipe_->buf_ptr_max = pipe_->buffer;
    pipe_->buf_end = pipe_->buffer + pipe_->buffer_size;
    when_empty_ = AVERROR(EAGAIN);
  }

  void read_frames() {
    for (int failures = 0; failures < most_failed_reads;) {
      av_packet_unref(packet_.get());
      const int status = av_read_frame(input_.get(), packet_.get());
      if (status >= 0) {
        take_frame();
      } else if (unread_.empty() && is_exhausted(status)) {
        return;
      } else {
        ++failures;
      }
    }
  }

  void take_frame() {
    joined_bytes_ = 0;
    AVStream& owner = *input_->streams[packet_->stream_index];
    if (chosen_ == nullptr && owner.codecpar->codec_type == AVMEDIA_TYPE_VIDEO) {
      choose(owner);
    }
    if (&owner != chosen_ || packet_->size == 0) {
      return;
    }
    // libav's RTP reader flags no VP9 keyframes. Their header starts 10, profile, 0, 0.
    if (parameters_->codec_id == AV_CODEC_ID_VP9 && (packet_->data[0] & 0xccU) == 0x80) {
      packet_->flags |= AV_PKT_FLAG_KEY;
    }
    const bool is_key = (packet_->flags & AV_PKT_FLAG_KEY) != 0;
    if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) {
      suspects_ = frames_around_loss;
    }
    const std::int64_t stamp = packet_->pts == AV_NOPTS_VALUE ? last_.stamp : packet_->pts;
    if (watch_.follows_loss({stamp, std::exchange(skipped_, 0), is_key}) || suspects_ > 0) {
      packet_->flags |= AV_PKT_FLAG_CORRUPT;
      suspects_ = std::max(suspects_ - 1, 0);
    } else if (is_key && parameters_->width == 0 && !has_nal_units(parameters_->codec_id)) {
      measure();
    }
    give_(*packet_, stream_);
  }

  void choose(AVStream& video) {
    chosen_ = &video;
    parameters_ = copy_parameters(*video.codecpar);
    stream_ = {.parameters = parameters_.get(),
               .time_base = video.time_base,
               .frame_rate = video_.frame_rate,
               .clock_may_jump = true};
  }

  // Only a decoder tells the size of these codecs' pictures, which clips need.
  void measure() {
    const AVCodec* codec = avcodec_find_decoder(parameters_->codec_id);
    if (codec == nullptr) {
      return;
    }
    const AvCodecContext context = make_decoder_context(*codec, stream_);
    context->thread_count = 1;
    if (avcodec_open2(context.get(), codec, nullptr) >= 0 &&
        avcodec_send_packet(context.get(), packet_.get()) >= 0) {
      avcodec_receive_frame(context.get(), make_frame().get());
      check_libav(avcodec_parameters_from_context(parameters_.get(), context.get()),
                  "describe the stream");
    }
  }

  SdpVideo video_;
  FrameHandler give_;
  LossWatch watch_;
  std::string unread_;
  int when_empty_ = AVERROR_EOF;
  std::unique_ptr<AVIOContext, PipeFreer> pipe_;
  AvInput input_;
  AvPacket packet_ = make_packet();
  const AVStream* chosen_ = nullptr;
  AvParameters parameters_;
  VideoStream stream_;

  RtpPayload last_;
  std::uint16_t sequence_ = 0;
  std::uint16_t skipped_ = 0;  // Between frames, since the last that was given.
  std::size_t joined_bytes_ = 0;
  int suspects_ = 0;
};

}  // namespace

std::unique_ptr<Depacketiser> make_libav_depacketiser(const SdpVideo& video, Transport transport,
                                                      FrameHandler give) {
  return std::make_unique<LibavDepacketiser>(video, transport, std::move(give));
}

}  // namespace saccade::video
