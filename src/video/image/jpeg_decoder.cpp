#include <turbojpeg.h>

#include <optional>
#include <string_view>
#include <utility>

#include "video/decoder.h"
#include "video/host_frames.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace saccade::video {
namespace {

using namespace std::string_view_literals;

using Decompressor = std::unique_ptr<void, decltype(&tjDestroy)>;

// Reads anywhere: whatever lies past the end is empty, or 0.
struct Fields {
  std::string_view bytes;
  bool little_endian = false;

  std::string_view text(std::size_t at, std::size_t size = std::string_view::npos) const {
    return at < bytes.size() ? bytes.substr(at, size) : std::string_view();
  }

  std::size_t number(std::size_t at, std::size_t size) const {
    const std::string_view field = text(at, size);
    if (field.size() < size) {
      return 0;
    }
    std::size_t value = 0;
    for (std::size_t index = 0; index < size; ++index) {
      value =
          value << 8 | static_cast<std::uint8_t>(field[little_endian ? size - 1 - index : index]);
    }
    return value;
  }
};

// What follows the signature in the first such segment before the pixels. Empty when there is none.
Fields find_segment(const Fields& jpeg, std::size_t wanted, std::string_view signature) {
  constexpr std::size_t padding = 0xffff;
  constexpr std::size_t start_of_scan = 0xffda;
  for (std::size_t at = 2; jpeg.number(at, 1) == 0xff && jpeg.number(at, 2) != start_of_scan;) {
    const std::size_t marker = jpeg.number(at, 2);
    const std::size_t length = jpeg.number(at + 2, 2);
    const Fields segment{jpeg.text(at + 2, length)};
    if (marker == wanted && segment.text(2).starts_with(signature)) {
      return {segment.text(2 + signature.size())};
    }
    at += marker == padding ? 1 : 2 + length;
  }
  return {};
}

// 0 when the picture has none.
std::size_t exif_orientation_code(const Fields& jpeg) {
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  constexpr std::size_t entry_size = 12;
  const std::string_view bytes = find_segment(jpeg, 0xffe1, "Exif\0"sv).text(1);
  const Fields tiff{.bytes = bytes, .little_endian = bytes.starts_with("II")};
  if (tiff.number(2, 2) != 42) {
    return 0;
  }
  const std::size_t directory = tiff.number(4, 4);
  for (std::size_t index = 0; index < tiff.number(directory, 2); ++index) {
    const std::size_t entry = directory + 2 + index * entry_size;
    if (tiff.number(entry, 2) == orientation_tag) {
      return tiff.number(entry + 8, tiff.number(entry + 2, 2) == long_type ? 4 : 2);
    }
  }
  return 0;
}

// libav's own limits, so that a false header is refused before it costs any memory.
bool is_credible_size(int width, int height, int bytes) {
  constexpr std::int64_t most_blocks_in_a_byte = 4;
  const std::int64_t blocks = std::int64_t{(width + 7) / 8} * ((height + 7) / 8);
  return av_image_check_size(FFALIGN(width, 64), height, 0, nullptr) >= 0 &&
         blocks <= bytes * most_blocks_in_a_byte;
}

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

  bool met_damage() const override { return libav_ && libav_->met_damage(); }

 private:
  std::optional<Frame> decode(const AVPacket& packet) {
    std::optional<HostPicture> pixels = decompress(packet);
    if (!pixels) {
      return std::nullopt;
    }
    const Fields jpeg{
        {reinterpret_cast<const char*>(packet.data), static_cast<std::size_t>(packet.size)}};
    header_->best_effort_timestamp = packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts;
    VideoStream turned = stream_;
    turned.orientation =
        orientation_of_exif(exif_orientation_code(jpeg)).value_or(stream_.orientation);
    return Frame{.picture = describe(pixels->layout, *header_, turned),
                 .buffer = std::move(pixels->buffer)};
  }

  std::optional<HostPicture> decompress(const AVPacket& packet) const {
    // A handle that has failed may be left in the middle of a picture, so each is used once.
    const Decompressor handle(allocated(tjInitDecompress()), tjDestroy);
    int width = 0;
    int height = 0;
    int subsampling = 0;
    int colours = 0;
    if (tjDecompressHeader3(handle.get(), packet.data, packet.size, &width, &height, &subsampling,
                            &colours) != 0) {
      return std::nullopt;
    }
    // An interlaced frame in a container is two pictures, which only libav weaves together.
    const bool is_field = height < stream_.parameters->height;
    if (colours == TJCS_CMYK || colours == TJCS_YCCK || is_field ||
        !is_credible_size(width, height, packet.size)) {
      return std::nullopt;
    }
    HostPicture to = frames_->allocate(AV_PIX_FMT_RGB24, width, height);
    // Damage is only a warning to libjpeg. Smooth chroma is its default.
    constexpr int flags = TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS;
    if (tjDecompress2(handle.get(), packet.data, packet.size, to.layout.data[0], width,
                      to.layout.pitch[0], height, TJPF_RGB, flags) != 0) {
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
  std::unique_ptr<Decoder> libav_;  // Null until TurboJPEG declines a picture.
};

}  // namespace

std::unique_ptr<Decoder> make_jpeg_decoder(const VideoStream& stream,
                                           std::shared_ptr<gpu::BufferPool> host_pool) {
  return std::make_unique<JpegDecoder>(stream, std::move(host_pool));
}

}  // namespace saccade::video
