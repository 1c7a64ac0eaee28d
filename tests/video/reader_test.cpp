#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "support/temporary_folder.h"
#include "video/clips.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

testing::AssertionResult says(const std::string& text, const char* words) {
  if (text.find(words) == std::string::npos) {
    return testing::AssertionFailure() << '"' << text << "\" lacks \"" << words << '"';
  }
  return testing::AssertionSuccess();
}

void expect_pattern(const Reading& reading, std::size_t frames) {
  EXPECT_EQ(reading.fault, "");
  EXPECT_FALSE(reading.damaged);
  ASSERT_EQ(reading.frames.size(), frames);
  for (int index = 0; index < std::ssize(reading.frames); ++index) {
    const Frame& frame = reading.frames[index];
    EXPECT_EQ(frame.index, index);
    EXPECT_NEAR(frame.pts, index / 25.0, 1e-6);
    EXPECT_LT(pattern_error(frame.picture, index), 2) << "frame " << index;
  }
}

// A still JPEG comes as RGB, so its pattern is looked for in the brightness.
void expect_photo(const Reading& reading) {
  EXPECT_EQ(reading.fault, "");
  ASSERT_EQ(reading.frames.size(), 1);
  const Picture& picture = reading.frames[0].picture;
  // Elsewhere the pattern has colours that RGB cannot hold.
  for (int x = 5; x < 15; ++x) {
    const double brightness = 0.299 * sample(picture, 0, x, 10) +
                              0.587 * sample(picture, 1, x, 10) + 0.114 * sample(picture, 2, x, 10);
    EXPECT_NEAR(brightness, pattern(0, x, 10, 0), 2);
  }
}

class ReaderTest : public testing::Test {
 protected:
  fs::path clip(const std::string& name, const Clip& options = {}) const {
    return write_clip(folder_.path() / name, options);
  }

  fs::path jpeg() const {
    return clip("plain.jpg", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .frames = 1});
  }

  TemporaryFolder folder_;
};

TEST_F(ReaderTest, GivesEveryFrameInOrderFromEachContainer) {
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.avi"}) {
    for (const int threads : {1, 3}) {
      SCOPED_TRACE(name);
      expect_pattern(read_all(clip(name, {.b_frames = 2}), cpu_resources(threads)), 30);
    }
  }
}

TEST_F(ReaderTest, DescribesEachPixelFormatAsItIs) {
  for (const AVPixelFormat format :
       {AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV422P10LE, AV_PIX_FMT_YUV444P16LE, AV_PIX_FMT_YUV410P,
        AV_PIX_FMT_NV12, AV_PIX_FMT_YUYV422, AV_PIX_FMT_UYVY422, AV_PIX_FMT_BGR24, AV_PIX_FMT_ARGB,
        AV_PIX_FMT_GBRP12LE, AV_PIX_FMT_RGB48BE}) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Clip raw{.encoder = "rawvideo", .format = format, .width = 68, .height = 36, .frames = 2};
    expect_pattern(read_all(clip("raw.nut", raw)), 2);
  }
}

TEST_F(ReaderTest, ReadsPngsOfEachKindAsRgb) {
  for (const auto& [format, planes] : {std::pair{AV_PIX_FMT_RGBA, 3},
                                       {AV_PIX_FMT_RGBA64BE, 3},
                                       {AV_PIX_FMT_GRAY8, 1},
                                       {AV_PIX_FMT_GRAY16BE, 1},
                                       {AV_PIX_FMT_YA8, 1}}) {
    SCOPED_TRACE(av_get_pix_fmt_name(format));
    const Reading reading = read_all(clip(
        "a.png", {.encoder = "png", .format = format, .width = 167, .height = 33, .frames = 1}));
    ASSERT_EQ(reading.frames.size(), 1) << reading.fault;
    const Picture& picture = reading.frames[0].picture;
    EXPECT_EQ(picture.matrix, ColorMatrix::rgb);
    EXPECT_LT(pattern_error(picture, 0, planes), 1.5);
    EXPECT_EQ(planes == 1, sample(picture, 0, 5, 5) == sample(picture, 2, 5, 5));
  }
}

TEST_F(ReaderTest, KeepsEveryPlaneInsideOneTightBuffer) {
  const Reading reading = read_all(clip("a.mp4", {.width = 1920, .height = 1080, .frames = 1}));
  const Frame& frame = reading.frames.at(0);
  for (int index = 0; index < 3; ++index) {
    const Plane& plane = frame.picture.planes[index];
    EXPECT_GE(plane.data, frame.buffer->data);
    EXPECT_LE(plane.data + rows_of(frame.picture, index) * plane.pitch,
              frame.buffer->data + frame.buffer->size);
  }
  EXPECT_LT(frame.buffer->size, 1920 * 1080 * 1.5 * 1.02);
}

TEST_F(ReaderTest, DoesNotPaintOverAFrameThatIsStillHeld) {
  expect_pattern(read_all(clip("a.mov", {.encoder = "qtrle", .format = AV_PIX_FMT_RGB24})), 30);
}

TEST_F(ReaderTest, CropsOnTheLeftAndTop) {
  if (!has_encoder("libx264")) {
    GTEST_SKIP() << "no libx264";
  }
  const Reading reading = read_all(
      clip("a.h264", {.encoder = "libx264", .frames = 1, .x264_options = "crop-rect=6,10,2,4"}));
  const Picture& picture = reading.frames.at(0).picture;
  EXPECT_EQ(picture.width, 152);
  EXPECT_EQ(picture.height, 82);
  EXPECT_NEAR(sample(picture, 0, 20, 20), pattern(0, 26, 30, 0), 2);
}

TEST_F(ReaderTest, UsesNoMoreOfThePoolForManyClipsThanForOne) {
  const fs::path path = clip("a.mp4");
  const DecodeResources resources = cpu_resources();
  read_all(path, resources);
  const std::size_t peak = resources.host_pool->usage().peak;
  for (int round = 0; round < 20; ++round) {
    read_all(path, resources);
  }
  EXPECT_GT(peak, 0);
  EXPECT_EQ(resources.host_pool->usage().peak, peak);
}

TEST_F(ReaderTest, CountsTheFramesThatARateLimitSkips) {
  std::vector<std::int64_t> indices;
  for (const Frame& frame : read_all(clip("a.mkv", {.frames = 16}), cpu_resources(), 10).frames) {
    indices.push_back(frame.index);
  }
  EXPECT_EQ(indices, (std::vector<std::int64_t>{0, 3, 5, 8, 10, 13, 15}));
}

TEST_F(ReaderTest, TakesAnyNameForAFileName) {
  const std::string picture = bytes_of(jpeg());
  const fs::path start = fs::current_path();
  fs::current_path(folder_.path());
  for (const char* name : {"a%d.jpg", "%03d.JPG", "*.jpg", "concat:a.jpg", "12:30.jpg", "-",
                           "-i.jpg", "no extension", "a.%d", "wrong.mp4", "wrong.png"}) {
    SCOPED_TRACE(name);
    folder_.write(name, picture);
    expect_photo(read_all(name));
  }
  fs::current_path(start);
}

TEST_F(ReaderTest, IgnoresAPictureAppendedToAPhoto) {
  const std::string picture = bytes_of(jpeg());
  expect_photo(read_all(folder_.write("two.jpg", picture + picture)));
}

TEST_F(ReaderTest, ReadsFromAPipe) {
  const std::string video = bytes_of(clip("a.ts"));
  const fs::path pipe = folder_.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const std::jthread writer([&] { std::ofstream(pipe, std::ios::binary) << video; });
  expect_pattern(read_all(pipe), 30);
}

TEST_F(ReaderTest, GivesWhatATruncatedFileHoldsAndThenFails) {
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.avi"}) {
    const std::string whole = bytes_of(clip(name));
    for (const std::size_t percent : {45, 60, 85}) {
      SCOPED_TRACE(name);
      const Reading reading =
          read_all(folder_.write(name, whole.substr(0, whole.size() * percent / 100 | 1)));
      EXPECT_TRUE(says(reading.fault, "truncated"));
      EXPECT_TRUE(reading.damaged);
      EXPECT_GT(reading.frames.size(), 1);
      EXPECT_LT(reading.frames.size(), 30);
    }
  }
  const std::string picture = bytes_of(jpeg());
  EXPECT_TRUE(says(read_all(folder_.write("a.jpg", picture.substr(0, picture.size() - 99))).fault,
                   "truncated"));
}

TEST_F(ReaderTest, DoesNotTakeTrailingBytesForTruncation) {
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.avi"}) {
    SCOPED_TRACE(name);
    expect_pattern(read_all(folder_.write(name, bytes_of(clip(name)) + "a camera's own notes")),
                   30);
  }
}

TEST_F(ReaderTest, NamesTheCauseWhenThereIsNoVideo) {
  EXPECT_TRUE(says(read_all(folder_.path() / "missing.mp4").fault, "No such file"));
  EXPECT_TRUE(says(read_all(folder_.path()).fault, "folder"));
  EXPECT_TRUE(says(read_all(folder_.write("empty.mp4", "")).fault, "empty"));
  EXPECT_TRUE(says(read_all(folder_.write("zeros.mp4", std::string(9000, '\0'))).fault,
                   "not a video or a picture"));
  std::string text;
  for (int line = 0; line < 500; ++line) {
    text += "Nothing to see here.\r\n";
  }
  for (const char* name : {"a.txt", "a.nfo", "a.mp4", "a.jpg", "a.h264", "a"}) {
    const Reading reading = read_all(folder_.write(name, text));
    EXPECT_TRUE(says(reading.fault, "text file")) << name;
    EXPECT_TRUE(reading.frames.empty());
  }
}

TEST_F(ReaderTest, NamesTheCauseWhenAFileMayNotBeRead) {
  const fs::path path = clip("a.mp4");
  fs::permissions(path, fs::perms::none);
  if (access(path.c_str(), R_OK) == 0) {
    GTEST_SKIP() << "this user may read any file";
  }
  EXPECT_TRUE(says(read_all(path).fault, "Permission denied"));
}

TEST_F(ReaderTest, CarriesOnPastDamageAndSaysSoOnce) {
  std::string video = bytes_of(clip("a.mp4", {.frames = 60}));
  for (const std::size_t percent : {40, 60}) {
    video.replace(video.size() * percent / 100, 400, 400, '\0');
  }
  testing::internal::CaptureStderr();
  const Reading reading = read_all(folder_.write("a.mp4", video));
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(reading.fault, "");
  ASSERT_GT(reading.frames.size(), 50);
  EXPECT_LT(pattern_error(reading.frames.back().picture, 59), 2);
  EXPECT_TRUE(says(log, "clip: damaged data"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1) << log;
}

TEST_F(ReaderTest, CallsAFileWithAHoleDamagedInEveryContainer) {
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.avi", "a.mpg", "a.flv"}) {
    const bool is_flash = std::string_view(name) == "a.flv";
    const std::string whole =
        bytes_of(clip(name, {.encoder = is_flash ? "flv" : "mpeg4", .frames = 200}));
    EXPECT_FALSE(read_all(folder_.path() / name).damaged) << name;
    for (const std::size_t percent : {2, 11, 30, 47}) {
      std::string video = whole;
      const std::size_t size = whole.size() * percent / 100;
      video.replace(whole.size() * (45 - percent / 2) / 100, size, size, '\0');
      EXPECT_TRUE(read_all(folder_.write(name, video)).damaged) << name << " " << percent;
    }
  }
}

TEST_F(ReaderTest, CallsAnAviDamagedWhenAHoleTookWholeFrames) {
  std::string video = bytes_of(clip("a.avi", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P}));
  EXPECT_FALSE(read_all(folder_.path() / "a.avi").damaged);
  const std::size_t start = video.find("00dc", video.size() / 2);
  const std::size_t size = video.find("00dc", start + 4) - start;
  const Reading reading = read_all(folder_.write("a.avi", video.replace(start, size, size, '\0')));
  EXPECT_EQ(reading.frames.size(), 29);
  EXPECT_TRUE(reading.damaged);
}

TEST_F(ReaderTest, CallsARawStreamWithAHoleDamaged) {
  for (const auto& [name, encoder] :
       {std::pair{"a.h264", "libx264"}, {"a.hevc", "libx265"}, {"a.mjpeg", "mjpeg"}}) {
    if (!has_encoder(encoder)) {
      continue;
    }
    const AVPixelFormat format =
        std::string_view(encoder) == "mjpeg" ? AV_PIX_FMT_YUVJ420P : AV_PIX_FMT_YUV420P;
    const std::string whole = bytes_of(
        clip(name, {.encoder = encoder, .format = format, .frames = 60, .keyframe_interval = 2}));
    EXPECT_FALSE(read_all(folder_.path() / name).damaged) << name;
    constexpr std::size_t size = 4096;
    for (const std::size_t start :
         {whole.size() / 4, whole.size() / 3, whole.size() / 2, whole.size() - size}) {
      const std::string video = std::string(whole).replace(start, size, size, '\0');
      EXPECT_TRUE(read_all(folder_.write(name, video)).damaged) << name << " " << start;
    }
  }
}

TEST_F(ReaderTest, DoesNotTakePaddingOrAFlatPictureForAHole) {
  const std::string zeros(5000, '\0');
  if (has_encoder("libx264")) {
    const std::string part = bytes_of(clip("a.h264", {.encoder = "libx264", .frames = 5})) + zeros;
    EXPECT_FALSE(read_all(folder_.write("a.h264", part + part)).damaged);
  }
  // With the best Huffman tables for it, each block of plain grey is two zero bits.
  const Clip grey{.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .width = 1280, .height = 720};
  const AvCodecContext encoder = open_encoder(grey, false);
  const AvFrame frame = make_frame(grey.format, grey.width, grey.height);
  std::fill_n(frame->buf[0]->data, frame->buf[0]->size, 128);
  const AvPacket packet = make_packet();
  check_libav(avcodec_send_frame(encoder.get(), frame.get()), "encode");
  check_libav(avcodec_receive_packet(encoder.get(), packet.get()), "encode");
  const std::string flat(packet->data, packet->data + packet->size);
  ASSERT_NE(flat.find(zeros), flat.npos);
  const Reading reading = read_all(folder_.write("a.mjpeg", flat + flat + zeros + flat));
  EXPECT_EQ(reading.frames.size(), 3);
  EXPECT_FALSE(reading.damaged);
}

TEST_F(ReaderTest, KeepsTheRateOfAFileInWhichFewFramesHaveTimestamps) {
  if (!has_encoder("libx264")) {
    GTEST_SKIP() << "no encoder";
  }
  // The muxer stamps only the first frame that starts in each 2 kB.
  // Over so many, some start code lies across two of them.
  for (const int b_frames : {0, 2}) {
    const fs::path path = clip("a.vob", {.encoder = "libx264",
                                         .width = 32,
                                         .height = 32,
                                         .frames = 3000,
                                         .keyframe_interval = 50,
                                         .b_frames = b_frames});
    const auto reader = open_reader({.name = "clip", .url = path}, cpu_resources());
    EXPECT_NEAR(reader->frame_rate(), 25, 0.01);
    const Reading reading = read_all(path);
    ASSERT_EQ(reading.frames.size(), 3000);
    for (const Frame& frame : reading.frames) {
      ASSERT_NEAR(frame.pts, static_cast<double>(frame.index) / 25, 0.001) << b_frames;
    }
  }
}

TEST_F(ReaderTest, KeepsItsPromisesOnRandomlyDamagedFiles) {
  std::mt19937 random(1);
  std::size_t frames = 0;
  for (const char* name : {"a.mp4", "a.mkv", "a.ts", "a.avi"}) {
    const std::string whole = bytes_of(clip(name, {.frames = 12, .b_frames = 2}));
    for (int round = 0; round < 15; ++round) {
      std::string video = whole;
      for (int hit = 0; hit < 20; ++hit) {
        video[random() % video.size()] = static_cast<char>(random());
      }
      const Reading reading = read_all(folder_.write(name, video));
      EXPECT_TRUE(!reading.frames.empty() || !reading.fault.empty());
      EXPECT_TRUE(std::ranges::is_sorted(reading.frames, {}, &Frame::pts));
      frames += reading.frames.size();
    }
  }
  EXPECT_GT(frames, 300);
}

TEST_F(ReaderTest, EndsQuietlyWhenInterrupted) {
  bool stop = false;
  const ReaderOptions options{.url = clip("a.mp4"), .interrupted = [&] { return stop; }};
  const auto reader = open_reader(options, cpu_resources());
  EXPECT_TRUE(reader->next());
  stop = true;
  EXPECT_FALSE(reader->next());
  EXPECT_FALSE(open_reader(options, cpu_resources())->next());
}

TEST_F(ReaderTest, ReportsItsRateAndProgress) {
  const auto reader = open_reader({.url = clip("a.mp4")}, cpu_resources());
  EXPECT_EQ(reader->frame_rate(), 25);
  for (int index = 0; index < 15; ++index) {
    reader->next();
  }
  EXPECT_NEAR(reader->progress().value(), 0.5, 0.2);
  while (reader->next()) {
  }
  EXPECT_EQ(reader->progress(), 1.0);
}

TEST_F(ReaderTest, RefusesTheGpuDecoderWithoutADevice) {
  DecodeResources resources = cpu_resources();
  resources.decoder = DecoderChoice::gpu;
  EXPECT_TRUE(says(read_all(clip("a.mp4"), resources).fault, "needs a CUDA device"));
}

}  // namespace
}  // namespace saccade::video
