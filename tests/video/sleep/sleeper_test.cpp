#include "video/sleep/sleeper.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <span>

#include "support/temporary_folder.h"
#include "video/decode/decode_share.h"
#include "video/fed_decoder.h"
#include "video/sleep/sleep_pool.h"

namespace saccade::video {
namespace {

constexpr int group = 10;
constexpr int clip_frames = 100;

ReaderOptions sleeping(double fps = 0) {
  return {.name = "clip", .fps = fps, .camera = {.sleep = true}};
}

Clip small(const char* encoder, int b_frames, const char* options = "") {
  return {.encoder = encoder,
          .width = 96,
          .height = 64,
          .frames = clip_frames,
          .keyframe_interval = group,
          .b_frames = b_frames,
          .x264_options = std::string("scenecut=0:b-adapt=0:") + options,
          .x265_options = std::string("scenecut=0:") + options};
}

std::vector<std::int64_t> numbers_of(const std::vector<Frame>& frames) {
  std::vector<std::int64_t> numbers;
  std::ranges::transform(frames, std::back_inserter(numbers), &Frame::index);
  return numbers;
}

std::vector<std::int64_t> every(int step, int from, int to) {
  std::vector<std::int64_t> numbers;
  for (int number = from; number < to; number += step) {
    numbers.push_back(number);
  }
  return numbers;
}

DecodeResources with_decoders(int most_awake) {
  DecodeResources resources = cpu_resources();
  resources.share = std::make_shared<DecodeShare>(std::make_shared<SleepPool>(most_awake));
  return resources;
}

class SleeperTest : public testing::Test {
 protected:
  void write(const Clip& clip) {
    path_ = write_clip(folder_.path() / "clip.mp4", clip);
    whole_ = read_all(path_).frames;
  }

  void expect_true_frames(const std::vector<Frame>& frames, bool numbered_alike = true) const {
    long last = -1;
    for (const Frame& frame : frames) {
      const long number = std::lround((frame.position.stamp - whole_[0].position.stamp) * 25);
      ASSERT_GT(number, std::exchange(last, number));
      ASSERT_TRUE(same_luma(frame.picture, whole_.at(number).picture)) << "frame " << number;
      if (numbered_alike) {
        ASSERT_EQ(frame.index, number);
        ASSERT_NEAR(frame.pts, whole_[number].pts, 1e-6);
      }
    }
  }

  TemporaryFolder folder_;
  std::filesystem::path path_;
  std::vector<Frame> whole_;
};

class H264SleeperTest : public SleeperTest {
 protected:
  void SetUp() override {
    if (!has_encoder("libx264")) {
      GTEST_SKIP() << "no encoder";
    }
    write(small("libx264", 0));
  }

  // Pads every packet to one size, which hides what the encoder does, and `grown` to four times it.
  static FedDecoder::Loss sized(const std::set<int>& grown = {}) {
    return [grown](int number, CameraPacket& packet) {
      constexpr int size = 8000;
      const int filler = size * (grown.contains(number) ? 4 : 1) - packet.data->size;
      const int end = packet.data->size;
      EXPECT_EQ(av_grow_packet(packet.data.get(), filler), 0);
      const std::span unit(packet.data->data + end, filler);
      std::ranges::fill(unit, 0xFF);
      unit[0] = unit[1] = 0;
      unit[2] = (filler - 4) >> 8;
      unit[3] = (filler - 4) & 0xFF;
      unit[4] = 12;
      unit.back() = 0x80;
      return false;
    };
  }
};

class SleepOfEveryKind : public SleeperTest, public testing::WithParamInterface<Clip> {
 protected:
  void SetUp() override {
    if (!has_encoder(GetParam().encoder.c_str())) {
      GTEST_SKIP() << "no encoder";
    }
    write(GetParam());
  }
};

TEST_P(SleepOfEveryKind, GivesAllThatLeadsUpToABusyKeyframeOnceAndInOrder) {
  std::int64_t slept = 0;
  for (int seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::set<std::int64_t> busy;
    for (int stretch = 0; stretch < 2; ++stretch) {
      const auto from = static_cast<int>(random() % clip_frames);
      const auto numbers = every(1, from, std::min<int>(from + random() % 20, clip_frames));
      busy.insert(numbers.begin(), numbers.end());
    }
    FedDecoder fed(cpu_resources(), sleeping());
    fed.is_busy = [&](const Frame& frame) { return busy.contains(frame.index); };
    fed.play(path_);
    EXPECT_TRUE(fed.finish());
    EXPECT_EQ(fed.counts.undecoded, 0);
    EXPECT_EQ(fed.counts.skipped, fed.counts.sleep.frames);
    expect_true_frames(fed.frames);
    for (int key = 0; key < clip_frames; key += group) {
      const auto wanted = busy.contains(key) ? every(1, std::max(key - group, 0), key + group)
                                             : every(1, key, key + 1);
      EXPECT_THAT(numbers_of(fed.frames), testing::IsSupersetOf(wanted));
    }
    slept += fed.counts.sleep.frames;
  }
  EXPECT_GT(slept, 0);
}

TEST_P(SleepOfEveryKind, GivesOnlyWholePicturesAndCountsAllWhateverIsLost) {
  for (int seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    FedDecoder fed(with_decoders(seed % 4 == 0 ? 0 : 1), sleeping(seed % 3 * 2));
    fed.is_busy = [&](const Frame&) { return random() % 3 == 0; };
    fed.play(path_, [&](int number, CameraPacket&) { return number < seed || random() % 25 == 0; });
    EXPECT_TRUE(fed.finish());
    EXPECT_FALSE(fed.frames.empty());
    expect_true_frames(fed.frames, false);
  }
}

INSTANTIATE_TEST_SUITE_P(, SleepOfEveryKind,
                         testing::Values(small("libx264", 0), small("libx264", 2),
                                         small("libx265", 0, "open-gop=1"),
                                         small("libx265", 2, "open-gop=0"), small("mpeg4", 0)),
                         [](const testing::TestParamInfo<Clip>& kind) {
                           return kind.param.encoder + "_" + std::to_string(kind.param.b_frames);
                         });

TEST_F(H264SleeperTest, GivesOnlyKeyframesOfAQuietSceneUntilItsStreamEnds) {
  FedDecoder fed(cpu_resources(), sleeping());
  fed.play(path_, sized());
  EXPECT_EQ(numbers_of(fed.frames), every(group, 0, clip_frames));
  EXPECT_EQ(fed.starts, 0);
  EXPECT_TRUE(fed.counts.sleep.asleep);
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(fed.frames.size(), 19);
  expect_true_frames(fed.frames);
}

TEST_F(H264SleeperTest, WakesBetweenKeyframesWhenPacketsGrowAndThenSleepsAgain) {
  FedDecoder fed(cpu_resources(), sleeping());
  fed.play(path_, sized({44, 45, 46}));
  std::vector<std::int64_t> wanted = every(group, 0, 40);
  std::ranges::copy(every(1, 40, 50), std::back_inserter(wanted));
  std::ranges::copy(every(group, 50, clip_frames), std::back_inserter(wanted));
  EXPECT_EQ(numbers_of(fed.frames), wanted);
  EXPECT_EQ(fed.counts.sleep.wakes, 1);
  expect_true_frames(fed.frames);
}

TEST_F(H264SleeperTest, KeepsToAnFpsThatIsBelowTheKeyframesRate) {
  FedDecoder fed(cpu_resources(), sleeping(1.25));
  fed.play(path_, sized());
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(numbers_of(fed.frames), every(2 * group, 0, clip_frames));
}

TEST_F(H264SleeperTest, StaysAwakeThroughOpenGroupsOfPictures) {
  write(small("libx264", 2, "open-gop=1"));
  FedDecoder fed(cpu_resources(), sleeping());
  fed.play(path_);
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(numbers_of(fed.frames), every(1, 0, clip_frames));
  expect_true_frames(fed.frames);
}

TEST_F(H264SleeperTest, StaysAwakeWhileKeyframesAreFarApart) {
  Clip rare = small("libx264", 0);
  rare.keyframe_interval = 400;
  rare.frames = 900;
  write(rare);
  FedDecoder fed(cpu_resources(), sleeping());
  fed.play(path_);
  EXPECT_EQ(fed.frames.size(), 900);
  EXPECT_EQ(fed.counts.sleep.wakes, 1);
}

TEST_F(H264SleeperTest, MakesDoWithKeyframesAndCountsTheRestUntilADecoderIsFree) {
  const DecodeResources resources = with_decoders(1);
  std::optional<WakeQueue::Claim> other(std::in_place, resources.share->sleep().queue);
  FedDecoder fed(resources, sleeping());
  fed.is_busy = [](const Frame&) { return true; };
  fed.play(path_, [&](int number, CameraPacket&) {
    if (number == 35) {
      other.reset();
    }
    return false;
  });
  EXPECT_TRUE(fed.finish());
  std::vector<std::int64_t> wanted = every(group, 0, 30);
  std::ranges::copy(every(1, 30, clip_frames), std::back_inserter(wanted));
  EXPECT_EQ(numbers_of(fed.frames), wanted);
  EXPECT_EQ(fed.counts.undecoded, 27);
  EXPECT_EQ(fed.counts.sleep.refusals, 1);
  expect_true_frames(fed.frames);
}

TEST_F(H264SleeperTest, HandsItsDecoderOnAfterTenSecondsToACameraThatWaits) {
  const DecodeResources resources = with_decoders(1);
  FedDecoder fed(resources, sleeping());
  fed.is_busy = [](const Frame&) { return true; };
  fed.play(path_);
  const WakeQueue::Claim other(resources.share->sleep().queue);
  fed.play(path_);
  EXPECT_FALSE(other.is_granted());
  fed.play(path_);
  EXPECT_TRUE(other.is_granted());
  EXPECT_TRUE(fed.finish());
  EXPECT_EQ(fed.frames.size(), 250 + 5);
}

TEST(WakeQueue, GrantsClaimsInTheOrderThatTheyCame) {
  WakeQueue queue(1);
  std::array<std::optional<WakeQueue::Claim>, 4> claims;
  for (auto& claim : claims) {
    claim.emplace(queue);
  }
  claims[1].reset();
  claims[0].emplace(queue);
  EXPECT_TRUE(claims[2]->is_granted());
  claims[2].reset();
  EXPECT_TRUE(claims[3]->is_granted());
  EXPECT_FALSE(claims[0]->is_granted());
  claims[3].reset();
  EXPECT_TRUE(claims[0]->is_granted());
  EXPECT_FALSE(queue.has_waiters());
}

// Groups of 2 s at 30 frames a second.
class PacketGrowthTest : public testing::Test {
 protected:
  bool grows(const std::function<int(int)>& size_at, bool is_quiet = true) {
    growth_.begin_group(100'000, clock_ += 2, std::exchange(was_quiet_, is_quiet));
    for (int place = 1; place < 60; ++place) {
      growth_.add(size_at(place));
    }
    return growth_.has_grown();
  }

  PacketGrowth growth_;
  double clock_ = 0;
  bool was_quiet_ = false;
};

TEST_F(PacketGrowthTest, TellsAnEntranceFromTheEncodersOwnPattern) {
  const auto uneven = [](int place) { return place == 30 ? 40'000 : 1000 + 100 * place; };
  for (int count = 0; count < 4; ++count) {
    EXPECT_FALSE(grows(uneven));
  }
  EXPECT_TRUE(grows([&](int place) { return uneven(place) * (place > 45 ? 16 : 10) / 10; }));
}

TEST_F(PacketGrowthTest, OverlooksAClockInAPictureThatIsOtherwiseFrozen) {
  grows([](int) { return 20; });
  EXPECT_FALSE(grows([](int place) { return place % 30 == 7 ? 1500 : 20; }));
}

TEST_F(PacketGrowthTest, GetsUsedToRainButNotToBusyGroups) {
  const auto large = [](int) { return 9000; };
  for (int count = 0; count < 5; ++count) {
    grows([](int) { return 3000; });
  }
  for (int count = 0; count < 9; ++count) {
    EXPECT_TRUE(grows(large, false));
  }
  for (int count = 0; count < 3; ++count) {
    EXPECT_TRUE(grows(large));
  }
  EXPECT_FALSE(grows(large));
}

}  // namespace
}  // namespace saccade::video
