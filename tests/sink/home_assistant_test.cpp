#include <gtest/gtest.h>

#include <random>
#include <set>

#include "sink/home_assistant/board.h"

namespace saccade::sink::home_assistant {
namespace {

using namespace std::chrono_literals;
using Topics = std::map<std::string, std::string>;

constexpr Board::Time start;
constexpr const char* picture_topic = "saccade/camera/door/picture";

CameraSummary camera(const std::string& name, const std::vector<std::string>& zones = {},
                     std::int64_t inside = 0) {
  CameraSummary summary{.name = name, .state = SourceState::running, .privacy = result::Privacy()};
  for (const std::string& zone : zones) {
    summary.rules.edit().zones.push_back({.name = zone});
    summary.counts.push_back({.rule = zone, .occupancy = inside});
  }
  return summary;
}

class HomeAssistant : public testing::Test {
 protected:
  void show(const std::vector<CameraSummary>& cameras, Board::Time now = start) {
    board->show(cameras, now);
  }

  // Returns how many messages that took.
  std::size_t deliver(std::size_t most = 100'000) {
    const std::vector<TopicValue> changes = board->take_changes(most);
    for (const auto& [topic, payload] : changes) {
      broker[topic] = payload;
    }
    std::erase_if(broker, [](const auto& entry) { return entry.second.empty(); });
    return changes.size();
  }

  void restart(const RemoteOptions& options = {}) {
    board.emplace(options, start);
    for (const auto& [topic, payload] : broker) {
      if (topic.ends_with("/config")) {
        board->hear({topic, payload}, true);
      }
    }
  }

  static Topics fresh(const std::vector<CameraSummary>& cameras) {
    Board other({}, start);
    other.show(cameras, start);
    Topics topics;
    for (const auto& [topic, payload] : other.take_changes(100'000)) {
      topics[topic] = payload;
    }
    return topics;
  }

  std::optional<Board> board{std::in_place, RemoteOptions(), start};
  Topics broker;
};

TEST_F(HomeAssistant, SendsOnlyTheLatestOfWhatHasChanged) {
  std::vector<CameraSummary> cameras;
  cameras.reserve(160);
  for (int index = 0; index < 160; ++index) {
    cameras.push_back(camera(std::to_string(index), {"queue"}));
  }
  show(cameras);
  EXPECT_EQ(deliver(), 160 * (4 + 3));
  show(cameras);
  EXPECT_EQ(deliver(), 0);
  for (const int inside : {1, 2, 3}) {
    cameras[7].counts[0].occupancy = inside;
    show(cameras);
  }
  EXPECT_EQ(deliver(), 1);
  EXPECT_EQ(broker.at("saccade/camera/7/queue/occupancy"), "3");
}

TEST_F(HomeAssistant, TheBrokerEndsUpRightWhateverIsEditedOrLostOnTheWay) {
  std::mt19937 random(5);
  std::vector<CameraSummary> cameras;
  for (int round = 0; round < 300; ++round) {
    cameras.clear();
    for (const char* name : {"a", "b", "c"}) {
      if (random() % 4 != 0) {
        cameras.push_back(camera(name, {random() % 2 == 0 ? "x" : "y"}, random() % 3));
      }
    }
    show(cameras);
    if (random() % 3 == 0) {
      board->take_changes(random() % 10);
      board->send_all_again();
    }
    deliver(random() % 10);
    if (round % 10 == 9) {
      deliver();
      ASSERT_EQ(broker, fresh(cameras)) << round;
    }
  }
  show({});
  deliver();
  deliver();
  board->send_all_again();
  EXPECT_EQ(deliver(), 0);
}

TEST_F(HomeAssistant, NoTwoNamesShareATopicOrAnId) {
  const std::vector<std::string> names{"a",   "A",     "a b",   "a_b", "a/b",  "a%2Fb",
                                       "+/#", "state", "{{a}}", "é",   "\xff", "\xfe"};
  const Discovery discovery({});
  std::set<std::string> topics;
  std::size_t count = 0;
  for (const std::string& name : names) {
    for (const Entity& entity : discovery.entities_of(name, camera(name, names).rules)) {
      topics.insert({entity.config_topic, entity.value_topic});
      count += 2;
      EXPECT_EQ(entity.value_topic.find_first_of("+#\xff\xfe"), std::string::npos);
      EXPECT_EQ(entity.config_topic.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_/"),
                std::string::npos);
    }
  }
  EXPECT_EQ(topics.size(), count);
}

TEST_F(HomeAssistant, RemovesWhatAnEarlierRunLeftOnceLateCamerasHaveHadTheirTime) {
  show({camera("door", {"old"}), camera("late"), camera("gone")});
  board->set_picture("gone", "jpeg", {});
  deliver();
  const Topics before = broker;
  restart();
  show({camera("door")}, start + 59s);
  deliver();
  EXPECT_EQ(broker, before);
  show({camera("door"), camera("late")}, start + 60s);
  deliver();
  EXPECT_EQ(broker, fresh({camera("door"), camera("late")}));
}

TEST_F(HomeAssistant, LeavesAloneWhatIsAnotherShardsOrNotUnderstood) {
  show({camera("door")});
  deliver();
  const Topics before = broker;
  restart({.status_topic = "saccade/status/shard-1"});
  for (const char* config : {"", "{", "[]", R"({"state_topic":1})", R"({"availability":3})"}) {
    board->hear({"homeassistant/sensor/a/b/config", config}, true);
  }
  show({}, start + 1h);
  EXPECT_EQ(deliver(), 0);

  // Another shard takes the camera over while this one waits.
  restart();
  for (const auto& [topic, payload] : before) {
    board->hear({topic, "{}"}, false);
  }
  show({}, start + 1h);
  EXPECT_EQ(deliver(), 0);
}

TEST_F(HomeAssistant, WantsAPictureAtFirstThenForEventsAndEachMinute) {
  EXPECT_FALSE(board->wants_picture("door", true, start));
  show({camera("door")});
  EXPECT_TRUE(board->wants_picture("door", false, start));
  board->note_picture_begun("door", start);
  EXPECT_FALSE(board->wants_picture("door", true, start + 4s));
  EXPECT_TRUE(board->wants_picture("door", true, start + 5s));
  EXPECT_FALSE(board->wants_picture("door", false, start + 59s));
  EXPECT_TRUE(board->wants_picture("door", false, start + 60s));
}

TEST_F(HomeAssistant, WithdrawsAPictureFromBeforeItsCameraBecamePrivate) {
  CameraSummary door = camera("door");
  show({door});
  board->note_picture_begun("door", start);
  board->set_picture("door", "plain", {});
  deliver();
  EXPECT_EQ(broker.at(picture_topic), "plain");

  door.privacy = result::Privacy{.blur = {"person"}};
  show({door});
  board->set_picture("door", "plain and late", {});
  deliver();
  EXPECT_FALSE(broker.contains(picture_topic));
  EXPECT_TRUE(board->wants_picture("door", false, start));

  broker[picture_topic] = "an earlier run's";
  restart();
  show({door});
  deliver();
  EXPECT_FALSE(broker.contains(picture_topic));
}

}  // namespace
}  // namespace saccade::sink::home_assistant
