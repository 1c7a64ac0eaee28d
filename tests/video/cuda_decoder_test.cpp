#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <future>
#include <set>
#include <thread>

#include "gpu/cuda_branches.h"
#include "gpu/cuda_transfer.h"
#include "support/gpu_test.h"
#include "support/temporary_folder.h"
#include "support/test_data.h"
#include "video/clips.h"
#include "video/decode/decoder_cache.h"
#include "video/decode/early_decoder.h"
#include "video/file/demuxer.h"
#include "video/image/fetcher.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

// MPEG-4 leaves the transform's rounding to the decoder. The newer codecs match exactly.
constexpr double tolerance = 3;

struct Difference {
  double mean = 0;  // Along the row where it is largest.
  std::int64_t frame = 0;
  int plane = 0;
  int row = 0;
};

// Looks at the first and last rows, where a wrong offset shows, and at a sample of the others.
void compare(const Picture& a, const Picture& b, std::int64_t frame, Difference& worst) {
  for (int plane = 0; plane < 3; ++plane) {
    const int rows = rows_of(a, plane);
    const int columns = columns_of(a, plane);
    for (int part = 0; part <= 8; ++part) {
      const int y = (rows - 1) * part / 8;
      double sum = 0;
      for (int x = 0; x < columns; ++x) {
        sum += std::abs(sample(a, plane, x, y) - sample(b, plane, x, y));
      }
      if (sum / columns > worst.mean) {
        worst = {sum / columns, frame, plane, y};
      }
    }
  }
}

auto description(const Frame& frame) {
  const Picture& picture = frame.picture;
  return std::tuple(frame.index, std::llround(frame.pts * 1e4), picture.width, picture.height,
                    picture.display_width, picture.display_height, +picture.chroma_shift_x,
                    +picture.chroma_shift_y, static_cast<int>(picture.matrix), picture.full_range,
                    picture.orientation.transpose, picture.orientation.flip_x,
                    picture.orientation.flip_y);
}

// One source, with its fault kept rather than thrown.
class Source {
 public:
  Source(const fs::path& path, const DecodeResources& resources, double fps)
      : options_{.name = path.filename(), .url = path, .fps = fps}, resources_(resources) {}

  std::optional<Frame> next() {
    try {
      if (!reader_) {
        reader_ = open_reader(options_, resources_);
      }
      return reader_->next();
    } catch (const Error& error) {
      fault_ = error.what();
      return std::nullopt;
    }
  }

  const std::string& fault() const { return fault_; }

 private:
  ReaderOptions options_;
  DecodeResources resources_;
  std::unique_ptr<Reader> reader_;
  std::string fault_;
};

struct Counts {
  int on_card = 0;
  int on_cpu = 0;
};

class NvdecTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) {
      return;
    }
    if (const std::optional<std::string> problem = nvdec_problem(device())) {
      GTEST_SKIP() << *problem;
    }
  }

  DecodeResources card_resources(DecoderChoice choice, std::size_t budget = 1 << 28) const {
    DecodeResources resources = cpu_resources(2);
    resources.decoder = choice;
    resources.device = device();
    resources.device_pool = std::make_shared<gpu::BufferPool>(gpu::PoolOptions{
        .memory = Memory::device, .budget = budget, .device_index = device().index});
    return resources;
  }

  Counts expect_same_as_cpu(const fs::path& path, DecoderChoice choice, double fps = 0) const {
    return expect_same_as_cpu(path, card_resources(choice), fps);
  }

  Counts expect_same_as_cpu(const fs::path& path, const DecodeResources& resources,
                            double fps = 0) const {
    SCOPED_TRACE(path);
    Source tested(path, resources, fps);
    Source reference(path, cpu_resources(4), fps);
    const std::unique_ptr<Fetcher> fetcher = make_fetcher(device().index);
    Counts counts;
    Difference worst;
    while (true) {
      const std::optional<Frame> frame = tested.next();
      const std::optional<Frame> expected = reference.next();
      if (!frame || !expected) {
        EXPECT_EQ(frame.has_value(), expected.has_value());
        EXPECT_EQ(tested.fault(), reference.fault());
        break;
      }
      if (description(*frame) != description(*expected)) {
        EXPECT_EQ(description(*frame), description(*expected));
        break;
      }
      const bool on_card = frame->buffer->memory == Memory::device;
      ++(on_card ? counts.on_card : counts.on_cpu);
      compare(on_card ? fetcher->fetch(*frame) : frame->picture, expected->picture, frame->index,
              worst);
    }
    std::printf("%-42s NVDEC %4d, CPU %4d frames, off by %.2f %s\n", path.filename().c_str(),
                counts.on_card, counts.on_cpu, worst.mean, tested.fault().c_str());
    EXPECT_LT(worst.mean, tolerance)
        << "frame " << worst.frame << ", plane " << worst.plane << ", row " << worst.row;
    return counts;
  }

  fs::path clip(const std::string& name, const Clip& options) const {
    return write_clip(folder_.path() / name, options);
  }

  TemporaryFolder folder_;
};

TEST_F(NvdecTest, MatchesTheCpuOnMpeg4) {
  const fs::path path = clip("mpeg4.mp4", {.width = 328, .height = 250, .b_frames = 2});
  EXPECT_EQ(expect_same_as_cpu(path, DecoderChoice::gpu).on_card, 30);
  EXPECT_EQ(expect_same_as_cpu(path, DecoderChoice::gpu, 5).on_card, 6);
}

TEST_F(NvdecTest, LeavesToTheCpuWhatTheCardCannotDecode) {
  for (const fs::path& path :
       {clip("tiny.mp4", {.width = 16, .height = 16}),
        clip("mjpeg.mkv", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P}),
        clip("png.mkv", {.encoder = "png", .format = AV_PIX_FMT_RGB24})}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(expect_same_as_cpu(path, DecoderChoice::automatic).on_cpu, 30);
    const std::string log = testing::internal::GetCapturedStderr();
    EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1) << log;
    const std::string fault = read_all(path, card_resources(DecoderChoice::gpu)).fault;
    EXPECT_TRUE(fault.starts_with("NVDEC cannot decode")) << fault;
  }
}

TEST_F(NvdecTest, MovesToTheCpuInMidStreamWithoutLosingAFrame) {
  const Counts counts =
      expect_same_as_cpu(write_shrinking_clip(folder_.path()), DecoderChoice::automatic);
  EXPECT_EQ(counts.on_card + counts.on_cpu, 40);
  EXPECT_GE(counts.on_card, 18);
  EXPECT_GE(counts.on_cpu, 20);
}

TEST_F(NvdecTest, DecodesAStillOnTheCpu) {
  const fs::path path =
      clip("still.jpg", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .frames = 1});
  EXPECT_EQ(expect_same_as_cpu(path, DecoderChoice::automatic).on_cpu, 1);
}

TEST_F(NvdecTest, LetsFramesOutliveTheirSurfacesAndTheirReader) {
  const Reading reading =
      read_all(clip("long.mp4", {.frames = 80}), card_resources(DecoderChoice::gpu));
  ASSERT_EQ(reading.frames.size(), 80) << reading.fault;
  const std::unique_ptr<Fetcher> fetcher = make_fetcher(device().index);
  for (const Frame& frame : reading.frames) {
    EXPECT_LT(pattern_error(fetcher->fetch(frame), frame.index), tolerance) << frame.index;
  }
}

TEST_F(NvdecTest, NeedsOnlyOneBufferOfThePool) {
  Source source(clip("a.mp4", {}), card_resources(DecoderChoice::gpu, 1), 0);
  int frames = 0;
  while (source.next()) {
    ++frames;
  }
  EXPECT_EQ(frames, 30) << source.fault();
}

TEST_F(NvdecTest, DecodersComeAndGoWhileGraphsAreCaptured) {
  const fs::path path = clip("a.mp4", {.frames = 2});
  const DecodeResources resources = card_resources(DecoderChoice::gpu);
  gpu::use_device(device().index);
  const gpu::Stream stream;
  const gpu::DeviceBuffer numbers(32);
  const auto enqueue = [&] {
    gpu::launch_copy(numbers.data() + 16, numbers.data(), 16, stream.view());
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  };
  std::future<void> decoding = std::async(std::launch::async, [&] {
    for (int round = 0; round < 12; ++round) {
      EXPECT_EQ(read_all(path, resources).frames.size(), 2);
    }
  });
  while (decoding.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
    ASSERT_NO_THROW(gpu::GraphExec(stream.view(), enqueue));
    if (const gpu::Branching kind = gpu::available_branching(); kind != gpu::Branching::none) {
      ASSERT_NO_THROW(gpu::capture_branches(kind, numbers.data<int>(), 2, stream.view(),
                                            [&](int) { enqueue(); }));
    }
  }
  decoding.get();
}

TEST_F(NvdecTest, ADecoderThatWasOpenedEarlyServesItsFile) {
  if (!has_encoder("libx264") && test_data_folder().empty()) {
    GTEST_SKIP() << "there is neither an H.264 encoder nor test data";
  }
  const fs::path path = has_encoder("libx264") ? clip("h264.mp4", {.encoder = "libx264"})
                                               : test_data_folder() / "video/bottle-detection.mp4";
  const DecodeResources resources = card_resources(DecoderChoice::automatic);
  open_decoder_early(folder_.path() / "absent.mp4", resources, {});
  open_decoder_early(path, resources, {});
  EXPECT_EQ(resources.cache->counts().idle, 1);
  EXPECT_GT(expect_same_as_cpu(path, resources).on_card, 0);
  EXPECT_GE(resources.cache->counts().reused, 1);
}

TEST_F(NvdecTest, MatchesTheCpuOnTheTestDataWithNewAndReusedDecoders) {
  const fs::path folder = test_data_folder();
  if (folder.empty()) {
    GTEST_SKIP() << "there is no test data: set SACCADE_TEST_DATA";
  }
  const std::set<fs::path> extensions{".avi", ".h264", ".ivf", ".mkv",
                                      ".mov", ".mp4",  ".ts",  ".webm"};
  std::set<fs::path> files;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    if (extensions.contains(entry.path().extension())) {
      files.insert(entry.path());
    }
  }
  const DecodeResources resources = card_resources(DecoderChoice::automatic);
  std::set<AVCodecID> reused_codecs;
  for (const fs::path& path : files) {
    const int on_card = expect_same_as_cpu(path, resources).on_card;
    const std::int64_t before = resources.cache->counts().reused;
    EXPECT_EQ(expect_same_as_cpu(path, resources).on_card, on_card) << path;
    if (resources.cache->counts().reused == before) {
      continue;
    }
    std::printf("%-42s reused its decoder\n", path.filename().c_str());
    reused_codecs.insert(Demuxer(path, {}).stream().parameters->codec_id);
    // A decoder does not come back if libav had to replace its NVDEC decoder.
    EXPECT_EQ(resources.cache->counts().idle, 1) << path;
    if (fs::file_size(path) < 200'000) {
      Source(path, resources, 0).next();
      EXPECT_EQ(resources.cache->counts().idle, 1) << path << " closed early";
      EXPECT_EQ(expect_same_as_cpu(path, resources).on_card, on_card) << path;
    }
  }
  EXPECT_EQ(reused_codecs, (std::set{AV_CODEC_ID_H264, AV_CODEC_ID_HEVC}));
}

}  // namespace
}  // namespace saccade::video
