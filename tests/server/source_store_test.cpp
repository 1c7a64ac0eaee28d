#include "server/api/source_store.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "base/error.h"
#include "base/files.h"
#include "server/api/json_tree.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;
using Sources = std::vector<std::pair<std::string, std::string>>;  // Names and URLs.

// With an empty URL, it removes the source.
void put(SourceStore& store, const std::string& name, const std::string& url) {
  store.update(name, [&](std::optional<config::Node>& settings) {
    settings.reset();
    if (!url.empty()) {
      settings = parse_json(R"({"name": ")" + name + R"(", "url": ")" + url + R"("})", "test");
    }
  });
}

// By this thread, as the kernel counts them.
std::size_t bytes_read_and_written() {
  std::ifstream counts("/proc/thread-self/io");
  std::string key;
  std::size_t read = 0;
  std::size_t written = 0;
  counts >> key >> read >> key >> written;
  return read + written;
}

class Store : public testing::Test {
 protected:
  Sources stored() const {
    Sources sources;
    for (const config::Node& entry : store.read()) {
      sources.emplace_back(member_text(entry, "name"), member_text(entry, "url"));
    }
    return sources;
  }

  // Enough for the file to be patched, with a spare copy beside it.
  void fill() {
    for (int number = 0; number < 12; ++number) {
      put(store, std::to_string(number), std::string(2000, 'x'));
    }
    ASSERT_TRUE(fs::exists(spare));
  }

  static std::string text_of(const fs::path& path) { return read_file(path, source_store_limit); }

  TemporaryFolder folder;
  SourceStore store{folder.path(), 0};
  const fs::path spare = folder.path() / "sources.json.partial";
};

TEST_F(Store, HoldsEverySourceInOrderAfterEachChangeOfTwoProcesses) {
  SourceStore other(folder.path(), 0);
  std::mt19937 random(7);
  Sources expected;
  int with_spare = 0;
  for (int round = 0; round < 300; ++round) {
    const bool removes = random() % 10 < (round % 150 < 100 ? 2 : 9);
    const bool takes_first = random() % 4 == 0 && !expected.empty();
    const std::string name = takes_first ? expected.front().first : std::to_string(random() % 20);
    const std::string url = removes ? "" : std::string(1 + random() % 3000, 'a' + round % 26);
    const auto old = std::ranges::find(expected, name, &Sources::value_type::first);
    if (!removes) {
      (old != expected.end() ? *old : expected.emplace_back()) = {name, url};
    } else if (old != expected.end()) {
      expected.erase(old);
    }
    put(random() % 20 == 0 ? other : store, name, url);
    ASSERT_EQ(stored(), expected) << round;
    if (fs::exists(spare)) {
      ASSERT_EQ(text_of(spare), text_of(store.path())) << round;
      ASSERT_EQ(fs::status(spare).permissions(), fs::perms::owner_read | fs::perms::owner_write);
      ++with_spare;
    }
  }
  EXPECT_GT(with_spare, 50);
}

TEST_F(Store, MovesBytesInProportionToTheChanges) {
  if (!fs::exists("/proc/thread-self/io")) {
    GTEST_SKIP() << "this kernel does not count a thread's bytes";
  }
  constexpr std::size_t count = 200;
  constexpr std::size_t size = 1000;
  for (const std::size_t length : {size, size + 200, std::size_t{0}}) {
    const std::size_t before = bytes_read_and_written();
    for (std::size_t number = 0; number < count; ++number) {
      put(store, std::to_string(number), std::string(length, 'x'));
    }
    // Writing the whole file for each change would take 100 times its size.
    EXPECT_LT(bytes_read_and_written() - before, 15 * count * size) << length;
  }
  EXPECT_EQ(text_of(store.path()), "{\"version\": 1, \"sources\": [\n]}\n");
  EXPECT_FALSE(fs::exists(spare));
}

TEST_F(Store, NeverChangesUnderAReaderOrALinkedBackup) {
  fill();
  const std::string before = text_of(store.path());
  std::ifstream reader(store.path());
  put(store, "0", "");
  put(store, "1", "");
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(reader), {}), before);

  fs::create_hard_link(store.path(), folder.path() / "backup");
  const std::string backed_up = text_of(store.path());
  put(store, "2", "");
  put(store, "3", "");
  EXPECT_EQ(text_of(folder.path() / "backup"), backed_up);
  EXPECT_EQ(stored().size(), 8U);
}

TEST_F(Store, FollowsFilesThatWereEditedOrRemovedByHand) {
  fill();
  folder.write("sources.json.partial", "damaged");
  put(store, "a", "x");
  EXPECT_EQ(stored().size(), 13U);
  folder.write("sources.json", R"({"version": 1, "sources": [{"name": "b", "url": "y"}]})");
  put(store, "c", "z");
  EXPECT_EQ(stored(), (Sources{{"b", "y"}, {"c", "z"}}));
  fs::remove(store.path());
  put(store, "d", "w");
  EXPECT_EQ(stored(), (Sources{{"d", "w"}}));
}

TEST_F(Store, ForgetsAChangeThatItCouldNotWrite) {
  fill();
  fs::remove(spare);
  fs::create_directory(spare);
  EXPECT_NE(thrown<Error>([&] { put(store, "lost", "x"); }).find("cannot write"),
            std::string::npos);
  fs::remove(spare);
  put(store, "0", "");
  EXPECT_EQ(stored().size(), 11U);
}

}  // namespace
}  // namespace saccade::server
