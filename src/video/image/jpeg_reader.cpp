#include "video/image/jpeg_reader.h"

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "base/secrets/secrets.h"
#include "base/text.h"
#include "video/image/jpeg_decoder.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_file = 1 << 26;
constexpr double picture_rate = 25;  // As libav states it.

class JpegReader final : public Reader {
 public:
  JpegReader(std::string path, std::size_t size, DecodeResources resources, ReaderMaker by_libav)
      : path_(std::move(path)),
        size_(size),
        resources_(std::move(resources)),
        by_libav_(std::move(by_libav)) {}

  std::optional<Frame> next() override {
    if (!std::exchange(has_tried_, true)) {
      if (std::optional<Frame> frame = decode()) {
        frame->decoded_at = std::chrono::steady_clock::now();
        return frame;
      }
      libav_ = by_libav_();
    }
    return libav_ ? libav_->next() : std::nullopt;
  }

  std::optional<double> progress() const override { return has_tried_ ? 1 : 0; }
  double frame_rate() const override { return picture_rate; }
  bool met_damage() const override { return libav_ && libav_->met_damage(); }
  bool has_ended() const override { return has_tried_ && !libav_; }

 private:
  std::optional<Frame> decode() const {
    const auto bytes = std::make_unique_for_overwrite<char[]>(size_);
    if (!std::ifstream(path_, std::ios::binary).read(bytes.get(), std::streamsize(size_))) {
      return std::nullopt;
    }
    return decode_jpeg({bytes.get(), size_}, {.single_picture = true, .is_picture_file = true},
                       resources_);
  }

  std::string path_;
  std::size_t size_;
  DecodeResources resources_;
  ReaderMaker by_libav_;
  std::unique_ptr<Reader> libav_;
  bool has_tried_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_jpeg_reader(const ReaderOptions& options,
                                         const DecodeResources& resources, ReaderMaker by_libav) {
  // Under another name, the file may be a row of pictures.
  const std::string extension = lower_case(fs::path(options.url).extension().string());
  if ((extension != ".jpg" && extension != ".jpeg") || is_url(options.url) || options.packets ||
      options.camera.keyframes_only || (options.interrupted && options.interrupted()) ||
      (resources.decoder == DecoderChoice::gpu && !resources.jpegs)) {
    return nullptr;
  }
  std::error_code not_a_file;
  const std::uintmax_t size = fs::file_size(options.url, not_a_file);
  if (not_a_file || size == 0 || size > largest_file) {
    return nullptr;
  }
  route_libav_log();
  return std::make_unique<JpegReader>(options.url, size, resources, std::move(by_libav));
}

}  // namespace saccade::video
