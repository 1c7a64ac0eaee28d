#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "support/gpu_test.h"
#include "support/temporary_folder.h"
#include "support/test_data.h"
#include "video/decode/decoder_cache.h"
#include "video/fed_decoder.h"
#include "video/image/fetcher.h"
#include "video/watched_camera.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

double luma_distance(const Picture& one, const Picture& other) {
  double sum = 0;
  int count = 0;
  for (int y = 0; y < one.height; y += 5) {
    for (int x = 0; x < one.width; x += 5, ++count) {
      sum += std::abs(sample(one, 0, x, y) - sample(other, 0, x, y));
    }
  }
  return sum / count;
}

class NvdecCameraTest : public GpuTest {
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

  DecodeResources card() const {
    DecodeResources resources = cpu_resources();
    resources.decoder = DecoderChoice::automatic;
    resources.device = device();
    resources.device_pool = std::make_shared<gpu::BufferPool>(gpu::PoolOptions{
        .memory = Memory::device, .budget = std::size_t{8} << 30, .device_index = device().index});
    return resources;
  }

  // Two passes of at most 90 packets, with a skip in the first. Returns the frames from the card.
  int expect_same_as_cpu(const fs::path& path, bool sleep = false) const {
    SCOPED_TRACE(path);
    const DecodeResources resources = card();
    const ReaderOptions options{.name = path.filename(), .camera = {.sleep = sleep}};
    FedDecoder tested(resources, options);
    FedDecoder reference(cpu_resources(), options);
    for (FedDecoder* fed : {&tested, &reference}) {
      fed->is_busy = [](const Frame& frame) { return frame.index % 100 >= 60; };
      for (const int lost : {7, -1}) {
        fed->play(path, [&](int number, CameraPacket& packet) {
          packet.when_full = WhenFull::wait;
          return number == lost || number >= 90;
        });
      }
      EXPECT_TRUE(fed->finish());
    }
    EXPECT_EQ(tested.frames.size(), reference.frames.size());
    EXPECT_LE(tested.late, reference.late);
    const std::unique_ptr<Fetcher> fetcher = make_fetcher(device().index);
    int on_card = 0;
    double worst = 0;
    for (std::size_t at = 0; at < std::min(tested.frames.size(), reference.frames.size()); ++at) {
      const Frame& frame = tested.frames[at];
      const bool fetched = frame.buffer->memory == Memory::device;
      on_card += fetched ? 1 : 0;
      EXPECT_EQ(frame.pts, reference.frames[at].pts);
      worst = std::max(worst, luma_distance(fetched ? fetcher->fetch(frame) : frame.picture,
                                            reference.frames[at].picture));
    }
    std::printf("%-42s NVDEC %3d of %3zu frames, %3d late, %d starts, %d reused, off by %.2f\n",
                path.filename().c_str(), on_card, tested.frames.size(), tested.late, tested.starts,
                static_cast<int>(resources.cache->counts().reused), worst);
    EXPECT_LT(worst, 3);
    return on_card;
  }

  TemporaryFolder folder_;
};

TEST_F(NvdecCameraTest, GivesEachFrameAtOnceFromOneDecoderAcrossSkipsAndPasses) {
  const fs::path path = write_clip(folder_.path() / "a.mp4");
  FedDecoder fed(card());
  fed.play(path, [](int number, CameraPacket&) { return number == 7; });
  fed.play(path);
  EXPECT_EQ(fed.frames.size(), 57);
  EXPECT_EQ(fed.late, 0);
  EXPECT_EQ(fed.starts, 1);
  EXPECT_EQ(expect_same_as_cpu(path), 57);
}

TEST_F(NvdecCameraTest, MatchesTheCpuWhenFramesAreReordered) {
  EXPECT_GT(expect_same_as_cpu(write_clip(folder_.path() / "b.mp4", {.b_frames = 2})), 45);
}

TEST_F(NvdecCameraTest, SleepsAndWakesAsOnTheCpu) {
  EXPECT_GT(expect_same_as_cpu(write_clip(folder_.path() / "a.mp4", {.frames = 90}), true), 0);
}

TEST_F(NvdecCameraTest, LoopsAFileOnItsOwnThreads) {
  WatchedCamera camera({.url = write_clip(folder_.path() / "a.mp4"), .camera = {.loop = true}},
                       card());
  camera.wait_for_frames(45);
  const std::unique_ptr<Fetcher> fetcher = make_fetcher(device().index);
  for (const Frame& frame : camera.finish().frames) {
    ASSERT_EQ(frame.buffer->memory, Memory::device);
    EXPECT_LT(pattern_error(fetcher->fetch(frame), std::lround(frame.position.stamp * 25)), 3);
  }
  EXPECT_EQ(probe_camera({.url = folder_.path() / "a.mp4"}, card()).decoder, "NVDEC");
}

TEST_F(NvdecCameraTest, MatchesTheCpuOnTheTestData) {
  const fs::path folder = test_data_folder();
  if (folder.empty()) {
    GTEST_SKIP() << "there is no test data: set SACCADE_TEST_DATA";
  }
  std::set<AVCodecID> on_card;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    const fs::path& path = entry.path();
    if (!std::set<fs::path>{".mkv", ".mov", ".mp4", ".ts"}.contains(path.extension())) {
      continue;
    }
    const CameraProbe probe = probe_camera({.name = path.filename(), .url = path}, card());
    if (probe.decoder == "NVDEC" && probe.width <= 1920 && entry.file_size() < 20'000'000 &&
        (probe.codec == "h264" || probe.codec == "hevc") && expect_same_as_cpu(path) > 0) {
      EXPECT_GT(expect_same_as_cpu(path, true), 0);
      on_card.insert(Demuxer(path, {}).stream().parameters->codec_id);
    }
  }
  EXPECT_EQ(on_card, (std::set{AV_CODEC_ID_H264, AV_CODEC_ID_HEVC}));
}

}  // namespace
}  // namespace saccade::video
