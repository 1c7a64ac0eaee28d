#include "video/image/baseline_jpeg.h"

#include <gtest/gtest.h>

#include "video/image/jpegs.h"
#include "video/image/turbo_jpeg.h"
#include "video/libav/libav.h"

namespace saccade::video {
namespace {

bool passes(const std::string& bytes) {
  const std::optional<BaselineJpeg> parsed = BaselineJpeg::parse(bytes);
  if (!parsed) {
    return false;
  }
  std::vector<std::uint8_t> memory(parsed->scan_size());
  parsed->write_scan(memory.data());
  auto* scan = reinterpret_cast<jpeg::Scan*>(memory.data());
  return jpeg::is_sound(*scan, reinterpret_cast<jpeg::Chunk*>(scan + 1), 0, 1, std::identity());
}

std::string rewritten(const std::string& bytes) {
  const BaselineJpeg parsed = BaselineJpeg::parse(bytes).value();
  std::string file(parsed.file_size(), '\0');
  parsed.write_file(reinterpret_cast<std::uint8_t*>(file.data()));
  return file;
}

// Empty when libjpeg has any complaint.
std::vector<std::uint8_t> pixels_of(const std::string& bytes) {
  TurboJpeg jpeg(bytes);
  const int pitch = 3 * jpeg.width();
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(pitch) * jpeg.height());
  if (pixels.empty() || !std::move(jpeg).decompress_to_rgb(pixels.data(), pitch)) {
    pixels.clear();
  }
  return pixels;
}

TEST(BaselineJpeg, PassesSoundPicturesOfEveryLayout) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const std::string jpeg = make_jpeg(random_photo(random, 1, 150));
    ASSERT_TRUE(passes(jpeg)) << round;
    ASSERT_EQ(pixels_of(rewritten(jpeg)), pixels_of(jpeg)) << round;
  }
}

TEST(BaselineJpeg, ConvertsItsPlanesToTheVeryPixelsOfLibjpeg) {
  std::mt19937 random(3);
  const std::unique_ptr<void, decltype(&tjDestroy)> handle(tjInitDecompress(), tjDestroy);
  for (int round = 0; round < 200; ++round) {
    Photo photo = random_photo(random, 1, round % 2 == 0 ? 8 : 64);
    photo.noise = 256;
    const std::string jpeg = make_jpeg(photo);
    jpeg::Planes planes = BaselineJpeg::parse(jpeg).value().planes();
    std::array<std::array<std::uint8_t, 64 * 64>, 3> memory{};
    planes.data = {memory[0].data(), memory[1].data(), memory[2].data()};
    planes.pitch = 64;
    std::array pitches{64, 64, 64};
    ASSERT_EQ(
        tjDecompressToYUVPlanes(handle.get(), reinterpret_cast<const std::uint8_t*>(jpeg.data()),
                                jpeg.size(), planes.data.data(), photo.width, pitches.data(),
                                photo.height, TJFLAG_ACCURATEDCT),
        0);
    std::vector<std::uint8_t> pixels;
    for (int index = 0; index < photo.width * photo.height; ++index) {
      const Rgb color = jpeg::color_at(planes, index % photo.width, index / photo.width);
      for (const int level : {color.red, color.green, color.blue}) {
        pixels.push_back(level);
      }
    }
    ASSERT_EQ(pixels, pixels_of(jpeg))
        << photo.width << "x" << photo.height << ", " << photo.subsampling;
  }
}

TEST(BaselineJpeg, PassesAPictureWithMoreChunksThanThreads) {
  EXPECT_TRUE(passes(make_jpeg({.width = 640, .height = 480, .noise = 50, .restart = "1B"})));
  EXPECT_TRUE(passes(make_jpeg({.width = 640, .height = 480, .quality = 95, .noise = 50})));
}

TEST(BaselineJpeg, PassesNothingThatLibjpegComplainsOf) {
  route_libav_log();
  std::mt19937 random(2);
  int complaints = 0;
  for (int picture = 0; picture < 100; ++picture) {
    const std::string whole = make_jpeg(random_photo(random, 8, 90));
    for (int round = 0; round < 40; ++round) {
      const std::string jpeg = with_damage(whole, round % 2 * whole.find("\xff\xda"), random);
      // libjpeg reads the header first in any case.
      if (TurboJpeg(jpeg).width() == 0) {
        passes(jpeg);
      } else if (pixels_of(jpeg).empty()) {
        ++complaints;
        ASSERT_FALSE(passes(jpeg)) << picture << ", " << round;
      }
    }
  }
  EXPECT_GT(complaints, 1000);
}

TEST(BaselineJpeg, LeavesOutMetadataAndWhatFollowsTheEnd) {
  const std::string jpeg = make_jpeg({});
  const std::string thumbnail = make_jpeg({.width = 8, .height = 8});
  EXPECT_EQ(rewritten(with_app1(jpeg, thumbnail) + thumbnail), rewritten(jpeg));
}

TEST(BaselineJpeg, SuppliesTheStandardHuffmanTables) {
  const std::string jpeg = make_jpeg({});
  EXPECT_TRUE(passes(without_huffman_tables(jpeg)));
  EXPECT_EQ(rewritten(without_huffman_tables(jpeg)), rewritten(jpeg));
}

TEST(BaselineJpeg, DeclinesTheKindsThatHardwareLacks) {
  for (const Photo& photo : {Photo{.flags = TJFLAG_PROGRESSIVE}, Photo{.subsampling = TJSAMP_411},
                             Photo{.subsampling = TJSAMP_444, .format = TJPF_CMYK}}) {
    EXPECT_FALSE(BaselineJpeg::parse(make_jpeg(photo)));
  }
}

}  // namespace
}  // namespace saccade::video
