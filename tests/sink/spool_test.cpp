#include "sink/remote/spool.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <set>

#include "base/error.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using namespace rig;

Message numbered(int number, std::size_t padding = 0) {
  return {"event", "a b%\n\xFF", std::to_string(number) + std::string(padding, ' ')};
}

class Spools : public testing::Test {
 protected:
  void reopen() {
    spool.reset();
    spool.emplace(folder.path(), limit);
  }

  void add(const Message& message) {
    const std::string line = to_line(message);
    std::string_view lines = line;
    spool->append(lines);
  }

  void fill_and_close(int count) {
    reopen();
    for (int number = 0; number < count; ++number) {
      add(numbered(number));
    }
    spool.reset();
  }

  std::vector<int> drain() {
    std::vector<int> numbers;
    for (int turn = 0; turn < 1000 && spool->size().messages > 0; ++turn) {
      const Spool::Front front = spool->peek(7);
      damaged += front.damaged;
      for (const Message& message : front.messages) {
        numbers.push_back(std::stoi(message.json));
        spool->pop(1);
      }
    }
    EXPECT_EQ(spool->size().bytes, 0);
    return numbers;
  }

  std::vector<fs::path> files(std::string_view extension = ".spool") const {
    std::vector<fs::path> found;
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder.path()), {})) {
      if (path.extension() == extension) {
        found.push_back(path);
      }
    }
    return found;
  }

  static constexpr std::uint64_t limit = 100'000;
  TemporaryFolder folder;
  std::optional<Spool> spool;
  std::int64_t damaged = 0;
};

TEST_F(Spools, AreAQueueThroughReopeningAndStayWithinTheLimit) {
  std::mt19937 random(5);
  std::deque<Message> expected;
  reopen();
  for (int step = 0; step < 1500; ++step) {
    const unsigned choice = random() % 100;
    if (choice == 0) {
      reopen();
    } else if (choice < 70 && spool->size().bytes + 3100 < spool->capacity()) {
      add(expected.emplace_back(numbered(step, random() % 3000)));
    } else if (const Spool::Front front = spool->peek(1 + random() % 4); !expected.empty()) {
      ASSERT_FALSE(front.messages.empty());
      ASSERT_TRUE(std::equal(front.messages.begin(), front.messages.end(), expected.begin()));
      const std::size_t count = random() % (front.messages.size() + 1);
      spool->pop(count);
      expected.erase(expected.begin(), expected.begin() + static_cast<std::ptrdiff_t>(count));
    }
    ASSERT_EQ(spool->size().messages, std::ssize(expected));
    ASSERT_LE(spool->size().stored, limit);
  }
  EXPECT_EQ(drain().size(), expected.size());
  spool.reset();
  EXPECT_TRUE(files().empty());
}

TEST_F(Spools, KeepEveryWholeLineOfASegmentCutAnywhere) {
  fill_and_close(2);
  const std::string whole = content_of(files()[0]);
  const std::string name = files()[0].filename();
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    fs::remove_all(folder.path());
    folder.write(name, whole.substr(0, size));
    reopen();
    add(numbered(9));
    std::vector<int> expected{0, 1};
    expected.resize(std::max<std::int64_t>(count_of("\n", whole.substr(0, size)) - 1, 0));
    expected.push_back(9);
    ASSERT_EQ(drain(), expected) << size;
    spool.reset();
  }
  EXPECT_EQ(damaged, 0);
}

TEST_F(Spools, PassOverADamagedLineAndKeepItsSegment) {
  fill_and_close(3);
  std::string bytes = content_of(files()[0]);
  bytes[bytes.find(" 1\n", 20) + 1] = '7';
  folder.write(files()[0].filename(), bytes);
  reopen();
  EXPECT_EQ(drain(), (std::vector{0, 2}));
  EXPECT_EQ(damaged, 1);
  spool.reset();
  EXPECT_EQ(content_of(files(".damaged").at(0)), bytes);
}

TEST_F(Spools, RepeatRatherThanLoseWhenTheCursorIsDamaged) {
  fill_and_close(3);
  reopen();
  spool->pop(spool->peek(2).messages.size());
  spool.reset();
  folder.write("cursor", "0" + content_of(folder.path() / "cursor"));
  reopen();
  EXPECT_EQ(drain(), (std::vector{0, 1, 2}));
}

TEST_F(Spools, CountTheMessagesOfADeletedSegment) {
  fill_and_close(3);
  reopen();
  fs::remove(files()[0]);
  add(numbered(9));
  EXPECT_EQ(drain(), std::vector{9});
  EXPECT_EQ(damaged, 3);
}

TEST_F(Spools, RefuseANewerFormatAndLeaveItAlone) {
  const fs::path path = folder.write("00000000000000000001.spool", "saccade spool 2\n");
  EXPECT_EQ(count_of("a newer version", thrown<Error>([&] { reopen(); })), 1);
  EXPECT_EQ(content_of(path), "saccade spool 2\n");
}

TEST_F(Spools, GiveAnyWaitingMessageByItsPlace) {
  reopen();
  for (int number = 0; number < 100; ++number) {
    add(numbered(number, 300));
  }
  spool->pop(spool->peek(3).messages.size());
  ASSERT_GT(files().size(), 2);
  for (int place = 0; place < 97; ++place) {
    EXPECT_EQ(spool->peek_at(place), numbered(place + 3, 300));
  }
  EXPECT_EQ(spool->peek_at(97), std::nullopt);
}

TEST_F(Spools, AbsorbOnlyWhatAnotherHasNotDelivered) {
  fill_and_close(5);
  Spool other(folder.path(), limit);
  other.pop(other.peek(2).messages.size());
  const TemporaryFolder own;
  spool.emplace(own.path(), limit);
  add(numbered(9));
  spool->absorb(other);
  other.remove_if_empty();
  EXPECT_EQ(drain(), (std::vector{9, 2, 3, 4}));
  EXPECT_FALSE(fs::exists(folder.path()));
  spool.reset();
}

TEST(Messages, HaveTheStandardChecksumAndTopicsThatMqttAllows) {
  EXPECT_EQ(checked_line("123456789"), "cbf43926 123456789\n");
  EXPECT_EQ(percent_encode("é/\u0085\uFFFF\xFF%", "/"), "é%2F%C2%85%EF%BF%BF%FF%25");
}

}  // namespace
}  // namespace saccade::sink
