#include "video/image/jpeg_decoder.h"

#include <utility>

#include "video/image/exif.h"
#include "video/image/jpeg_batcher.h"
#include "video/image/turbo_jpeg.h"
#include "video/libav/host_frames.h"
#include "video/libav/libav_versions.h"
#include "video/packets/nal_units.h"

namespace saccade::video {
namespace {

// FFmpeg says so in a comment, when it writes video whose black is 16. libjpeg knows nothing of it.
bool has_narrow_range(std::string_view jpeg) {
  return jpeg.substr(0, 1024).find("CS=ITU601") != std::string_view::npos;
}

class JpegDecoder final : public Decoder {
 public:
  JpegDecoder(const VideoStream& stream, DecodeResources resources)
      : stream_(stream), resources_(std::move(resources)) {}

  void send(AVPacket* packet) override {
    decoded_.reset();
    decoded_ = packet == nullptr ? std::nullopt : decode(*packet);
    unreceived_ = decoded_.has_value();
    if (decoded_) {
      return;
    }
    met_damage_ |= packet != nullptr && TurboJpeg(bytes_of(*packet)).is_corrupt();
    if (packet != nullptr && !libav_) {
      libav_ = make_cpu_decoder(stream_, resources_.host_pool, 1);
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
    if (!stream_.single_picture && has_narrow_range(bytes_of(packet))) {
      return std::nullopt;
    }
    header_->pts = packet.pts;
    header_->best_effort_timestamp = packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts;
    set_serial(*header_, serial_of(packet));
    return decode_jpeg(bytes_of(packet), stream_, resources_);
  }

  VideoStream stream_;
  DecodeResources resources_;
  AvFrame header_ = make_frame();  // The time of `decoded_`, with no pixels.
  std::optional<Frame> decoded_;
  bool unreceived_ = false;
  bool met_damage_ = false;
  std::unique_ptr<Decoder> libav_;  // Null until TurboJPEG declines a picture.
};

}  // namespace

std::optional<Frame> decode_jpeg(std::string_view bytes, VideoStream stream,
                                 const DecodeResources& resources) {
  TurboJpeg jpeg(bytes);
  // An interlaced frame in a container is two pictures, which only libav weaves together.
  const bool is_field = stream.parameters != nullptr && jpeg.height() < stream.parameters->height;
  const bool is_too_large =
      !stream.single_picture && std::int64_t{jpeg.width()} * jpeg.height() > most_pixels(false);
  if (jpeg.width() == 0 || jpeg.is_cmyk() || is_field || is_too_large) {
    return std::nullopt;
  }
  Layout layout{AV_PIX_FMT_RGB24, jpeg.width(), jpeg.height(), {}, {3 * FFALIGN(jpeg.width(), 64)}};
  std::shared_ptr<Buffer> buffer;
  if (resources.jpegs && !jpeg.is_rgb()) {
    buffer = resources.jpegs->decode(bytes, layout.pitch[0], layout.height);
  }
  if (buffer) {
    layout.data[0] = buffer->data;
  } else {
    HostPicture to =
        HostFrames(resources.host_pool).allocate(layout.format, layout.width, layout.height);
    if (!std::move(jpeg).decompress_to_rgb(to.layout.data[0], to.layout.pitch[0])) {
      return std::nullopt;
    }
    layout = to.layout;
    buffer = std::move(to.buffer);
  }
  stream.orientation = orientation_of_jpeg(bytes).value_or(stream.orientation);
  const AvFrame header = make_frame();
  if (!stream.single_picture) {
    header->sample_aspect_ratio = stream.parameters->sample_aspect_ratio;
  }
  return Frame{.picture = describe(layout, *header, stream), .buffer = std::move(buffer)};
}

std::unique_ptr<Decoder> make_jpeg_decoder(const VideoStream& stream,
                                           const DecodeResources& resources) {
  return std::make_unique<JpegDecoder>(stream, resources);
}

}  // namespace saccade::video
