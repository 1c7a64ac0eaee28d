#include <filesystem>
#include <utility>

#include "video/camera/camera_error.h"
#include "video/camera/camera_input.h"
#include "video/file/demuxer.h"

namespace saccade::video {
namespace {

class FileInput final : public CameraInput {
 public:
  FileInput(const ReaderOptions& options, std::shared_ptr<HttpBody> body)
      : demuxer_(options.url, options.interrupted, std::move(body)), remote_(is_url(options.url)) {}

  AVPacket* read() override {
    AVPacket* packet = demuxer_.read();
    if (packet == nullptr) {
      check_end();
    } else if (stream().clock_may_jump) {
      // libav flags whole packets at the seam of two joined transport streams.
      packet->flags &= ~AV_PKT_FLAG_CORRUPT;
    }
    return packet;
  }

  const VideoStream& stream() const override { return demuxer_.stream(); }
  Delivery delivery() const override { return Delivery::recording; }
  bool met_damage() const override { return demuxer_.met_damage(); }

 private:
  void check_end() const {
    try {
      demuxer_.check_end();
    } catch (const DamagedFile&) {
      throw;
    } catch (const Error& error) {
      throw CameraError(remote_ ? CameraFault::unreachable : CameraFault::undecodable,
                        error.what());
    }
  }

  Demuxer demuxer_;
  bool remote_;
};

}  // namespace

std::unique_ptr<CameraInput> open_file_input(const ReaderOptions& options,
                                             std::shared_ptr<HttpBody> body) {
  try {
    return std::make_unique<FileInput>(options, std::move(body));
  } catch (const CameraError&) {
    throw;
  } catch (const DamagedFile&) {
    throw;
  } catch (const Error& error) {
    std::error_code unknown;
    const bool absent = !is_url(options.url) && !std::filesystem::exists(options.url, unknown);
    throw CameraError(absent ? CameraFault::not_found : CameraFault::no_video, error.what());
  }
}

}  // namespace saccade::video
