#include "video/packets/packet_ring.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <queue>
#include <random>
#include <vector>

#include "video/camera/camera_timing.h"
#include "video/file/reader.h"

namespace saccade::video {
namespace {

TimePoint at(double seconds) {
  return later(TimePoint(), Seconds(seconds + 100));
}

CameraPacket packet_of(std::int64_t number, int interval, double seconds, int bytes = 0) {
  CameraPacket packet{
      .data = make_packet(), .times = {.arrived_at = at(seconds)}, .sequence = number};
  packet.data->flags = number % interval == 0 ? AV_PKT_FLAG_KEY : 0;
  packet.data->size = bytes;
  return packet;
}

class RingTest : public testing::Test {
 protected:
  // At 10 frames a second, with a keyframe each second.
  void push(int first, int end, int bytes = 0) {
    for (int number = first; number < end; ++number) {
      ring_.push(packet_of(number, 10, number / 10.0, bytes));
    }
  }

  FrameCounts counts_;
  PacketRing ring_{make_decode_share(), counts_};
};

TEST_F(RingTest, SkipsToTheNewestKeyframeOrElseTheNext) {
  push(0, 5);
  EXPECT_FALSE(ring_.shed(at(0.49)));
  ring_.pop(at(0.49));
  push(5, 23);
  EXPECT_TRUE(ring_.shed(at(2.2)));
  const CameraPacket keyframe = ring_.pop(at(2.2));
  EXPECT_EQ(keyframe.sequence, 20);
  EXPECT_TRUE(keyframe.after_gap);
  EXPECT_TRUE(ring_.shed(at(3.2)));
  push(23, 31);
  EXPECT_EQ(ring_.front()->sequence, 30);
  EXPECT_EQ(counts_.undecoded, 28);
}

TEST_F(RingTest, AsleepGivesPacketsInBatchesAndAllowsALongLag) {
  ring_.set_asleep(true);
  push(1, 3);
  EXPECT_FALSE(ring_.is_due());
  push(3, 4);
  EXPECT_TRUE(ring_.is_due());
  push(4, 50);
  EXPECT_FALSE(ring_.shed(at(5)));
  ring_.keep_backlog(at(5));
  ring_.set_asleep(false);
  EXPECT_FALSE(ring_.shed(at(5.1)));
  EXPECT_TRUE(ring_.shed(at(6)));
}

TEST_F(RingTest, AWokenCameraWaitsOutABurstButNotLastingOverload) {
  PacketRing ring(make_decode_share(), counts_, true);
  const auto push_frames = [&](int first, int end) {
    for (int number = first; number < end; ++number) {
      ring.push(packet_of(number, 10, number / 10.0));
    }
  };
  push_frames(0, 50);
  EXPECT_FALSE(ring.shed(at(5)));
  ring.pop(at(5));
  push_frames(50, 91);
  EXPECT_TRUE(ring.shed(at(9)));
  ring.pop(at(9));
  push_frames(91, 111);
  EXPECT_TRUE(ring.shed(at(11)));
}

TEST_F(RingTest, IsBoundedInAgeAndInBytes) {
  push(0, 1000);
  EXPECT_EQ(ring_.front()->sequence, 700);
  push(1000, 1100, 1 << 20);
  EXPECT_EQ(ring_.front()->sequence, 1070);
  EXPECT_EQ(counts_.undecoded, 1070);
}

TEST_F(RingTest, TakesNothingFromADamagedPacketToTheNextKeyframe) {
  CameraPacket damaged = packet_of(0, 10, 0);
  damaged.data->flags |= AV_PKT_FLAG_CORRUPT;
  ring_.push(std::move(damaged));
  push(1, 12);
  EXPECT_EQ(ring_.front()->sequence, 10);
  EXPECT_EQ(counts_.undecoded, 10);
}

// Cameras of 30 frames/s with a keyframe every 60, and decoders that serve one packet of each
// waiting camera in turn. The driver opens one decoder every 70 ms.
class Farm {
 public:
  struct Camera {
    FrameCounts counts;
    std::optional<PacketRing> ring;
    int decoded = 0;  // After `settled`.
    double worst_lag = 0;
    std::int64_t last = -1;
    bool busy = false;
  };

  // Each phase is the time of a camera's first keyframe. Camera n uses engine n % size.
  Farm(const std::vector<double>& phases, const std::vector<double>& engine_rates, double settled,
       double end)
      : cameras(phases.size()), rates_(engine_rates), free_at_(rates_.size()), settled_(settled) {
    const std::shared_ptr<DecodeShare> share = make_decode_share();
    for (std::size_t index = 0; index < phases.size(); ++index) {
      cameras[index].ring.emplace(share, cameras[index].counts);
      events_.push({phases[index], index, Event::arrival});
    }
    for (; events_.top().time < end; events_.pop()) {
      handle(Event(events_.top()));
    }
  }

  std::vector<Camera> cameras;

 private:
  struct Event {
    double time = 0;
    std::size_t camera = 0;
    enum { arrival, started, decoded } kind = arrival;

    bool operator<(const Event& other) const { return time > other.time; }
  };

  void handle(const Event& event) {
    Camera& camera = cameras[event.camera];
    if (event.kind == Event::arrival) {
      camera.ring->push(packet_of(camera.counts.received++, 60, event.time));
      events_.push({event.time + 1.0 / 30, event.camera, Event::arrival});
    } else {
      camera.busy = false;
    }
    if (event.kind == Event::started) {
      camera.ring->forgive_backlog(at(event.time));
    }
    if (!camera.busy) {
      decode_next(event.camera, event.time);
    }
  }

  void decode_next(std::size_t index, double now) {
    Camera& camera = cameras[index];
    camera.ring->shed(at(now));
    if (camera.ring->front() == nullptr) {
      return;
    }
    const CameraPacket packet = camera.ring->pop(at(now));
    const bool first = camera.last < 0;
    if (packet.sequence != camera.last + 1) {
      EXPECT_TRUE(packet.after_gap && packet.is_keyframe());
    }
    camera.last = packet.sequence;
    camera.busy = true;
    double& free_at = first ? driver_free_at_ : free_at_[index % rates_.size()];
    free_at = std::max(free_at, now) + (first ? 0.07 : 1 / rates_[index % rates_.size()]);
    events_.push({free_at, index, first ? Event::started : Event::decoded});
    if (now >= settled_) {
      ++camera.decoded;
      camera.worst_lag =
          std::max(camera.worst_lag, Seconds(at(free_at) - packet.times.arrived_at).count());
    }
  }

  std::vector<double> rates_;
  std::vector<double> free_at_;
  double driver_free_at_ = 0;
  double settled_;
  std::priority_queue<Event> events_;
};

std::vector<double> random_phases(int count, double spread, int seed) {
  std::mt19937 random(seed);
  std::vector<double> phases(count);
  std::ranges::generate(phases,
                        [&] { return std::uniform_real_distribution(0.0, spread)(random); });
  return phases;
}

void expect_fair(const Farm& farm, double least_mean) {
  const auto [least, most] = std::ranges::minmax_element(farm.cameras, {}, &Farm::Camera::decoded);
  double mean = 0;
  double worst_lag = 0;
  for (const Farm::Camera& camera : farm.cameras) {
    mean += static_cast<double>(camera.decoded) / static_cast<double>(farm.cameras.size());
    worst_lag = std::max(worst_lag, camera.worst_lag);
  }
  std::printf("shares from %.3f to %.3f of %.0f frames; lag up to %.2f s\n", least->decoded / mean,
              most->decoded / mean, mean, worst_lag);
  EXPECT_GT(least->decoded, 0.9 * mean);
  EXPECT_LT(most->decoded, 1.1 * mean);
  EXPECT_GT(mean, least_mean);
  EXPECT_LT(worst_lag, 1.2);
}

TEST(Overload, SharesTwiceTheLoadEquallyAmong320Cameras) {
  expect_fair(Farm(random_phases(320, 2, 1), {4800}, 30, 40), 0.98 * 15 * 10);
}

TEST(Overload, SharesEquallyThoughManyKeyframesComeTogether) {
  std::vector<double> phases = random_phases(24, 2, 2);
  std::ranges::copy(random_phases(16, 0.3, 3), std::back_inserter(phases));
  expect_fair(Farm(phases, {600}, 14, 44), 0.95 * 15 * 30);
}

TEST(Overload, SharesEquallyAmongAFewCameras) {
  for (int seed = 0; seed < 5; ++seed) {
    expect_fair(Farm(random_phases(8, 2, seed), {120}, 14, 44), 0.85 * 15 * 30);
  }
}

TEST(Overload, LeavesNoBacklogOnce160DecodersHaveStartedInTurn) {
  const Farm farm(random_phases(160, 2, 4), {5600}, 16, 20);
  for (const Farm::Camera& camera : farm.cameras) {
    EXPECT_NEAR(camera.decoded, 4 * 30, 1);
    EXPECT_LT(camera.worst_lag, 0.05);
  }
}

TEST(Overload, LeavesTheOthersAloneWhenOneCameraIsSlow) {
  const Farm farm(random_phases(2, 2, 5), {3, 40}, 0, 60);
  EXPECT_GT(farm.cameras[0].counts.undecoded, 1500);
  EXPECT_EQ(farm.cameras[1].counts.undecoded, 0);
}

}  // namespace
}  // namespace saccade::video
