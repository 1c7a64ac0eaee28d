#include "video/file/truncation.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

namespace saccade::video {
namespace {

class Bytes {
 public:
  explicit Bytes(std::istream& file) : file_(file) {
    file_.seekg(0, std::ios::end);
    size_ = std::max<std::streamoff>(file_.tellg(), 0);
  }

  std::uint64_t size() const { return size_; }

  // Bytes past the end read as zero.
  std::string text(std::uint64_t at, std::size_t count) {
    std::string bytes(count, '\0');
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(at));
    file_.read(bytes.data(), static_cast<std::streamsize>(count));
    return bytes;
  }

  std::uint64_t number(std::uint64_t at, std::size_t count, std::endian order = std::endian::big) {
    std::string bytes = text(at, count);
    if (order == std::endian::little) {
      std::reverse(bytes.begin(), bytes.end());
    }
    std::uint64_t value = 0;
    for (const char byte : bytes) {
      value = value << 8 | static_cast<std::uint8_t>(byte);
    }
    return value;
  }

 private:
  std::istream& file_;
  std::uint64_t size_ = 0;
};

bool mp4_is_truncated(Bytes& file) {
  for (std::uint64_t at = 0; at + 8 <= file.size();) {
    std::uint64_t length = file.number(at, 4);
    if (length == 1) {
      length = file.number(at + 8, 8);
    }
    if (length < 8) {
      return false;  // A length of 0 means "to the end of the file".
    }
    if (length > file.size() - at) {
      // Some cameras append data of their own, which is not a box.
      const std::string type = file.text(at + 4, 4);
      return type == "mdat" || type == "moov" || type == "moof";
    }
    at += length;
  }
  return false;
}

bool avi_is_truncated(Bytes& file) {
  constexpr std::uint64_t unknown_length = 0xffffffff;
  for (std::uint64_t at = 0; file.text(at, 4) == "RIFF";) {
    const std::uint64_t length = file.number(at + 4, 4, std::endian::little);
    if (length == unknown_length) {
      return false;
    }
    // Some cameras count the chunk's own 8-byte header in its length.
    if (at + length > file.size()) {
      return true;
    }
    at += 8 + length + length % 2;
  }
  return false;
}

// Enters each element of unknown length, as live recorders write them, and steps over the others.
bool matroska_is_truncated(Bytes& file) {
  constexpr std::uint64_t segment = 0x18538067;
  const auto width_at = [&](std::uint64_t at) {
    return std::countl_zero(static_cast<std::uint8_t>(file.number(at, 1))) + 1;
  };
  for (std::uint64_t at = 0; at < file.size();) {
    const int id_width = width_at(at);
    const int length_width = width_at(at + id_width);
    if (id_width > 4 || length_width > 8) {
      return false;
    }
    const std::uint64_t id = file.number(at, id_width);
    const std::uint64_t unknown_length = (std::uint64_t{1} << (7 * length_width)) - 1;
    const std::uint64_t length = file.number(at + id_width, length_width) & unknown_length;
    at += id_width + length_width;
    if (length != unknown_length) {
      at += length;
      if (id == segment || at > file.size()) {
        return at > file.size();
      }
    }
  }
  return false;
}

bool transport_stream_is_truncated(Bytes& file) {
  constexpr std::size_t payload = 188;
  constexpr std::size_t window = 2048;
  if (file.size() < window) {
    return false;
  }
  const std::string tail = file.text(file.size() - window, window);
  const auto packets_start = [&](std::size_t from_end, std::size_t stride) {
    for (std::size_t back = from_end; back <= window; back += stride) {
      if (tail[window - back] != 0x47) {
        return false;
      }
    }
    return true;
  };
  for (const std::size_t stride : {188, 192, 204}) {
    for (std::size_t from_end = stride; from_end > 0; --from_end) {
      if (packets_start(from_end, stride)) {
        return from_end < payload;
      }
    }
  }
  return false;
}

bool jpeg_is_truncated(Bytes& file) {
  constexpr std::uint64_t start_of_scan = 0xffda;
  constexpr std::size_t block = 1 << 16;
  // The segments are walked because a thumbnail inside one has an end marker of its own.
  std::uint64_t at = 2;
  while (file.number(at, 1) == 0xff && file.number(at, 2) != start_of_scan) {
    at += 2 + file.number(at + 2, 2);
  }
  for (; at < file.size(); at += block) {
    if (file.text(at, block + 1).find("\xff\xd9") != std::string::npos) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool is_truncated(std::istream& file, std::string_view demuxer) {
  Bytes bytes(file);
  if (demuxer.starts_with("mov,")) {
    return mp4_is_truncated(bytes);
  }
  if (demuxer.starts_with("matroska")) {
    return matroska_is_truncated(bytes);
  }
  if (demuxer == "avi") {
    return avi_is_truncated(bytes);
  }
  if (demuxer == "mpegts") {
    return transport_stream_is_truncated(bytes);
  }
  return bytes.text(0, 3) == "\xff\xd8\xff" && jpeg_is_truncated(bytes);
}

}  // namespace saccade::video
