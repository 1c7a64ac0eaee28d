#include <optional>
#include <utility>

#include "video/decode/decoder.h"
#include "video/image/exif.h"
#include "video/image/turbo_jpeg.h"
#include "video/libav/host_frames.h"
#include "video/packets/nal_units.h"

namespace saccade::video {
namespace {

class JpegDecoder final : public Decoder {
 public:
  JpegDecoder(const VideoStream& stream, std::shared_ptr<gpu::BufferPool> pool)
      : stream_(stream), pool_(std::move(pool)), frames_(std::make_shared<HostFrames>(pool_)) {}

  void send(AVPacket* packet) override {
    decoded_ = packet == nullptr ? std::nullopt : decode(*packet);
    unreceived_ = decoded_.has_value();
    if (decoded_) {
      return;
    }
    met_damage_ |= packet != nullptr && TurboJpeg(bytes_of(*packet)).is_corrupt();
    if (packet != nullptr && !libav_) {
      libav_ = make_cpu_decoder(stream_, pool_, 1);
    }
    if (libav_) {
      libav_->send(packet);
    }
  }

  const AVFrame* receive() override {
    if (std::exchange(unreceived_, false)) {
      return header_.get();
    }
    decoded_.reset();
    return libav_ ? libav_->receive() : nullptr;
  }

  Frame keep() override { return decoded_ ? *decoded_ : libav_->keep(); }

  bool met_damage() const override { return met_damage_ || (libav_ && libav_->met_damage()); }

 private:
  std::optional<Frame> decode(const AVPacket& packet) {
    std::optional<HostPicture> pixels = decompress(packet);
    if (!pixels) {
      return std::nullopt;
    }
    header_->best_effort_timestamp = packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts;
    VideoStream turned = stream_;
    turned.orientation = orientation_of_jpeg(bytes_of(packet)).value_or(stream_.orientation);
    return Frame{.picture = describe(pixels->layout, *header_, turned),
                 .buffer = std::move(pixels->buffer)};
  }

  std::optional<HostPicture> decompress(const AVPacket& packet) const {
    TurboJpeg jpeg(bytes_of(packet));
    // An interlaced frame in a container is two pictures, which only libav weaves together.
    const bool is_field = jpeg.height() < stream_.parameters->height;
    if (jpeg.width() == 0 || jpeg.is_cmyk() || is_field) {
      return std::nullopt;
    }
    HostPicture to = frames_->allocate(AV_PIX_FMT_RGB24, jpeg.width(), jpeg.height());
    if (!std::move(jpeg).decompress_to_rgb(to.layout.data[0], to.layout.pitch[0])) {
      return std::nullopt;
    }
    return to;
  }

  VideoStream stream_;
  std::shared_ptr<gpu::BufferPool> pool_;
  std::shared_ptr<HostFrames> frames_;
  AvFrame header_ = make_frame();  // The time of `decoded_`, with no pixels.
  std::optional<Frame> decoded_;
  bool unreceived_ = false;
  bool met_damage_ = false;
  std::unique_ptr<Decoder> libav_;  // Null until TurboJPEG declines a picture.
};

}  // namespace

std::unique_ptr<Decoder> make_jpeg_decoder(const VideoStream& stream,
                                           std::shared_ptr<gpu::BufferPool> host_pool) {
  return std::make_unique<JpegDecoder>(stream, std::move(host_pool));
}

}  // namespace saccade::video
