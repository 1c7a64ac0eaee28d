#include "config/shard.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "base/error.h"
#include "support/thrown.h"

namespace saccade::config {
namespace {

constexpr int name_count = 10'000;

// Real lists differ in a digit or two, which is what a weak hash gets wrong.
std::vector<std::vector<std::string>> name_lists() {
  std::vector<std::vector<std::string>> lists(3);
  std::mt19937 random(6);
  for (int number = 0; number < name_count; ++number) {
    lists[0].push_back("camera-" + std::to_string(number));
    lists[1].push_back("rtsp://10.0." + std::to_string(number / 250) + "." +
                       std::to_string(number % 250) + "/stream1");
    lists[2].push_back(std::to_string(random()));
  }
  return lists;
}

// Of a binomial count of the names.
double deviation(double share) {
  return std::sqrt(name_count * share * (1 - share));
}

std::string refusal(const std::string& text) {
  return thrown<UsageError>([&] { parse_shard(text); });
}

TEST(Shard, ReadsAnIndexAndACount) {
  EXPECT_EQ(parse_shard("0/1"), (Shard{0, 1}));
  EXPECT_EQ(parse_shard(" 02 / 3\r\n"), (Shard{2, 3}));
  EXPECT_EQ(parse_shard("4095/4096"), (Shard{4095, 4096}));
}

TEST(Shard, RefusesWhatIsNotTwoNumbers) {
  for (const std::string text : {"", "3", "/", "1/", "/3", "-1/3", "1/3/5", "1.0/3", "$(INDEX)/3",
                                 "0/99999999999999999999"}) {
    EXPECT_EQ(refusal(text), "--shard: expected I/N, such as 0/3, got \"" + text + "\"");
  }
}

TEST(Shard, RefusesNumbersOutOfRange) {
  EXPECT_EQ(refusal("3/3"), "--shard: shards count from 0, so the last of 3 is 2, got 3");
  EXPECT_EQ(refusal("0/0"), "--shard: expected from 1 to 4096 shards, got 0");
  EXPECT_EQ(refusal("0/4294967297"), "--shard: expected from 1 to 4096 shards, got 4294967297");
}

TEST(Shard, OwnersAreTheSameInEveryVersion) {
  const auto owners = [](std::string_view name) {
    return std::array{owner_of(name, 3), owner_of(name, 64), owner_of(name, 4096)};
  };
  EXPECT_EQ(owners("door"), (std::array{1, 48, 269}));
  EXPECT_EQ(owners("Door"), (std::array{1, 35, 1946}));
  EXPECT_EQ(owners("rtsp://camera.example/stream1"), (std::array{1, 48, 1788}));
  EXPECT_EQ(owners("Tür 7"), (std::array{1, 4, 1442}));
  EXPECT_EQ(owners(""), (std::array{0, 14, 3042}));
}

TEST(Shard, SharesAreAsEvenAsChanceAllows) {
  for (const std::vector<std::string>& names : name_lists()) {
    for (const int count : {1, 2, 3, 7, 16, 80}) {
      std::vector<int> owned(count);
      for (const std::string& name : names) {
        ++owned.at(owner_of(name, count));
      }
      for (const int share : owned) {
        EXPECT_NEAR(share, double{name_count} / count, 4 * deviation(1.0 / count)) << names[0];
      }
    }
  }
}

TEST(Shard, ANewShardTakesItsShareAndNothingElseMoves) {
  for (const std::vector<std::string>& names : name_lists()) {
    for (const int count : {2, 3, 4, 11, 81}) {
      int moved = 0;
      for (const std::string& name : names) {
        if (const int owner = owner_of(name, count); owner != owner_of(name, count - 1)) {
          ASSERT_EQ(owner, count - 1) << name;
          ++moved;
        }
      }
      EXPECT_NEAR(moved, double{name_count} / count, 4 * deviation(1.0 / count)) << names[0];
    }
  }
}

}  // namespace
}  // namespace saccade::config
