#pragma once

#include <gtest/gtest.h>
#include <turbojpeg.h>

#include <cmath>
#include <cstdlib>
#include <memory>
#include <random>
#include <string>
#include <vector>

// Makes the tests' JPEG pictures, and damages them.
namespace saccade::video {

struct Photo {
  int width = 75;
  int height = 41;
  int subsampling = TJSAMP_420;
  int format = TJPF_RGB;
  int quality = 80;
  int noise = 256;  // Levels of it, over patches of colour with sharp edges.
  unsigned seed = 1;
  int flags = 0;
  const char* restart = "";  // Rows of MCUs in an interval, or MCUs as in "7B".
  bool own_tables = false;
};

// TurboJPEG 2 takes some settings from the environment alone, so this is for one thread.
inline std::string make_jpeg(const Photo& photo) {
  std::mt19937 random(photo.seed);
  const int channels = tjPixelSize[photo.format];
  std::vector<std::uint8_t> pixels;
  pixels.reserve(static_cast<std::size_t>(photo.width) * photo.height * channels);
  for (int y = 0; y < photo.height; ++y) {
    for (int x = 0; x < photo.width * channels; ++x) {
      const unsigned patch = x / channels / 23 * 37 + y / 19 * 59 + photo.seed * 11;
      pixels.push_back(patch * (1 + x % channels) % 200 + random() % photo.noise);
    }
  }
  setenv("TJ_RESTART", photo.restart, 1);
  setenv("TJ_OPTIMIZE", photo.own_tables ? "1" : "0", 1);
  const std::unique_ptr<void, decltype(&tjDestroy)> handle(tjInitCompress(), tjDestroy);
  std::string jpeg(2 * tjBufSize(photo.width, photo.height, photo.subsampling), '\0');
  auto* data = reinterpret_cast<std::uint8_t*>(jpeg.data());
  unsigned long size = jpeg.size();
  EXPECT_EQ(
      tjCompress2(handle.get(), pixels.data(), photo.width, 0, photo.height, photo.format, &data,
                  &size, photo.subsampling, photo.quality, photo.flags | TJFLAG_NOREALLOC),
      0);
  unsetenv("TJ_RESTART");
  unsetenv("TJ_OPTIMIZE");
  return jpeg.substr(0, size);
}

// Of the kinds that hardware decodes.
inline Photo random_photo(std::mt19937& random, int least_side, int most_side) {
  const auto pick = [&]<typename Value>(std::initializer_list<Value> values) {
    return values.begin()[random() % values.size()];
  };
  const auto side = [&] { return std::uniform_int_distribution(least_side, most_side)(random); };
  return {.width = side(),
          .height = side(),
          .subsampling = pick({TJSAMP_444, TJSAMP_422, TJSAMP_420, TJSAMP_440, TJSAMP_GRAY}),
          .quality = pick({30, 75, 90, 97}),
          .noise = pick({1, 8, 50}),
          .seed = static_cast<unsigned>(random() % 1000),
          .restart = pick({"", "", "1", "7B"}),
          .own_tables = random() % 2 == 0};
}

// Changes, zeroes, removes or repeats a few bytes from that place on.
inline std::string with_damage(std::string jpeg, std::size_t from, std::mt19937& random) {
  const std::size_t at = from + random() % (jpeg.size() - from);
  const std::size_t count = std::min<std::size_t>(1 + random() % 200, jpeg.size() - at);
  switch (random() % 4) {
    case 0:
      return jpeg.replace(at, 1, 1, static_cast<char>(jpeg[at] ^ 1 << random() % 8));
    case 1:
      return jpeg.replace(at, count, count, '\0');
    case 2:
      return jpeg.erase(at, count);
    default:
      return jpeg.insert(at, jpeg.substr(at, count));
  }
}

// As in many cameras' Motion JPEG.
inline std::string without_huffman_tables(std::string jpeg) {
  const std::size_t first = jpeg.find("\xff\xc4");
  return jpeg.erase(first, jpeg.find("\xff\xda") - first);
}

inline std::string big_endian(int value) {
  return {static_cast<char>(value >> 8), static_cast<char>(value)};
}

inline std::string with_app1(const std::string& jpeg, const std::string& contents) {
  return jpeg.substr(0, 2) + "\xff\xe1" + big_endian(static_cast<int>(contents.size()) + 2) +
         contents + jpeg.substr(2);
}

// The picture's width comes before its orientation.
inline std::string exif(char code, bool little_endian) {
  using namespace std::string_literals;
  if (little_endian) {
    return "Exif\0\0II*\0\x08\0\0\0\2\0\0\1\3\0\1\0\0\0\7\0\0\0\x12\1\3\0\1\0\0\0"s + code +
           std::string(7, '\0');
  }
  return "Exif\0\0MM\0*\0\0\0\x08\0\2\1\0\0\3\0\0\0\1\0\7\0\0\1\x12\0\3\0\0\0\1\0"s + code +
         std::string(6, '\0');
}

}  // namespace saccade::video
