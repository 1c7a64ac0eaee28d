#include "sink/evidence/evidence.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <thread>

#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/recorded_stream.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using video::numbers_from;

constexpr result::Evidence picture_only{.picture = true};
constexpr result::Evidence clip_only{.clip = true};

template <typename Condition>
bool comes_true(const Condition& condition) {
  for (int tries = 0; tries < 12000 && !condition(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return condition();
}

// 60 frames with a keyframe every 10. Clips reach just over 5 frames each way.
class EvidenceTest : public testing::Test {
 protected:
  EvidenceTest() {
    source_->name = "door";
    source_->packets = std::make_shared<video::PacketFeed>(video::PacketFeed::Recording{1000});
    source_->rules.zones = {{.name = "porch",
                             .points = {{0.1, 0.9}, {0.9, 0.9}, {0.9, 0.1}},
                             .evidence = {true, true}}};
  }

  void start(int streams = 1) {
    sink_ = make_evidence_sink(options_, folder_.path());
    for (int stream = 0; stream < streams; ++stream) {
      recorded_.play(*source_->packets, stream);
    }
  }

  result::Event name(result::Evidence wanted, double pts, const Frame* frame,
                     result::EventKind kind = {}) {
    result::Event event{.kind = kind,
                        .id = std::to_string(++events_),
                        .rule = "porch",
                        .label = "person",
                        .box = {20, 30, 60, 70},
                        .pts = pts,
                        .wanted = wanted};
    sink_->name_evidence(*source_, event, frame);
    return event;
  }

  // Delivers the frames up to that one, which has these events.
  std::vector<result::Event> play_to(int last, const std::vector<result::Evidence>& wanted = {}) {
    std::vector<result::Event> events;
    for (; next_ <= last; ++next_) {
      Frame frame = frames_.at(next_ % 60);
      frame.index = next_;
      frame.pts = first_pts_ + next_ / pts_rate_;
      frame.position = {next_ / 60, recorded_.stamp(next_ % 60)};
      for (std::size_t index = 0; next_ == last && index < wanted.size(); ++index) {
        events.push_back(name(wanted[index], frame.pts - lateness_ / pts_rate_, &frame));
      }
      sink_->write({.source = source_, .token = token_, .frame = frame, .events = events});
    }
    return events;
  }

  std::string clip_at(int frame) { return play_to(frame, {clip_only})[0].clip; }
  fs::path file(const std::string& path) const { return folder_.path() / "evidence" / path; }
  std::vector<int> frames_in(const std::string& clip) const {
    return video::frame_numbers(file(clip));
  }

  int frame_at_offset(const result::Event& event) const {
    return frames_in(event.clip).at(std::lround(event.clip_offset.value() * 25));
  }

  // Whoever opens it for writing waits for a reader.
  fs::path block_the_disk_at(const std::string& path) const {
    fs::path pipe = file(path + ".partial");
    fs::create_directories(pipe.parent_path());
    EXPECT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    return pipe;
  }

  TemporaryFolder folder_;
  fs::path input_ = video::write_clip(folder_.path() / "in.mp4", {.frames = 60});
  video::RecordedStream recorded_{input_};
  std::vector<Frame> frames_ = video::read_all(input_).frames;
  EvidenceOptions options_{.pre_roll = 0.21, .post_roll = 0.21, .max_clip = 0.8};
  std::shared_ptr<Source> source_ = std::make_shared<Source>();
  InFlightToken token_ = std::make_shared<int>();
  std::unique_ptr<Sink> sink_;
  int next_ = 0;
  int events_ = 0;
  double first_pts_ = 0;
  double pts_rate_ = 25;
  int lateness_ = 0;  // Frames by which events are dated before the one that reports them.
};

TEST_F(EvidenceTest, MakesNoFolderUntilAnEventWantsSomething) {
  start();
  const result::Event event = play_to(59, {{}})[0];
  sink_->end({source_});
  sink_->close();
  EXPECT_EQ(event.picture + event.clip, "");
  EXPECT_FALSE(fs::exists(file("")));
}

TEST_F(EvidenceTest, AFileThatWasReadToItsEndBeforeItsFirstResultGivesWholeClips) {
  start();
  const std::string first = clip_at(0);
  const std::string second = clip_at(33);
  play_to(59);
  sink_->close();
  EXPECT_EQ(frames_in(first), numbers_from(0, 5));
  EXPECT_EQ(frames_in(second), numbers_from(20, 38));
  const SinkStatus status = sink_->status().value();
  EXPECT_EQ(std::tuple(status.delivered, status.dropped, status.waiting), std::tuple(2, 0, 0));
  EXPECT_EQ(status.stored_bytes, fs::file_size(file(first)) + fs::file_size(file(second)));
  EXPECT_EQ(token_.use_count(), 1);
}

TEST_F(EvidenceTest, EventsShareAClipUntilItWouldBeTooLong) {
  start();
  const std::string first = clip_at(16);
  EXPECT_EQ(clip_at(20), first);
  EXPECT_EQ(clip_at(24), first);
  const std::string second = clip_at(28);
  play_to(59);
  sink_->close();
  EXPECT_EQ(frames_in(first), numbers_from(10, 29));
  EXPECT_EQ(frames_in(second), numbers_from(20, 33));
}

TEST_F(EvidenceTest, ALostConnectionClosesAClipAndBoundsTheNext) {
  source_->when_full = WhenFull::drop;
  options_.pre_roll = options_.post_roll = 0.5;
  start(2);
  const std::string before = clip_at(57);
  sink_->change({source_, SourceState::reconnecting});
  ASSERT_TRUE(comes_true([&] { return fs::exists(file(before)); }));
  next_ = 60;
  const std::string after = clip_at(62);
  sink_->close();
  EXPECT_EQ(frames_in(before), numbers_from(40, 59));
  EXPECT_EQ(frames_in(after), numbers_from(0, 14));
}

TEST_F(EvidenceTest, AnExitAtTheEndHasAClipAndNoPicture) {
  start();
  play_to(59);
  const result::Event exit = name({true, true}, 59 / 25.0, nullptr, result::EventKind::exit);
  sink_->end({.source = source_, .events = {exit}});
  sink_->close();
  EXPECT_EQ(exit.picture, "");
  EXPECT_EQ(frames_in(exit.clip), numbers_from(50, 59));
}

TEST_F(EvidenceTest, AnOffsetLeadsToTheEventsFrameWhateverTheClocksAndTheSharing) {
  first_pts_ = 1000;
  pts_rate_ = 20;
  next_ = 13;
  start();
  std::vector<std::pair<result::Event, int>> events;
  for (const auto& [frame, lateness] : std::vector<std::pair<int, int>>{
           {13, 0}, {16, 0}, {20, 2}, {37, 0}, {39, 3}, {40, 15}, {58, 20}}) {
    lateness_ = lateness;
    events.emplace_back(play_to(frame, {clip_only})[0], frame - lateness);
  }
  sink_->close();
  for (const auto& [event, frame] : events) {
    EXPECT_EQ(frame_at_offset(event), frame);
    EXPECT_LE(frames_in(event.clip).front(), frame - 5) << "the pre-roll";
  }
  EXPECT_EQ(events[0].first.clip, events[2].first.clip);
  EXPECT_EQ(events[3].first.clip, events[4].first.clip);
}

TEST_F(EvidenceTest, AnEventFromBeforeALostConnectionNamesNoClipThatCannotShowIt) {
  source_->when_full = WhenFull::drop;
  start(2);
  play_to(59);
  sink_->change({source_, SourceState::reconnecting});
  lateness_ = 5;
  const result::Event event = play_to(62, {clip_only})[0];
  EXPECT_EQ(event.clip, "");
  EXPECT_EQ(event.clip_offset, std::nullopt);
}

TEST_F(EvidenceTest, EachEventHasItsOwnDrawing) {
  options_.picture_size = 80;
  options_.picture_quality = 100;
  start();
  const std::vector<result::Event> events = play_to(3, {picture_only, picture_only});
  sink_->close();
  EXPECT_NE(events[0].picture, events[1].picture);
  const Frame saved = video::read_all(file(events[1].picture)).frames.at(0);
  EXPECT_EQ(std::pair(saved.picture.width, saved.picture.height), std::pair(80, 48));
  EXPECT_NEAR(video::sample(saved.picture, 1, 10, 25), 0xdc, 25) << "the box's green";
  EXPECT_NEAR(video::sample(saved.picture, 0, 72, 30), 0xff, 25) << "the zone's amber";
  EXPECT_NEAR(video::sample(saved.picture, 2, 72, 30), 0, 40);
}

TEST_F(EvidenceTest, AFramesEventsShareAPlainPicture) {
  options_.draw = false;
  start();
  const std::vector<result::Event> events = play_to(3, {picture_only, picture_only});
  EXPECT_EQ(events[0].picture, events[1].picture);
  EXPECT_NE(play_to(4, {picture_only})[0].picture, events[0].picture);
  sink_->close();
  EXPECT_EQ(sink_->status()->delivered, 2);
}

TEST_F(EvidenceTest, ACodecThatMp4CannotHoldGetsPicturesAlone) {
  recorded_.parameters->codec_id = AV_CODEC_ID_VP8;
  start();
  const result::Event event = play_to(3, {{true, true}})[0];
  sink_->close();
  EXPECT_EQ(event.clip, "");
  EXPECT_TRUE(fs::exists(file(event.picture)));
}

TEST_F(EvidenceTest, AStuckDiskHoldsBackAFileButNoCamera) {
  for (const WhenFull when_full : {WhenFull::wait, WhenFull::drop}) {
    source_ = std::make_shared<Source>(*source_);
    source_->when_full = when_full;
    source_->packets = std::make_shared<video::PacketFeed>(video::PacketFeed::Recording{});
    next_ = 0;
    start();
    const fs::path pipe = block_the_disk_at(clip_at(0));
    const std::string picture = play_to(20, {picture_only})[0].picture;
    EXPECT_TRUE(comes_true([&] { return frames_[20].buffer.use_count() == 1; }));
    EXPECT_TRUE(
        comes_true([&] { return token_.use_count() == (when_full == WhenFull::drop ? 1 : 3); }));
    EXPECT_EQ(sink_->status()->waiting, 2);

    const int reader = open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    EXPECT_TRUE(comes_true([&] { return fs::exists(file(picture)); }));
    close(reader);
    sink_.reset();
  }
}

TEST_F(EvidenceTest, AFaultIsCountedAndTheSinkRecoversFromIt) {
  source_->when_full = WhenFull::drop;
  const fs::path obstacle = folder_.write("evidence", "not a folder");
  start();
  play_to(0, {{true, true}});
  play_to(10);
  ASSERT_TRUE(comes_true([&] { return sink_->status()->dropped == 2; }));
  EXPECT_FALSE(sink_->status()->healthy);
  fs::remove(obstacle);
  const std::string picture = play_to(11, {picture_only})[0].picture;
  sink_->close();
  EXPECT_TRUE(fs::exists(file(picture)));
  EXPECT_TRUE(sink_->status()->healthy);
}

TEST_F(EvidenceTest, LosingAFilesEvidenceFailsTheRun) {
  folder_.write("evidence", "not a folder");
  start();
  play_to(0, {{true, true}});
  EXPECT_EQ(thrown<Error>([&] { sink_->close(); }),
            "2 pictures or clips of evidence could not be saved");
}

}  // namespace
}  // namespace saccade::sink
