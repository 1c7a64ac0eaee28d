#include <gtest/gtest.h>

#include <random>

#include "support/temporary_folder.h"
#include "video/clips.h"
#include "video/decode/decoder.h"
#include "video/file/demuxer.h"
#include "video/image/jpegs.h"

namespace saccade::video {
namespace {

constexpr int width = Photo{}.width;
constexpr int height = Photo{}.height;

std::string noise_jpeg(int subsampling = TJSAMP_420, int format = TJPF_RGB) {
  return make_jpeg({.subsampling = subsampling, .format = format});
}

class JpegDecoderTest : public testing::Test {
 protected:
  Reading read(const std::string& jpeg) { return read_all(folder_.write("a.jpg", jpeg)); }

  Frame by_libav(const std::string& jpeg) {
    Demuxer demuxer(folder_.write("b.jpg", jpeg), {});
    const auto decoder = make_cpu_decoder(demuxer.stream(), cpu_resources().host_pool, 1);
    decoder->send(demuxer.read());
    allocated(decoder->receive());
    return decoder->keep();
  }

  void expect_geometry_of_libav(const std::string& jpeg) {
    const Frame frame = read(jpeg).frames.at(0);
    const Frame wanted = by_libav(jpeg);
    EXPECT_EQ(frame.picture.matrix, ColorMatrix::rgb);
    EXPECT_EQ(frame.picture.orientation, wanted.picture.orientation);
    EXPECT_EQ(frame.picture.display_width, wanted.picture.display_width);
    EXPECT_EQ(frame.picture.display_height, wanted.picture.display_height);
  }

  TemporaryFolder folder_;
};

TEST_F(JpegDecoderTest, TurnsAsLibavDoesInBothByteOrders) {
  for (const bool little_endian : {false, true}) {
    for (char code = 0; code <= 9; ++code) {
      SCOPED_TRACE(int{code});
      expect_geometry_of_libav(with_app1(noise_jpeg(), exif(code, little_endian)));
    }
  }
}

TEST_F(JpegDecoderTest, FindsTheOrientationBehindPaddingAndOtherSegments) {
  const std::string turned = with_app1(noise_jpeg(), exif(6, true)).insert(2, "\xff\xff");
  const Frame frame = read(with_app1(turned, "some XMP")).frames.at(0);
  EXPECT_EQ(frame.picture.matrix, ColorMatrix::rgb);
  EXPECT_EQ(frame.picture.orientation, (Orientation{.transpose = true, .flip_x = true}));
}

TEST_F(JpegDecoderTest, DecodesWhateverTheExifHolds) {
  const std::string jpeg = noise_jpeg();
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    std::string broken = exif(6, round % 2 == 0);
    broken[random() % broken.size()] = static_cast<char>(random());
    broken.resize(broken.size() - random() % (round < 100 ? 1 : broken.size()));
    const Reading reading = read(with_app1(jpeg, broken));
    EXPECT_EQ(reading.fault, "") << round;
    EXPECT_EQ(reading.frames.size(), 1) << round;
  }
}

TEST_F(JpegDecoderTest, IsNotStretchedByItsDensity) {
  constexpr std::size_t densities = 14;
  for (const auto& [across, down] : {std::pair{2, 1}, {72, 96}, {0, 0}, {1, 0}, {300, 1}}) {
    SCOPED_TRACE(across);
    const std::string jpeg =
        noise_jpeg().replace(densities, 4, big_endian(across) + big_endian(down));
    EXPECT_EQ(read(jpeg).frames.at(0).picture.display_width, width);
    EXPECT_EQ(read(with_app1(jpeg, exif(8, false))).frames.at(0).picture.display_height, width);
  }
}

TEST_F(JpegDecoderTest, LeavesCmykAndTruncatedPicturesToLibav) {
  const std::string whole = noise_jpeg();
  const std::string cut = whole.substr(0, whole.size() - 300);
  for (const std::string& jpeg : {noise_jpeg(TJSAMP_444, TJPF_CMYK), cut}) {
    const Reading reading = read(jpeg);
    const Frame wanted = by_libav(jpeg);
    ASSERT_EQ(reading.frames.size(), 1);
    EXPECT_EQ(reading.fault.find("truncated") != std::string::npos, jpeg == cut);
    for (int y = 0; y < height; ++y) {
      EXPECT_EQ(sample(reading.frames[0].picture, 0, y, y), sample(wanted.picture, 0, y, y));
    }
  }
}

TEST_F(JpegDecoderTest, CallsAPictureDamagedWhenLibjpegDoes) {
  for (const std::string& whole : {noise_jpeg(), noise_jpeg(TJSAMP_444, TJPF_CMYK)}) {
    EXPECT_FALSE(read(whole).damaged);
    const std::size_t middle = whole.size() / 2;
    const std::size_t end = whole.size() - 2;
    EXPECT_TRUE(read(std::string(whole).erase(middle, 300)).damaged);
    EXPECT_TRUE(read(std::string(whole).erase(end - 20, 20)).damaged);
    EXPECT_TRUE(read(std::string(whole).insert(middle, whole.substr(middle, 300))).damaged);
    // As webcams write them.
    EXPECT_FALSE(read(std::string(whole).insert(end, 8, '\0')).damaged);
  }
}

TEST_F(JpegDecoderTest, RefusesAFalseSizeWithoutTakingMemory) {
  for (const int side : {9000, 65000}) {
    std::string jpeg = noise_jpeg();
    jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, big_endian(side) + big_endian(side));
    const DecodeResources resources = cpu_resources();
    const Reading reading = read_all(folder_.write("a.jpg", jpeg), resources);
    EXPECT_NE(reading.fault, "");
    EXPECT_TRUE(reading.frames.empty());
    EXPECT_EQ(resources.host_pool->usage().peak, 0);
  }
}

TEST_F(JpegDecoderTest, ReadsAJpgFileAsItDoesThroughTheDemuxer) {
  const auto describe = [&](const std::string& name, const std::string& jpeg) {
    const std::filesystem::path path = folder_.write(name, jpeg);
    const auto reader = open_reader({.url = path}, cpu_resources());
    const Frame frame = reader->next().value();
    EXPECT_FALSE(reader->next());
    return std::tuple(reader->frame_rate(), reader->progress(), reader->met_damage(), frame.index,
                      frame.pts, frame.position.stamp, frame.picture.display_width,
                      sample(frame.picture, 1, 20, 30));
  };
  const std::string jpeg = with_app1(noise_jpeg(), exif(6, true));
  EXPECT_EQ(describe("a.jpg", jpeg), describe("a.jfif", jpeg));
}

TEST_F(JpegDecoderTest, GivesNothingOnceInterrupted) {
  const ReaderOptions options{.url = folder_.write("a.jpg", noise_jpeg()),
                              .interrupted = [] { return true; }};
  EXPECT_FALSE(open_reader(options, cpu_resources())->next());
}

TEST_F(JpegDecoderTest, LeavesMotionJpegToLibav) {
  const Clip clip{.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .frames = 3};
  const Reading reading = read_all(write_clip(folder_.path() / "a.avi", clip));
  EXPECT_EQ(reading.frames.at(0).picture.matrix, ColorMatrix::bt601);
}

}  // namespace
}  // namespace saccade::video
