#include "video/packets/packet_feed.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "video/packets/nal_units.h"
#include "video/recorded_stream.h"

namespace saccade::video {
namespace {

constexpr double frame_time = 0.04;

// Made-up packets at 25 a second, each filled with its number.
class PacketFeedTest : public testing::Test {
 protected:
  void begin(PacketFeed& feed, int number = 0) {
    feed.begin_stream(number, {parameters_.get(), {1, 25}, 25});
  }

  static void publish(PacketFeed& feed, int from, int to, int size = 100) {
    for (int number = from; number < to; ++number) {
      const AvPacket packet = make_packet();
      check_libav(av_new_packet(packet.get(), size), "allocate");
      std::fill_n(packet->data, size, number);
      packet->pts = number;
      packet->flags = number % 10 == 0 ? AV_PKT_FLAG_KEY : 0;
      feed.publish(*packet);
    }
  }

  static std::vector<int> numbers(const Collector& collector) {
    std::vector<int> found;
    for (const SharedPacket& packet : collector.packets) {
      const AvPacket loaded = packet->load();
      EXPECT_EQ(loaded->size, packet->size);
      EXPECT_EQ(loaded->data[0], loaded->data[loaded->size - 1]);
      found.push_back(loaded->data[0]);
    }
    return found;
  }

  AvParameters parameters_{avcodec_parameters_alloc()};
  PacketFeed feed_;
};

TEST_F(PacketFeedTest, ASubscriberStartsAtTheLastKeyframeAndFollowsUntilItLeaves) {
  begin(feed_);
  publish(feed_, 3, 7);
  EXPECT_TRUE(Collector(feed_).packets.empty());
  publish(feed_, 7, 25);
  Collector collector(feed_);
  EXPECT_EQ(numbers(collector), numbers_from(20, 24));
  publish(feed_, 25, 32);
  collector.subscription.reset();
  publish(feed_, 32, 35);
  EXPECT_EQ(numbers(collector), numbers_from(20, 31));
  EXPECT_DOUBLE_EQ(*collector.packets[1]->stamp, 21 * frame_time);
}

TEST_F(PacketFeedTest, KeepsNothingOfAnEndedStreamOrOfAHugeGroup) {
  begin(feed_);
  publish(feed_, 0, 9, PacketFeed::most_kept_bytes / 7);
  EXPECT_TRUE(Collector(feed_).packets.empty());
  publish(feed_, 9, 12);
  const Collector collector(feed_);
  EXPECT_EQ(numbers(collector), numbers_from(10, 11));
  feed_.end_stream();
  EXPECT_EQ(collector.ends, 1);
  EXPECT_TRUE(Collector(feed_).packets.empty());
}

TEST_F(PacketFeedTest, ARecordingKeepsEverythingForItsFirstSubscriberBeyondItsMemory) {
  PacketFeed feed(PacketFeed::Recording{.memory = 250});
  begin(feed);
  publish(feed, 0, 45);
  feed.end_stream();
  const Collector first(feed);
  EXPECT_EQ(numbers(first), numbers_from(0, 44));
  const auto in_memory = [](const SharedPacket& packet) {
    return av_buffer_get_ref_count(packet->load()->buf) > 1;
  };
  EXPECT_EQ(std::ranges::count_if(first.packets, in_memory), 2);
  EXPECT_TRUE(Collector(feed).packets.empty());
}

TEST_F(PacketFeedTest, OneSubscribersFaultReachesNobodyElse) {
  const auto failing = feed_.subscribe([](const SharedPacket&) { throw Error("no room"); });
  const Collector collector(feed_);
  begin(feed_);
  publish(feed_, 0, 3);
  EXPECT_EQ(numbers(collector), numbers_from(0, 2));
}

TEST_F(PacketFeedTest, SubscribersOnAnotherThreadGetNoGaps) {
  auto feed = std::make_unique<PacketFeed>();
  const Collector outliving(*feed);
  begin(*feed);
  std::atomic<bool> done = false;
  std::thread source([&] {
    publish(*feed, 0, 2000);
    done = true;
  });
  for (bool last = false; !last;) {
    last = done;
    Collector collector(*feed);
    std::this_thread::yield();
    collector.subscription.reset();
    for (std::size_t index = 0; index < collector.packets.size(); ++index) {
      EXPECT_EQ(collector.packets[index]->serial, collector.packets[0]->serial + index);
    }
  }
  source.join();
  feed.reset();
  EXPECT_EQ(outliving.packets.size(), 2000);
}

TEST(NalUnits, ParameterSetsAreReplacedByKind) {
  using namespace std::string_literals;
  const std::string known = "\0\0\1\x67s\0\0\1\x68p"s;
  EXPECT_EQ(updated_parameter_sets(AV_CODEC_ID_H264, known, "\0\0\1\x09x\0\0\0\1\x68q\0\0\1\x65i"s),
            "\0\0\0\1\x67s\0\0\0\1\x68q"s);
}

}  // namespace
}  // namespace saccade::video
