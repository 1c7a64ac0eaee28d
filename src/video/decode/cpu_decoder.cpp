#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "video/decode/decoder.h"
#include "video/image/scaler.h"
#include "video/libav/codec.h"
#include "video/libav/host_frames.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace saccade::video {
namespace {

const AVCodec& find_decoder(AVCodecID id) {
  const AVCodec* codec = avcodec_find_decoder(id);
  if (id == AV_CODEC_ID_NONE) {
    throw Error("the video's codec is unknown");
  }
  // libav's own AV1 decoder is only a front for hardware.
  if (codec == nullptr || std::string_view(codec->name) == "av1") {
    throw Error(fmt::format("this FFmpeg has no software decoder for {}", avcodec_get_name(id)));
  }
  return *codec;
}

bool is_grey(const AVFrame& frame) {
  return av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format))->nb_components < 3;
}

// Each frame thread holds a frame back. H.264's slice threads would hide missing slices.
void give_frames_promptly(AVCodecContext& context) {
  context.thread_type = FF_THREAD_SLICE;
  if (context.codec_id == AV_CODEC_ID_H264) {
    context.thread_count = 1;
  } else if (context.codec_id == AV_CODEC_ID_AV1) {
    context.flags |= AV_CODEC_FLAG_LOW_DELAY;
  }
}

class CpuDecoder final : public Decoder {
 public:
  CpuDecoder(const VideoStream& stream, std::shared_ptr<gpu::BufferPool> pool, int threads)
      : stream_(stream),
        frames_(std::make_shared<HostFrames>(std::move(pool))),
        context_(make_decoder_context(find_decoder(stream.parameters->codec_id), stream)) {
    context_->thread_count = stream.single_picture ? 1 : std::max(threads, 1);
    if (stream.prompt) {
      give_frames_promptly(*context_);
    }
    // Otherwise libav crops less on the left than the stream asks, to keep rows aligned.
    context_->flags |= AV_CODEC_FLAG_UNALIGNED;
    frames_->serve(*context_);
    check_libav(avcodec_open2(context_.get(), nullptr, nullptr),
                fmt::format("open the {} decoder", context_->codec->name));
  }

  void send(AVPacket* packet) override {
    av_frame_unref(frame_.get());
    damage_count_ += send_packet(*context_, packet) < 0 ? 1 : 0;
  }

  const AVFrame* receive() override {
    for (int failures = 0; failures < most_failed_receives; ++failures) {
      const int status = avcodec_receive_frame(context_.get(), frame_.get());
      frames_->rethrow_failure();
      if (is_exhausted(status)) {
        break;
      }
      damage_count_ += status < 0 || is_damaged(*frame_) ? 1 : 0;
      if (status >= 0) {
        return frame_.get();
      }
    }
    return nullptr;
  }

  Frame keep() override {
    const Layout decoded = layout_of(*frame_);
    if (!is_describable(decoded.format, frame_->color_range)) {
      return converted(decoded);
    }
    std::shared_ptr<const Buffer> buffer = frames_->buffer_of(*frame_);
    // A picture that is stored from the bottom up has a negative pitch.
    if (!buffer || decoded.pitch[0] < 0) {
      return copied(decoded);
    }
    return {.picture = describe(decoded, *frame_, stream_), .buffer = std::move(buffer)};
  }

  bool met_damage() const override { return damage_count_ > 0; }
  std::int64_t damage_count() const override { return damage_count_; }

  bool rest() override {
    av_frame_unref(frame_.get());
    return rest_context(*context_);
  }

  void restart(const VideoStream& stream) override {
    stream_ = stream;
    restart_context(*context_, stream, 0);
  }

 private:
  Frame copied(const Layout& from) {
    HostPicture to = frames_->allocate(from.format, from.width, from.height);
    std::array<const std::uint8_t*, 4> planes{};
    std::copy(from.data.begin(), from.data.end(), planes.begin());
    av_image_copy(to.layout.data.data(), to.layout.pitch.data(), planes.data(), from.pitch.data(),
                  from.format, from.width, from.height);
    return {.picture = describe(to.layout, *frame_, stream_), .buffer = std::move(to.buffer)};
  }

  Frame converted(const Layout& from) {
    // A picture file may use only a few of its 65,536 levels.
    const bool is_deep =
        stream_.is_picture_file && av_pix_fmt_desc_get(from.format)->comp[0].depth > 8;
    const AVPixelFormat deep = is_grey(*frame_) ? AV_PIX_FMT_GRAY16 : AV_PIX_FMT_RGB48;
    HostPicture to = frames_->allocate(is_deep ? deep : AV_PIX_FMT_RGB24, from.width, from.height);
    const bool full_range =
        is_grey(*frame_) ? frame_->color_range != AVCOL_RANGE_MPEG : has_full_range(*frame_);
    scaler_.convert(from, to.layout, color_matrix_of(*frame_), full_range);
    return {.picture = describe(to.layout, *frame_, stream_), .buffer = std::move(to.buffer)};
  }

  VideoStream stream_;
  std::shared_ptr<HostFrames> frames_;
  AvCodecContext context_;
  AvFrame frame_ = make_frame();
  Scaler scaler_{Scaler::Quality::exact};
  std::int64_t damage_count_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> make_cpu_decoder(const VideoStream& stream,
                                          std::shared_ptr<gpu::BufferPool> host_pool, int threads) {
  return std::make_unique<CpuDecoder>(stream, std::move(host_pool), threads);
}

}  // namespace saccade::video
