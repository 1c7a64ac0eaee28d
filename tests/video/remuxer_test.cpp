#include "video/mp4/remuxer.h"

#include <gtest/gtest.h>

#include <random>
#include <span>

#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/packets/nal_units.h"
#include "video/recorded_stream.h"

namespace saccade::video {
namespace {

std::int64_t word_after(const std::string& bytes, const char* box, int words) {
  std::uint32_t value = 0;
  for (const unsigned char byte : bytes.substr(bytes.find(box) + 4 + 4 * words, 4)) {
    value = value << 8U | byte;
  }
  return static_cast<std::int32_t>(value);
}

class RemuxerTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_encoder("libx264")) {
      GTEST_SKIP() << "needs libx264";
    }
  }

  RecordedStream record(const std::string& name, const Clip& clip = h264_clip()) const {
    return RecordedStream(write_clip(folder_.path() / name, clip));
  }

  // Leaves out the packets in that range.
  std::vector<Fragment> remux(std::int64_t skip_from = 0, std::int64_t skip_to = 0) {
    std::vector<Fragment> fragments;
    for (const SharedPacket& packet : std::exchange(collector_.packets, {})) {
      if (packet->serial >= skip_from && packet->serial < skip_to) {
        continue;
      }
      if (std::optional<Fragment> fragment = remuxer_.remux(*packet)) {
        check_times(*fragment);
        fragments.push_back(std::move(*fragment));
      }
    }
    return fragments;
  }

  // A browser needs each decoding time to follow from the last, except at a keyframe.
  void check_times(const Fragment& fragment) {
    const std::int64_t decoded = word_after(fragment.bytes, "tfdt", 2);
    EXPECT_TRUE(decoded == next_decoded_ || fragment.key);
    next_decoded_ = decoded + word_after(fragment.bytes, "trun", 3);
    EXPECT_GT(next_decoded_, decoded);
    EXPECT_NEAR(decoded + word_after(fragment.bytes, "trun", 6), fragment.media_time * 90000, 1e-3);
  }

  std::filesystem::path join(std::span<const Fragment> fragments) const {
    std::string bytes = fragments.front().init.value().bytes;
    for (const Fragment& fragment : fragments) {
      bytes += fragment.bytes;
    }
    return folder_.write("joined.mp4", bytes);
  }

  void expect_plays(const Clip& clip, const std::string& codec) {
    if (!has_encoder(clip.encoder.c_str())) {
      GTEST_SKIP() << "needs " << clip.encoder;
    }
    RecordedStream recorded = clip.b_frames > 0 ? record("in.ts", clip) : RecordedStream(clip);
    recorded.forget_all_but_the_codec();
    recorded.play(feed_);
    const std::vector<Fragment> fragments = remux();
    ASSERT_EQ(fragments.size(), clip.frames);
    EXPECT_EQ(fragments[0].init->mime_type, "video/mp4; codecs=\"" + codec + "\"");
    EXPECT_EQ(word_after(fragments[0].init->bytes, "tkhd", 19) >> 16, clip.width);
    const std::vector<Frame> frames = read_all(join(fragments)).frames;
    ASSERT_EQ(frames.size(), clip.frames);
    for (int frame = 0; frame < clip.frames; ++frame) {
      EXPECT_LT(pattern_error(frames[frame].picture, frame), 2);
      EXPECT_NEAR(remuxer_.media_time({0, recorded.stamp(frame)}).value(), frame / 25.0, 1e-4);
    }
  }

  TemporaryFolder folder_;
  PacketFeed feed_;
  Collector collector_{feed_};
  Remuxer remuxer_;
  std::int64_t next_decoded_ = 0;
};

TEST_F(RemuxerTest, PlaysH264WithBFramesFromNothingButItsPackets) {
  expect_plays(h264_clip(), "avc1.64000a");
}

TEST_F(RemuxerTest, PlaysHevcFromNothingButItsPackets) {
  expect_plays({.encoder = "libx265", .width = 64, .height = 64, .frames = 8, .b_frames = 2},
               "hvc1.1.6.L30.90");
}

TEST_F(RemuxerTest, PlaysTenBitVp9FromNothingButItsPackets) {
  expect_plays({"libvpx-vp9", AV_PIX_FMT_YUV420P10, 64, 48, 4}, "vp09.02.10.10");
}

TEST_F(RemuxerTest, PlaysAv1FromNothingButItsPackets) {
  expect_plays({"libaom-av1", AV_PIX_FMT_YUV420P, 32, 32, 3}, "av01.0.00M.08");
}

TEST_F(RemuxerTest, KeepsTheBytesOfVideoThatIsInMp4sFormAlready) {
  const RecordedStream recorded = record("in.mp4");
  recorded.play(feed_);
  const std::vector<Fragment> fragments = remux();
  for (std::size_t index = 0; index < fragments.size(); ++index) {
    EXPECT_TRUE(fragments[index].bytes.ends_with(bytes_of(*recorded.packets[index])));
    EXPECT_EQ(fragments[index].init.has_value(), index == 0);
  }
  EXPECT_EQ(frame_numbers(join(fragments)), numbers_from(0, 29));
}

TEST_F(RemuxerTest, ALateViewerGetsParameterSetsThatCameOnlyOnce) {
  RecordedStream recorded = record("in.ts");
  recorded.forget_all_but_the_codec();
  for (const int key : {10, 20}) {
    AVPacket& packet = *recorded.packets[key];
    const int slice = static_cast<int>(bytes_of(packet).find(std::string_view("\0\0\1\x65", 4)));
    packet.data += slice;
    packet.size -= slice;
  }
  recorded.play(feed_);
  EXPECT_EQ(frame_numbers(join(remux(0, 4))), numbers_from(10, 29));
}

TEST_F(RemuxerTest, PacketsLeftOutCostTheRestOfTheirGroupAndLeaveNoGap) {
  const RecordedStream recorded = record("in.ts");
  recorded.play(feed_);
  EXPECT_EQ(frame_numbers(join(remux(5, 6))), numbers_from(10, 29, numbers_from(0, 4)));
  EXPECT_FALSE(remuxer_.media_time({0, recorded.stamp(7)}));
  EXPECT_NEAR(remuxer_.media_time({0, recorded.stamp(10)}).value(), 5 / 25.0, 0.02);
}

TEST_F(RemuxerTest, ANewStreamGetsANewInitSegmentAndTimeRunsOn) {
  Clip wider = h264_clip(10);
  wider.width = 96;
  const RecordedStream second = record("second.mp4", wider);
  record("first.ts").play(feed_, 0);
  second.play(feed_, 1);
  const std::vector<Fragment> fragments = remux();
  ASSERT_EQ(fragments.size(), 40);
  EXPECT_EQ(read_all(join(std::span(fragments).subspan(30))).frames.at(9).picture.width, 96);
  EXPECT_NEAR(remuxer_.media_time({1, second.stamp(0)}).value(), 30 / 25.0, 0.01);
}

TEST_F(RemuxerTest, NewParameterSetsInBandGetANewInitSegment) {
  Clip wider = h264_clip(10);
  wider.width = 96;
  const RecordedStream first = record("first.ts");
  feed_.begin_stream(0, first.stream);
  first.publish(feed_, 0, 30);
  record("second.ts", wider).publish(feed_, 0, 10);
  const std::vector<Fragment> fragments = remux();
  EXPECT_EQ(std::ranges::count_if(fragments, [](const auto& one) { return one.init.has_value(); }),
            2);
  EXPECT_EQ(word_after(fragments.at(30).init.value().bytes, "tkhd", 19) >> 16, 96);
}

TEST_F(RemuxerTest, LosesNoFrameToAnyTimestamps) {
  Clip clip = h264_clip();
  clip.b_frames = 0;
  RecordedStream recorded = record("in.ts", clip);
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    for (const AvPacket& packet : recorded.packets) {
      packet->pts = random() % 5 == 0 ? AV_NOPTS_VALUE : static_cast<int>(random() % 9'000'000);
      packet->dts = random() % 2 == 0 ? AV_NOPTS_VALUE : packet->pts;
    }
    recorded.play(feed_, round);
    ASSERT_EQ(remux().size(), 30) << round;
  }
}

TEST_F(RemuxerTest, KeepsEveryOrientationAndThePixelsAspect) {
  RecordedStream recorded = record("in.mp4", h264_clip(2));
  recorded.stream.pixel_aspect = {2, 1};
  for (int turn = 0; turn < 8; ++turn) {
    recorded.stream.orientation = {(turn & 1) != 0, (turn & 2) != 0, (turn & 4) != 0};
    recorded.play(feed_, turn);
    const Picture picture = read_all(join(remux())).frames.at(0).picture;
    EXPECT_EQ(picture.orientation, recorded.stream.orientation) << turn;
    EXPECT_EQ(std::max(picture.display_width, picture.display_height), 128) << turn;
  }
}

TEST_F(RemuxerTest, NamesACodecThatBrowsersDoNotPlayAndTakesALaterStream) {
  record("old.avi", {.frames = 2}).play(feed_, 0);
  EXPECT_EQ(thrown<Error>([&] { remux(); }), "browsers do not play mpeg4 video in MP4");
  record("new.ts").play(feed_, 1);
  EXPECT_EQ(remux().size(), 30);
}

}  // namespace
}  // namespace saccade::video
