#include "video/packets/packet_history.h"

#include <gtest/gtest.h>

#include <limits>

#include "support/temporary_folder.h"
#include "video/mp4/clip_writer.h"
#include "video/recorded_stream.h"

namespace saccade::video {
namespace {

class PacketHistoryTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_encoder("libx264")) {
      GTEST_SKIP() << "needs libx264";
    }
  }

  RecordedStream record(const std::string& name, const Clip& clip = h264_clip(40)) const {
    return RecordedStream(write_clip(folder_.path() / name, clip));
  }

  double follow(int index, double stamp, int stream = 0) {
    return history_.follow({.index = index, .position = {stream, stamp}}).value();
  }

  // That many frames around a time.
  std::vector<int> clip_around(double time, int before, int after) const {
    write_clip_file(clip_, history_.cut({time - before / 25.0, time, time + after / 25.0}));
    return frame_numbers(clip_);
  }

  TemporaryFolder folder_;
  std::filesystem::path clip_ = folder_.path() / "clip.mp4";
  PacketFeed feed_;
  PacketHistory history_{feed_, std::numeric_limits<std::size_t>::max()};
};

TEST_F(PacketHistoryTest, EveryCutRunsWithoutAHoleFromAKeyframeToJustPastItsEnd) {
  for (const char* options : {"", ":open-gop=1"}) {
    Clip clip = h264_clip(40);
    clip.x264_options += options;
    const RecordedStream recorded = record("in.mp4", clip);
    const int stream = *options == 0 ? 0 : 1;
    recorded.play(feed_, stream);
    history_.mark_break();
    for (int frame = 0; frame < 40; frame += 3) {
      SCOPED_TRACE(testing::Message() << "frame " << frame << options);
      const double time = follow(40 * stream + frame, recorded.stamp(frame), stream);
      history_.forget_before(time - 6 / 25.0);
      const std::vector<int> numbers = clip_around(time, 6, 2);
      ASSERT_FALSE(numbers.empty());
      EXPECT_EQ(numbers, numbers_from(std::max(frame - 6, 0) / 10 * 10, numbers.back()));
      EXPECT_GE(numbers.back(), std::min(frame + 2, 39));
      EXPECT_LE(numbers.back(), frame + 2 + clip.b_frames);
    }
  }
}

TEST_F(PacketHistoryTest, AClipHasItsIndexFirstItsOrientationAndEvenTimes) {
  RecordedStream recorded = record("in.ts");
  recorded.forget_all_but_the_codec();
  recorded.stream.orientation = {.transpose = true, .flip_x = true};
  recorded.play(feed_);
  EXPECT_EQ(clip_around(follow(15, recorded.stamp(15)), 5, 14), numbers_from(10, 29));
  const std::string bytes = bytes_of(clip_);
  EXPECT_LT(bytes.find("moov"), bytes.find("mdat"));
  for (const Frame& frame : read_all(clip_).frames) {
    EXPECT_NEAR(frame.pts, static_cast<double>(frame.index) / 25, 1e-4);
    EXPECT_EQ(frame.picture.orientation, recorded.stream.orientation);
  }
}

TEST_F(PacketHistoryTest, CountsFramesWhereThereAreNoStamps) {
  const RecordedStream recorded = record("in.mp4", {.frames = 40});
  for (const AvPacket& packet : recorded.packets) {
    packet->pts = packet->dts = AV_NOPTS_VALUE;
  }
  recorded.play(feed_);
  EXPECT_EQ(clip_around(follow(25, 0), 2, 2), numbers_from(20, 27));
}

TEST_F(PacketHistoryTest, BFramesWithoutStampsGetTimesInTheOrderOfShowing) {
  const RecordedStream original = record("in.ts");
  const RecordedStream recorded = record("in.h264");
  recorded.play(feed_);
  EXPECT_EQ(clip_around(follow(15, 0), 15, 30), numbers_from(0, 39));
  const RecordedStream clip(clip_);
  for (std::size_t index = 0; index < clip.packets.size(); ++index) {
    EXPECT_EQ(clip.packets[index]->pts, original.packets[index]->pts - original.packets[0]->pts);
  }
}

TEST_F(PacketHistoryTest, TellsApartFramesWithOneStampAfterTheClockJumpsBack) {
  const RecordedStream recorded = record("in.ts");
  feed_.begin_stream(0, recorded.stream);
  recorded.publish(feed_, 0, 40);
  recorded.publish(feed_, 0, 40);
  const double first = follow(5, recorded.stamp(5));
  EXPECT_NEAR(follow(55, recorded.stamp(15)) - first, 50 / 25.0, 0.01);
}

TEST_F(PacketHistoryTest, AClipSpansAFilesPassesButNoLostConnection) {
  const RecordedStream recorded = record("in.mp4");
  for (int stream = 0; stream < 3; ++stream) {
    recorded.play(feed_, stream);
  }
  EXPECT_EQ(clip_around(follow(38, recorded.stamp(38), 0), 3, 11), numbers_from(30, 39));
  EXPECT_EQ(clip_around(follow(40, recorded.stamp(0), 1), 3, 4),
            numbers_from(0, 4, numbers_from(30, 39)));
  history_.mark_break();
  EXPECT_EQ(clip_around(follow(80, recorded.stamp(0), 2), 3, 4), numbers_from(0, 4));
}

TEST_F(PacketHistoryTest, AClipStopsWhereTheCodecChanges) {
  const RecordedStream second = record("second.mp4");
  record("first.mp4", {}).play(feed_, 0);
  second.play(feed_, 1);
  follow(0, 0);
  EXPECT_EQ(clip_around(follow(32, second.stamp(2), 1), 20, 2), numbers_from(0, 4));
}

TEST_F(PacketHistoryTest, ForgetsWhatNoClipNeedsAndWhatIsPastItsBound) {
  const RecordedStream recorded = record("in.mp4");
  PacketHistory small(feed_, 8000);
  recorded.play(feed_);
  history_.forget_before(follow(25, recorded.stamp(25)));
  EXPECT_EQ(history_.cut({0, 0, 100}).size(), 20);
  EXPECT_TRUE(small.nearly_full());
  EXPECT_EQ(small.cut({0, 0, 100}).size(), 10);
}

}  // namespace
}  // namespace saccade::video
