#include <gtest/gtest.h>

#include <cstdio>
#include <thread>

#include "support/gpu_test.h"
#include "support/temporary_folder.h"
#include "video/clips.h"
#include "video/image/fetcher.h"
#include "video/image/jpeg_batcher.h"
#include "video/image/jpegs.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

// The standard leaves the rounding of the inverse transform to the decoder.
constexpr double mean_tolerance = 0.6;
constexpr int worst_tolerance = 5;

struct Difference {
  double mean = 0;
  int worst = 0;
};

Difference difference(const Picture& one, const Picture& other) {
  Difference found;
  for (int y = 0; y < one.height; ++y) {
    const std::uint8_t* row = one.planes[0].data + std::ptrdiff_t{y} * one.planes[0].pitch;
    const std::uint8_t* wanted = other.planes[0].data + std::ptrdiff_t{y} * other.planes[0].pitch;
    for (int x = 0; x < 3 * one.width; ++x) {
      const int gap = std::abs(row[x] - wanted[x]);
      found.mean += gap;
      found.worst = gap > found.worst ? gap : found.worst;
    }
  }
  found.mean /= 3.0 * one.width * one.height;
  return found;
}

auto geometry(const Picture& picture) {
  return std::tuple(picture.width, picture.height, picture.display_width, picture.display_height,
                    picture.orientation.transpose, picture.orientation.flip_x,
                    picture.orientation.flip_y);
}

bool is_on_card(const Reading& reading) {
  return !reading.frames.empty() && reading.frames[0].buffer->memory == Memory::device;
}

class NvjpegTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) {
      return;
    }
    resources_ = card_resources(DecoderChoice::gpu);
    const Reading first = read_all(write(make_jpeg({.width = 160, .height = 96})), resources_);
    if (first.fault.starts_with("nvJPEG cannot be used")) {
      GTEST_SKIP() << first.fault;
    }
  }

  DecodeResources card_resources(DecoderChoice choice, std::size_t sources = 1,
                                 std::size_t budget = 1 << 30) const {
    DecodeResources resources = cpu_resources();
    resources.decoder = choice;
    resources.device = device();
    resources.device_pool =
        std::make_shared<gpu::BufferPool>(gpu::PoolOptions{Memory::device, budget, device().index});
    resources.jpegs = make_jpeg_batcher(choice, resources.device_pool, sources);
    return resources;
  }

  fs::path write(const std::string& jpeg) {
    return folder_.write(std::to_string(++files_) + ".jpg", jpeg);
  }

  // Returns whether the card decoded it.
  bool expect_as_libjpeg(const fs::path& path, const DecodeResources& resources) const {
    SCOPED_TRACE(path);
    const Reading reading = read_all(path, resources);
    const Reading wanted = read_all(path);
    EXPECT_EQ(reading.fault, wanted.fault);
    EXPECT_EQ(reading.damaged, wanted.damaged);
    EXPECT_EQ(reading.frames.size(), wanted.frames.size());
    if (!is_on_card(reading) || wanted.frames.empty()) {
      return false;
    }
    const Picture& expected = wanted.frames[0].picture;
    EXPECT_EQ(geometry(reading.frames[0].picture), geometry(expected));
    const Difference found =
        difference(make_fetcher(device().index)->fetch(reading.frames[0]), expected);
    EXPECT_LT(found.mean, mean_tolerance);
    EXPECT_LE(found.worst, worst_tolerance);
    return true;
  }

  TemporaryFolder folder_;
  DecodeResources resources_;
  int files_ = 0;
};

TEST_F(NvjpegTest, GivesLibjpegsPixelsInEveryLayout) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const Photo photo = random_photo(random, 64, 300);
    SCOPED_TRACE(testing::Message() << photo.width << "x" << photo.height << ", subsampling "
                                    << photo.subsampling << ", quality " << photo.quality);
    EXPECT_TRUE(expect_as_libjpeg(write(make_jpeg(photo)), resources_));
  }
}

TEST_F(NvjpegTest, ReadsPicturesOfAnySize) {
  for (const auto& [width, height] : {std::pair{1, 1},
                                      {3, 2},
                                      {17, 9},
                                      {31, 33},
                                      {9000, 40},
                                      {40, 9000},
                                      {17000, 24},
                                      {1920, 1080}}) {
    SCOPED_TRACE(testing::Message() << width << "x" << height);
    expect_as_libjpeg(write(make_jpeg({.width = width, .height = height, .noise = 8})), resources_);
  }
}

TEST_F(NvjpegTest, ReadsFfmpegsLayouts) {
  for (const AVPixelFormat format :
       {AV_PIX_FMT_YUVJ420P, AV_PIX_FMT_YUVJ422P, AV_PIX_FMT_YUVJ444P}) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Clip clip{.encoder = "mjpeg", .format = format, .width = 328, .height = 250, .frames = 1};
    EXPECT_TRUE(expect_as_libjpeg(write_clip(folder_.path() / "ffmpeg.jpg", clip), resources_));
  }
}

TEST_F(NvjpegTest, TurnsPicturesAndNeedsNoHuffmanTables) {
  const std::string jpeg =
      without_huffman_tables(make_jpeg({.width = 160, .height = 96, .noise = 8}));
  for (char code = 1; code <= 8; ++code) {
    EXPECT_TRUE(expect_as_libjpeg(write(with_app1(jpeg, exif(code, true))), resources_));
  }
}

TEST_F(NvjpegTest, LeavesOtherKindsToTheCpu) {
  for (const Photo& photo : {Photo{.flags = TJFLAG_PROGRESSIVE}, Photo{.subsampling = TJSAMP_411},
                             Photo{.subsampling = TJSAMP_444, .format = TJPF_CMYK}}) {
    EXPECT_FALSE(expect_as_libjpeg(write(make_jpeg(photo)), resources_));
  }
}

TEST_F(NvjpegTest, FindsTheDamageThatLibjpegFinds) {
  std::mt19937 random(2);
  int damaged = 0;
  for (int round = 0; round < 150; ++round) {
    const std::string whole = make_jpeg(random_photo(random, 64, 160));
    const fs::path path = write(with_damage(whole, whole.find("\xff\xda"), random));
    const Reading reading = read_all(path, resources_);
    const Reading wanted = read_all(path);
    EXPECT_EQ(reading.damaged, wanted.damaged) << round;
    EXPECT_EQ(reading.fault, wanted.fault) << round;
    damaged += wanted.damaged ? 1 : 0;
  }
  EXPECT_GT(damaged, 50);
}

TEST_F(NvjpegTest, KeepsTheSourcesOfABatchApart) {
  std::mt19937 random(3);
  std::vector<fs::path> paths;
  for (int number = 0; number < 24; ++number) {
    std::string jpeg = make_jpeg(random_photo(random, 64, 400));
    paths.push_back(write(number % 4 == 0 ? jpeg.erase(jpeg.size() - 22, 20) : jpeg));
  }
  // The second pool has room for one buffer.
  for (const DecodeResources& resources : {resources_, card_resources(DecoderChoice::gpu, 1, 1)}) {
    std::vector<std::jthread> threads;
    threads.reserve(paths.size());
    for (std::size_t number = 0; number < paths.size(); ++number) {
      threads.emplace_back([&, number] {
        for (int round = 0; round < 10; ++round) {
          EXPECT_EQ(expect_as_libjpeg(paths[number], resources), number % 4 != 0);
        }
      });
    }
  }
}

TEST_F(NvjpegTest, StartsByItselfOnlyForManySources) {
  const fs::path path = write(make_jpeg({.width = 160, .height = 96}));
  EXPECT_FALSE(is_on_card(read_all(path, card_resources(DecoderChoice::automatic, 1))));
  EXPECT_TRUE(is_on_card(read_all(path, card_resources(DecoderChoice::automatic, 50'000))));
  EXPECT_FALSE(is_on_card(read_all(path, card_resources(DecoderChoice::cpu, 50'000))));
}

TEST_F(NvjpegTest, DecodesMotionJpegWithLibavsTimes) {
  const Clip clip{.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P};
  const fs::path path = write_clip(folder_.path() / "a.avi", clip);
  const Reading reading = read_all(path, resources_, 10);
  const Reading wanted = read_all(path, cpu_resources(), 10);
  ASSERT_EQ(reading.frames.size(), wanted.frames.size()) << reading.fault;
  const std::unique_ptr<Fetcher> fetcher = make_fetcher(device().index);
  for (std::size_t index = 0; index < wanted.frames.size(); ++index) {
    const Frame& frame = reading.frames[index];
    ASSERT_EQ(frame.buffer->memory, Memory::device);
    EXPECT_EQ(frame.index, wanted.frames[index].index);
    EXPECT_EQ(frame.pts, wanted.frames[index].pts);
    EXPECT_EQ(geometry(frame.picture), geometry(wanted.frames[index].picture));
    const Picture rgb = fetcher->fetch(frame);
    const double luma =
        0.299 * sample(rgb, 0, 9, 9) + 0.587 * sample(rgb, 1, 9, 9) + 0.114 * sample(rgb, 2, 9, 9);
    // Some of the pattern's colours are beyond RGB's.
    EXPECT_NEAR(luma, sample(wanted.frames[index].picture, 0, 9, 9), 25) << index;
  }
}

}  // namespace
}  // namespace saccade::video
