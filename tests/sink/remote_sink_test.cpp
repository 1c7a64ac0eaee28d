#include "sink/remote/remote_sink.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <climits>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "base/threads/shutdown.h"
#include "sink/remote/probes.h"
#include "sink/remote/spool.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::sink {
namespace {

using namespace rig;

struct Receiver {
  enum class Mood { well, down, flaky, hung, refusing };

  std::vector<int> events() {
    const std::lock_guard lock(mutex);
    return arrived;
  }

  std::atomic<Mood> mood = Mood::well;
  std::atomic<int> attempts = 0;
  std::mutex mutex;
  std::vector<int> arrived;
  std::set<int> bad;
  std::atomic<int> accepts = INT_MAX;  // Then it turns to refusing.
};
using Mood = Receiver::Mood;

// When it is hung, it takes no notice of the sink, as a name look-up does not.
class FakeTransport : public Transport {
 public:
  explicit FakeTransport(std::shared_ptr<Receiver> receiver) : receiver_(std::move(receiver)) {}

  std::size_t window() const override { return 20; }

  void send(std::span<const Message> messages, Receipts& receipts) override {
    ++receiver_->attempts;
    if (receiver_->mood == Mood::hung) {
      eventually([this] { return receiver_->mood != Mood::hung; });
      throw Error("too late");
    }
    for (const Message& message : messages) {
      if (receiver_->mood == Mood::down ||
          (receiver_->mood == Mood::flaky && random_() % 200 == 0)) {
        throw Error("it is down");
      }
      if (receiver_->mood == Mood::refusing) {
        throw Refusal("no");
      }
      if (message.type == "event") {
        const int id = std::stoi(message.json.substr(message.json.find("\"id\":") + 6));
        const std::lock_guard lock(receiver_->mutex);
        if (receiver_->bad.contains(id)) {
          throw Refusal("not that one");
        }
        receiver_->arrived.push_back(id);
      }
      if (--receiver_->accepts == 0) {
        receiver_->mood = Mood::refusing;
      }
      receipts.confirm(1);
    }
  }

 private:
  std::shared_ptr<Receiver> receiver_;
  std::mt19937 random_{11};
};

class RemoteSinks : public testing::Test {
 protected:
  ~RemoteSinks() override { receiver->mood = Mood::well; }

  std::unique_ptr<Sink> open(bool daemon) const {
    return std::make_unique<RemoteSink>(options, SinkContext{.run = run_info(), .daemon = daemon},
                                        spool, std::make_unique<FakeTransport>(receiver));
  }

  static void write(Sink& sink, bool live, int count, const InFlightToken& token = nullptr) {
    for (int index = 0; index < count; ++index) {
      FrameResult result = frame_with_event(source(0, "door", live), index);
      result.token = token;
      sink.write(result);
    }
  }

  static std::vector<int> first(std::int64_t count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  std::int64_t set_aside() const { return count_of("\n", content_of(Spool::refused_path(spool))); }

  TemporaryFolder folder;
  std::filesystem::path spool = folder.path() / "spools/hook";
  SinkOptions options{.type = "webhook", .name = "hook", .remote = {.timeout = 60}};
  std::shared_ptr<Receiver> receiver = std::make_shared<Receiver>();
};

TEST_F(RemoteSinks, FilesLoseNothingToASmallSpoolAndAFlakyReceiver) {
  options.remote.spool_bytes = 10'000;
  receiver->mood = Mood::flaky;
  const std::unique_ptr<Sink> sink = open(false);
  write(*sink, false, 1000);
  sink->close();
  EXPECT_EQ(receiver->events(), first(1000));
  EXPECT_EQ(sink->status()->delivered, 1000);
}

TEST_F(RemoteSinks, FilesFailWhenTheReceiverStaysDownAndSayWhatIsKept) {
  options.remote.timeout = 0.1;
  options.remote.spool_bytes = 10'000;
  receiver->mood = Mood::down;
  const std::unique_ptr<Sink> sink = open(false);
  write(*sink, false, 100);
  const std::string message = thrown<Error>([&] { sink->close(); });
  const SinkStatus status = *sink->status();
  EXPECT_EQ(count_of("keeps " + std::to_string(status.waiting) + " records", message), 1);
  EXPECT_GT(status.dropped, 0);
  EXPECT_EQ(status.waiting + status.dropped, 100);
  receiver->mood = Mood::well;
  options.remote.timeout = 60;
  open(false)->close();
  EXPECT_EQ(receiver->events(), first(status.waiting));
}

TEST_F(RemoteSinks, ACrowdedSpoolHoldsFilesBackWithTheirRecordsOnTheDisk) {
  options.remote.spool_bytes = 40'000;
  receiver->mood = Mood::down;
  const std::unique_ptr<Sink> sink = open(true);
  const InFlightToken token = std::make_shared<int>();
  write(*sink, false, 100, token);
  ASSERT_TRUE(eventually([&] { return sink->status()->stored_bytes > 15'000; }));
  EXPECT_GT(token.use_count(), 1);
  receiver->mood = Mood::well;
  EXPECT_TRUE(
      eventually([&] { return token.use_count() == 1 && receiver->events() == first(100); }));
}

TEST_F(RemoteSinks, CamerasFramesLeaveRoomForTheirEvents) {
  options.remote.spool_bytes = 30'000;
  options.records = RecordTypes{};
  receiver->mood = Mood::down;
  const std::unique_ptr<Sink> sink = open(true);
  write(*sink, true, 80);
  ASSERT_TRUE(eventually([&] { return sink->status()->dropped > 0 && !sink->status()->healthy; }));
  sink->close();
  receiver->mood = Mood::well;
  open(false)->close();
  EXPECT_EQ(receiver->events(), first(80));
}

TEST_F(RemoteSinks, AHungTransportKeepsNeitherTheSinkNorItsSpool) {
  receiver->mood = Mood::hung;
  const std::unique_ptr<Sink> sink = open(true);
  write(*sink, true, 5);
  ASSERT_TRUE(eventually([&] { return receiver->attempts > 0; }));
  sink->close();
  const std::shared_ptr<Receiver> hung = std::exchange(receiver, std::make_shared<Receiver>());
  open(false)->close();
  EXPECT_EQ(receiver->events(), first(5));
  hung->mood = Mood::well;
}

TEST_F(RemoteSinks, AReceiverThatRefusesEverythingIsDownAndLosesNothingAcrossARestart) {
  receiver->mood = Mood::refusing;
  const std::unique_ptr<Sink> sink = open(true);
  write(*sink, true, 50);
  ASSERT_TRUE(eventually([&] { return receiver->attempts > 12 && !sink->status()->healthy; }));
  sink->close();
  EXPECT_EQ(std::pair(sink->status()->waiting, sink->status()->dropped), std::pair(50L, 0L));
  receiver->mood = Mood::well;
  open(false)->close();
  EXPECT_EQ(receiver->events(), first(50));
}

TEST_F(RemoteSinks, BadRecordsAnywhereBeforeAGoodOneAreSetAsideAndNoneArrivesTwice) {
  std::mt19937 random(5);
  for (const int percent : {2, 10, 30, 50}) {
    receiver = std::make_shared<Receiver>();
    receiver->bad = {0};
    std::vector<int> good;
    for (int id = 1; id < 120; ++id) {
      if (id < 100 && std::cmp_less(random() % 100, percent)) {
        receiver->bad.insert(id);
      } else {
        good.push_back(id);
      }
    }
    std::filesystem::remove_all(spool);
    const std::unique_ptr<Sink> sink = open(true);
    write(*sink, true, 120);
    ASSERT_TRUE(eventually([&] { return sink->status()->waiting == 0; }));
    std::vector<int> arrived = receiver->events();
    std::ranges::sort(arrived);
    EXPECT_EQ(arrived, good);
    EXPECT_EQ(set_aside(), receiver->bad.size());
    EXPECT_EQ(sink->status()->dropped, receiver->bad.size());
  }
}

TEST_F(RemoteSinks, BadRecordsAtTheEndWaitForTheNextGoodOne) {
  receiver->bad = {2, 3, 4};
  const std::unique_ptr<Sink> sink = open(true);
  write(*sink, true, 5);
  ASSERT_TRUE(eventually([&] { return !sink->status()->healthy; }));
  // Records count twice from when the spool has them until the backlog lets them go.
  ASSERT_TRUE(eventually([&] { return sink->status()->waiting == 3; }));
  sink->write(frame_with_event(source(0, "door", true), 5));
  ASSERT_TRUE(eventually([&] { return sink->status()->waiting == 0; }));
  EXPECT_EQ(receiver->events(), (std::vector{0, 1, 5}));
  EXPECT_EQ(set_aside(), 3);
  EXPECT_TRUE(sink->status()->healthy);
}

TEST_F(RemoteSinks, AReceiverThatBreaksAgainAfterOneProbeDoesNotEmptyTheSpool) {
  const std::vector<int> bad = first(999);
  receiver->bad = {bad.begin(), bad.end()};
  receiver->accepts = 1;
  const std::unique_ptr<Sink> sink = open(true);
  write(*sink, true, 1000);
  ASSERT_TRUE(eventually([&] { return sink->status()->dropped > 0 && !sink->status()->healthy; }));
  EXPECT_EQ(set_aside(), 200);
  EXPECT_EQ(sink->status()->waiting, 800);
}

TEST(Probes, ReachFarSoonAndEveryMessageInTime) {
  for (const std::int64_t messages : {2, 3, 6, 7, 50, 333}) {
    Probes probes;
    std::set<std::int64_t> tried;
    for (std::int64_t round = 0; round < messages; ++round) {
      const std::vector<std::int64_t> places = probes.next_round(messages);
      tried.insert(places.begin(), places.end());
      EXPECT_TRUE(round != 2 || tried.contains(messages - 1));
    }
    EXPECT_EQ(std::tuple(*tried.begin(), *tried.rbegin(), std::ssize(tried)),
              std::tuple(1, messages - 1, messages - 1));
  }
}

TEST_F(RemoteSinks, RecordsWaitOnDiskWhileAnotherHasTheSpoolAndOutliveTheirSink) {
  std::optional<Spool> others(std::in_place, spool, 100'000);
  const std::unique_ptr<Sink> earlier = open(true);
  write(*earlier, true, 5);
  earlier->close();
  EXPECT_EQ(earlier->status()->dropped, 0);
  const std::unique_ptr<Sink> sink = open(true);
  sink->write(frame_with_event(source(0, "door", true), 5));
  EXPECT_FALSE(sink->status()->healthy);
  EXPECT_EQ(receiver->attempts, 0);
  others.reset();
  EXPECT_TRUE(
      eventually([&] { return receiver->events() == first(6) && sink->status()->healthy; }));
}

TEST_F(RemoteSinks, TheProcessThatHasTheSpoolDeliversWhatAnotherLeftBesideIt) {
  const std::unique_ptr<Sink> owner = open(true);
  const std::unique_ptr<Sink> other = open(true);
  write(*other, true, 5);
  other->close();
  EXPECT_TRUE(eventually([&] { return receiver->events() == first(5); }));
}

TEST_F(RemoteSinks, ARunOfFilesWaitsForALockedSpool) {
  std::optional<Spool> others(std::in_place, spool, 100'000);
  const std::unique_ptr<Sink> sink = open(false);
  write(*sink, false, 5);
  sink->end({.source = source(0, "door")});
  others.reset();
  sink->close();
  EXPECT_EQ(receiver->events(), first(5));
}

TEST_F(RemoteSinks, RecordsWaitInMemoryUntilASpoolCanBeMade) {
  const std::filesystem::path obstacle = folder.write("spools", "not a folder");
  EXPECT_EQ(count_of("cannot keep a spool", thrown<Error>([&] { open(false); })), 1);
  const std::unique_ptr<Sink> sink = open(true);
  write(*sink, true, 5);
  EXPECT_EQ(std::pair(sink->status()->healthy, sink->status()->waiting), std::pair(false, 5L));
  std::filesystem::remove(obstacle);
  EXPECT_TRUE(
      eventually([&] { return receiver->events() == first(5) && sink->status()->healthy; }));
}

TEST_F(RemoteSinks, InAShutdownRecordsThatStaySpooledAreNoFailure) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto shut_down = [this] {
    receiver->mood = Mood::hung;
    const std::unique_ptr<Sink> sink = open(false);
    write(*sink, false, 5);
    sink->end({.source = source(0, "door")});
    begin_shutdown();
    sink->close();
    std::filesystem::remove_all(folder.path());
    std::_Exit(0);
  };
  EXPECT_EXIT(shut_down(), testing::ExitedWithCode(0), "keeps 5 records for the next run");
}

}  // namespace
}  // namespace saccade::sink
