#include "video/file/hole_watch.h"

#include <string_view>

#include "video/image/turbo_jpeg.h"
#include "video/packets/nal_units.h"

namespace saccade::video {
namespace {

using namespace std::string_view_literals;

// A disk's block, less what a start code may take from its end.
constexpr std::size_t least_hole = 4090;

// Zeros are only padding where they lead up to the `marker` that starts the stream's next part.
bool has_stray_zeros(std::string_view bytes, char marker) {
  for (std::size_t at = 0; at < bytes.size(); at += least_hole) {
    if (bytes[at] == '\0') {
      const std::size_t start = bytes.find_last_not_of('\0', at) + 1;
      at = bytes.find_first_not_of('\0', at);
      if (at == bytes.npos) {
        break;
      }
      if (at - start >= least_hole && bytes[at] != marker) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

bool HoleWatch::has_hole(AVCodecID codec, const AVPacket& packet) {
  ++packets_;
  bytes_ += packet.size;
  const bool is_jpeg = codec == AV_CODEC_ID_MJPEG;
  if (!is_jpeg && codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC) {
    return false;
  }
  const std::string_view bytes = bytes_of(packet);
  const std::string_view data = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
  const bool ends_in_zeros = bytes.size() - data.size() >= least_hole;
  if (is_jpeg) {
    // A flat picture's own codes may be all zeros, and so may its metadata.
    return (has_stray_zeros(data, '\xff') || (ends_in_zeros && !data.ends_with("\xff\xd9"))) &&
           TurboJpeg(bytes).is_corrupt();
  }
  ends_in_zeros_ = ends_in_zeros;
  padded_packets_ += bytes.ends_with("\0\0\0\0"sv) ? 1 : 0;
  return has_stray_zeros(data, '\1');
}

bool HoleWatch::misses_data(const AVInputFormat& format, AVStream& video) const {
  // An encoder that pads to a constant rate does so for more than its last frame.
  if (ends_in_zeros_ && padded_packets_ == 1) {
    return true;
  }
  if (format.name != "avi"sv) {
    return false;
  }
  // The index lists chunks, which libav may join or split, and some of which may be empty.
  const int chunks = avformat_index_get_entries_count(&video);
  std::int64_t listed_bytes = 0;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    listed_bytes += avformat_index_get_entry(&video, chunk)->size;
  }
  return packets_ < chunks && bytes_ < listed_bytes;
}

}  // namespace saccade::video
