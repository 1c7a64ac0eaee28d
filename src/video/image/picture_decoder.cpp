#include <fmt/core.h>

#include <optional>
#include <utility>

#include "video/decode/decoder.h"
#include "video/file/reader.h"
#include "video/image/contrast.h"
#include "video/image/exif.h"
#include "video/image/formats.h"
#include "video/image/libvips.h"
#include "video/packets/nal_units.h"

namespace saccade::video {
namespace {

// Each packet is a whole file.
class PictureDecoder final : public Decoder {
 public:
  PictureDecoder(const VideoStream& stream, std::shared_ptr<gpu::BufferPool> pool)
      : stream_(stream), frames_(pool) {
    if (!is_for_libvips(stream.parameters->codec_id)) {
      libav_ = make_cpu_decoder(stream, std::move(pool), 1);
    }
  }

  void send(AVPacket* packet) override {
    if (libav_) {
      libav_->send(packet);
    } else if (packet != nullptr) {
      load(*packet);
    }
  }

  const AVFrame* receive() override {
    if (libav_) {
      return libav_->receive();
    }
    if (std::exchange(unreceived_, false)) {
      return header_.get();
    }
    loaded_.reset();
    return nullptr;
  }

  Frame keep() override {
    return stretch_narrow_range(libav_ ? libav_->keep() : loaded_.value(), frames_);
  }

  bool met_damage() const override { return damage_count() > 0; }
  std::int64_t damage_count() const override { return libav_ ? libav_->damage_count() : failures_; }
  std::string last_fault() const override { return fault_; }

 private:
  void load(const AVPacket& packet) {
    try {
      LoadedPicture picture = load_picture(bytes_of(packet), frames_);
      header_->pts = packet.pts;
      header_->best_effort_timestamp = packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts;
      stream_.orientation = orientation_of_png(bytes_of(packet)).value_or(picture.orientation);
      loaded_ = Frame{.picture = describe(picture.pixels.layout, *header_, stream_),
                      .buffer = std::move(picture.pixels.buffer)};
      unreceived_ = true;
    } catch (const DamagedFile& error) {
      const char* format =
          is_heif(bytes_of(packet)) ? "HEIF" : avcodec_get_name(stream_.parameters->codec_id);
      fault_ = fmt::format(
          "the {} picture is truncated, damaged or of a kind that libvips cannot read: {}", format,
          error.what());
      ++failures_;
    }
  }

  VideoStream stream_;
  HostFrames frames_;
  std::unique_ptr<Decoder> libav_;  // Null where libvips reads the format.
  AvFrame header_ = make_frame();   // The time of `loaded_`, with no pixels.
  std::optional<Frame> loaded_;
  bool unreceived_ = false;
  std::int64_t failures_ = 0;
  std::string fault_;
};

}  // namespace

std::unique_ptr<Decoder> make_picture_decoder(const VideoStream& stream,
                                              std::shared_ptr<gpu::BufferPool> host_pool) {
  return std::make_unique<PictureDecoder>(stream, std::move(host_pool));
}

}  // namespace saccade::video
