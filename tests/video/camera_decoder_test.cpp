#include "video/camera/camera_decoder.h"

#include <gtest/gtest.h>

#include <future>
#include <map>
#include <random>

#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/decode/decode_share.h"
#include "video/fed_decoder.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

struct Kind {
  std::string name;
  Clip clip;
  bool keeps_decoder = false;
};

Clip small(const char* encoder, int b_frames, const char* x264_options = "") {
  return {.encoder = encoder,
          .width = 96,
          .height = 64,
          .frames = 60,
          .b_frames = b_frames,
          .x264_options = std::string("scenecut=0:b-adapt=0:") + x264_options};
}

class CameraDecoderTest : public testing::Test {
 protected:
  fs::path clip(const std::string& name, const Clip& options) const {
    return write_clip(folder_.path() / name, options);
  }

  TemporaryFolder folder_;
};

class EveryKind : public CameraDecoderTest, public testing::WithParamInterface<Kind> {
 protected:
  void SetUp() override {
    if (!has_encoder(GetParam().clip.encoder.c_str())) {
      GTEST_SKIP() << "no encoder";
    }
    path_ = clip(GetParam().name, GetParam().clip);
    whole_ = read_all(path_).frames;
    ASSERT_EQ(whole_.size(), 60);
  }

  void expect_whole_pictures(const std::vector<Frame>& frames) const {
    for (const Frame& frame : frames) {
      const long number = std::lround((frame.position.stamp - whole_[0].position.stamp) * 25);
      ASSERT_TRUE(same_luma(frame.picture, whole_.at(number).picture)) << "frame " << number;
    }
  }

  fs::path path_;
  std::vector<Frame> whole_;
};

TEST_F(CameraDecoderTest, GoesOnFromTheNextKeyframeAfterAStartThatCameTooLate) {
  FedDecoder fed;
  fed.stale_starts = 1;
  fed.play(clip("late.mp4", small("libx264", 0, "keyint=20")));
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(fed.counts.undecoded, 20);
  EXPECT_EQ(fed.frames.at(0).index, 0);
  EXPECT_EQ(fed.starts, 1);
}

TEST(DecodeShare, LetsOnlySoManyDecodeOnTheCpuAtOnce) {
  DecodeShare share;
  std::shared_ptr<void> first = share.take_turn_on_cpu(2);
  const std::shared_ptr<void> second = share.take_turn_on_cpu(2);
  auto third = std::async(std::launch::async, [&] { share.take_turn_on_cpu(2); });
  EXPECT_EQ(third.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  first.reset();
  third.get();
}

TEST(DecodeShare, HandsATurnOnTheCardToTheCameraThatWaitedAndNotBackToItsHolder) {
  DecodeShare share;
  std::shared_ptr<void> held = share.take_turn_on_card(1);
  EXPECT_TRUE(share.take_turn_on_cpu(1));
  bool served = false;
  auto waiter = std::async(std::launch::async, [&] {
    const std::shared_ptr<void> turn = share.take_turn_on_card(1);
    served = true;
  });
  EXPECT_EQ(waiter.wait_for(std::chrono::milliseconds(300)), std::future_status::timeout);
  held.reset();
  held = share.take_turn_on_card(1);
  EXPECT_TRUE(served);
}

TEST_P(EveryKind, LoopsWithoutASeam) {
  FedDecoder fed;
  for (int pass = 0; pass < 3; ++pass) {
    fed.play(path_);
  }
  EXPECT_TRUE(fed.finish());
  ASSERT_EQ(fed.frames.size(), 180);
  for (int number = 0; number < 180; ++number) {
    EXPECT_EQ(fed.frames[number].index, number);
    EXPECT_NEAR(fed.frames[number].pts, number / 25.0, 1e-6);
    EXPECT_EQ(fed.frames[number].position.stream, number / 60);
  }
  expect_whole_pictures(fed.frames);
  if (GetParam().keeps_decoder) {
    EXPECT_EQ(fed.starts, 1);
  }
}

TEST_P(EveryKind, GivesOnlyWholePicturesWhateverIsLost) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::minstd_rand random(seed + 1);
    FedDecoder fed;
    for (int pass = 0; pass < 2; ++pass) {
      fed.play(path_,
               [&](int number, CameraPacket&) { return number < seed || random() % 25 == 0; });
    }
    EXPECT_TRUE(fed.finish());
    EXPECT_GT(fed.frames.size(), 10);
    expect_whole_pictures(fed.frames);
    if (GetParam().keeps_decoder) {
      EXPECT_EQ(fed.starts, 1);
    }
  }
}

TEST_P(EveryKind, PicksTheSameFramesAsAFileAtAnyRate) {
  for (const double fps : {0.7, 2.5, 4.0, 10.0}) {
    FedDecoder fed(cpu_resources(), {.name = "clip", .fps = fps});
    fed.play(path_);
    EXPECT_TRUE(fed.finish());
    const std::vector<Frame> expected = read_all(path_, cpu_resources(), fps).frames;
    ASSERT_EQ(fed.frames.size(), expected.size()) << fps;
    for (std::size_t at = 0; at < expected.size(); ++at) {
      EXPECT_EQ(fed.frames[at].index, expected[at].index);
    }
    expect_whole_pictures(fed.frames);
    EXPECT_EQ(fed.counts.undecoded, 0);
  }
}

TEST_P(EveryKind, ReadsOnlyTheKeyframesOfAFile) {
  if (GetParam().name.starts_with("refresh")) {
    GTEST_SKIP() << "its keyframes are not whole pictures";
  }
  int keyframes = 0;
  for (Demuxer demuxer(path_, {}); const AVPacket* packet = demuxer.read();) {
    keyframes += (packet->flags & AV_PKT_FLAG_KEY) != 0 ? 1 : 0;
  }
  const auto reader =
      open_reader({.url = path_, .camera = {.keyframes_only = true}}, cpu_resources());
  std::vector<Frame> frames;
  while (std::optional<Frame> frame = reader->next()) {
    EXPECT_NEAR(frame->pts, frame->position.stamp - whole_[0].position.stamp, 1e-6);
    EXPECT_FALSE(frame->time);
    frames.push_back(std::move(*frame));
  }
  EXPECT_GE(keyframes, 5);
  EXPECT_EQ(frames.size(), keyframes);
  EXPECT_EQ(reader->skipped(), 60 - keyframes);
  expect_whole_pictures(frames);
}

INSTANTIATE_TEST_SUITE_P(
    Codecs, EveryKind,
    testing::Values(Kind{"plain.ts", small("libx264", 0), true},
                    Kind{"reordered.mp4", small("libx264", 3), true},
                    Kind{"open.mkv", small("libx264", 3, "open-gop=1")},
                    Kind{"refresh.ts", small("libx264", 0, "intra-refresh=1:ref=1")},
                    Kind{"hevc.mp4", small("libx265", 3)},
                    Kind{"mpeg4.mp4", small("mpeg4", 0), true},
                    Kind{"mpeg2.ts", small("mpeg2video", 2)}),
    [](const auto& kind) { return fs::path(kind.param.name).stem().string(); });

TEST_F(CameraDecoderTest, GivesEachFrameAtOnceEvenWithThreadsToSpare) {
  for (const char* encoder : {"mpeg4", "libx264"}) {
    if (has_encoder(encoder)) {
      FedDecoder fed(cpu_resources(4));
      fed.play(clip("a.ts", small(encoder, 0)));
      EXPECT_EQ(fed.frames.size(), 60) << encoder;
      EXPECT_EQ(fed.late, 0) << encoder;
    }
  }
}

TEST_F(CameraDecoderTest, DecodesNoMoreThanALowRateNeeds) {
  FedDecoder fed(cpu_resources(), {.name = "clip", .fps = 1.25});
  fed.play(clip("a.mp4", {.frames = 100}));
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(fed.frames.size(), 5);
  EXPECT_EQ(fed.counts.skipped, 95);
  EXPECT_EQ(total_of(fed.recorder.totals(), Stage::decode).spans, 5);
}

TEST_F(CameraDecoderTest, WaitsForAKeyframeAfterDamageThatOnlyTheDecoderSees) {
  const fs::path path = clip("a.mp4", {});
  FedDecoder fed;
  fed.play(path, [](int number, CameraPacket& packet) {
    av_shrink_packet(packet.data.get(), number == 13 ? packet.data->size / 2 : packet.data->size);
    return false;
  });
  EXPECT_TRUE(fed.finish());
  ASSERT_EQ(fed.frames.size(), 23);
  EXPECT_NEAR(fed.frames[13].pts, 20 / 25.0, 1e-6);
}

TEST_F(CameraDecoderTest, CarriesOnWithAnotherSizeAndCodec) {
  FedDecoder fed;
  fed.play(clip("a.mp4", {.b_frames = 2}));
  fed.play(clip("b.mp4", {.width = 64}));
  fed.play(clip("c.mkv", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .width = 32}));
  EXPECT_TRUE(fed.finish());
  std::map<int, int> widths;
  for (const Frame& frame : fed.frames) {
    ++widths[frame.picture.width];
  }
  EXPECT_EQ(widths, (std::map<int, int>{{160, 30}, {64, 30}, {32, 30}}));
}

TEST_F(CameraDecoderTest, TimesAStreamWithNoPresentationTimesInTheOrderOfDisplay) {
  if (!has_encoder("libx264")) {
    GTEST_SKIP() << "no encoder";
  }
  const fs::path path = clip("raw.h264", small("libx264", 3));
  FedDecoder fed;
  fed.play(path);
  fed.play(path);
  EXPECT_TRUE(fed.finish());
  ASSERT_EQ(fed.frames.size(), 120);
  for (const Frame& frame : fed.frames) {
    EXPECT_NEAR(frame.pts, frame.index / 25.0, 1e-3);
    EXPECT_LT(pattern_error(frame.picture, frame.index % 60), 4);
  }
}

TEST_F(CameraDecoderTest, LeavesOutWhatAnEditListCuts) {
  const fs::path path = clip("cut.mp4", {.first_pts = -4});
  FedDecoder fed;
  fed.play(path);
  fed.play(path);
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(fed.counts.received, 52);
  ASSERT_EQ(fed.frames.size(), 52);
  EXPECT_NEAR(fed.frames.back().pts, 51 / 25.0, 1e-6);
}

TEST_F(CameraDecoderTest, RefusesAPictureThatIsTooLargeBeforeDecodingIt) {
  AVCodecParameters codec{.codec_id = AV_CODEC_ID_H264, .width = 8192, .height = 8208};
  EXPECT_EQ(thrown<Error>([&] { choose_decoder({.parameters = &codec}, cpu_resources(), {}); }),
            "the picture is too large: 8192x8208 is past the limit of 67108864 pixels");
}

}  // namespace
}  // namespace saccade::video
