#include "video/image/exif.h"

#include <zlib.h>

#include <charconv>
#include <sstream>
#include <string>

#include "video/libav/describe.h"

namespace saccade::video {
namespace {

using namespace std::string_view_literals;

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

std::optional<Orientation> orientation_in(std::string_view exif) {
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  constexpr std::size_t entry_size = 12;
  constexpr std::string_view signature = "Exif\0\0"sv;
  exif.remove_prefix(exif.starts_with(signature) ? signature.size() : 0);
  const Fields tiff{.bytes = exif, .little_endian = exif.starts_with("II")};
  if (tiff.number(2, 2) != 42) {
    return std::nullopt;
  }
  const std::size_t directory = tiff.number(4, 4);
  for (std::size_t index = 0; index < tiff.number(directory, 2); ++index) {
    const std::size_t entry = directory + 2 + index * entry_size;
    if (tiff.number(entry, 2) == orientation_tag) {
      return orientation_of_exif(
          tiff.number(entry + 8, tiff.number(entry + 2, 2) == long_type ? 4 : 2));
    }
  }
  return std::nullopt;
}

// Only as much as the largest EXIF of a JPEG takes in hexadecimal.
std::string inflated(std::string_view packed) {
  std::string text(std::size_t{1} << 18, '\0');
  uLongf size = text.size();
  uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
             reinterpret_cast<const Bytef*>(packed.data()), packed.size());
  text.resize(size);
  return text;
}

// `rest` is what follows the keyword of a tEXt, zTXt or iTXt chunk.
std::string text_of_chunk(std::string_view type, const Fields& rest) {
  if (type != "iTXt") {
    return type == "zTXt" ? inflated(rest.text(1)) : std::string(rest.bytes);
  }
  const std::size_t language_end = rest.bytes.find('\0', 2);
  const std::string_view text = rest.text(rest.bytes.find('\0', language_end + 1) + 1);
  return rest.number(0, 1) == 1 ? inflated(text) : std::string(text);
}

// ImageMagick writes a name, a length, and then lines of hexadecimal.
std::string bytes_of_profile(const std::string& text) {
  std::istringstream words(text);
  std::string word;
  std::string bytes;
  for (words >> word >> word; words >> word;) {
    for (std::size_t at = 0; at + 2 <= word.size(); at += 2) {
      std::uint8_t byte = 0;
      std::from_chars(word.data() + at, word.data() + at + 2, byte, 16);
      bytes += static_cast<char>(byte);
    }
  }
  return bytes;
}

}  // namespace

std::optional<Orientation> orientation_of_jpeg(std::string_view bytes) {
  return orientation_in(find_segment({bytes}, 0xffe1, "Exif\0"sv).text(1));
}

std::optional<Orientation> orientation_of_png(std::string_view bytes) {
  constexpr std::string_view signature = "\x89PNG\r\n\x1a\n";
  constexpr std::size_t chunk_framing = 12;
  const Fields png{bytes.starts_with(signature) ? bytes : ""};
  std::optional<Orientation> from_text;
  for (std::size_t at = signature.size(); at < png.bytes.size() && png.text(at + 4, 4) != "IEND";
       at += chunk_framing + png.number(at, 4)) {
    const std::string_view type = png.text(at + 4, 4);
    const std::string_view data = png.text(at + 8, png.number(at, 4));
    if (const auto orientation = orientation_in(type == "eXIf" ? data : "")) {
      return orientation;
    }
    for (const auto keyword : {"Raw profile type exif\0"sv, "Raw profile type APP1\0"sv}) {
      if (!from_text && type.ends_with("Xt") && data.starts_with(keyword)) {
        from_text =
            orientation_in(bytes_of_profile(text_of_chunk(type, {data.substr(keyword.size())})));
      }
    }
  }
  return from_text;
}

}  // namespace saccade::video
