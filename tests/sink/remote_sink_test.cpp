#include "sink/remote/remote_sink.h"

#include <gtest/gtest.h>

#include <mutex>
#include <numeric>
#include <random>
#include <utility>

#include "base/shutdown.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::sink {
namespace {

using namespace rig;

struct Receiver {
  enum class Mood { well, down, flaky, hung };

  std::vector<int> events() {
    const std::lock_guard lock(mutex);
    return arrived;
  }

  std::atomic<Mood> mood = Mood::well;
  std::atomic<int> attempts = 0;
  std::mutex mutex;
  std::vector<int> arrived;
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
      if (message.type == "event") {
        const std::lock_guard lock(receiver_->mutex);
        receiver_->arrived.push_back(
            std::stoi(message.json.substr(message.json.find("\"id\":") + 6)));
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
                                        folder.path(), std::make_unique<FakeTransport>(receiver));
  }

  static void write(Sink& sink, bool live, int count, const Hold& hold = nullptr) {
    for (int index = 0; index < count; ++index) {
      FrameResult result = frame_with_event(source(0, "door", live), index);
      result.hold = hold;
      sink.write(result);
    }
  }

  static std::vector<int> first(std::int64_t count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  TemporaryFolder folder;
  SinkOptions options{
      .type = SinkOptions::Type::webhook, .name = "hook", .remote = {.timeout = 60}};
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
  const Hold hold = std::make_shared<int>();
  write(*sink, false, 100, hold);
  ASSERT_TRUE(eventually([&] { return sink->status()->stored_bytes > 15'000; }));
  EXPECT_GT(hold.use_count(), 1);
  receiver->mood = Mood::well;
  EXPECT_TRUE(
      eventually([&] { return hold.use_count() == 1 && receiver->events() == first(100); }));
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
