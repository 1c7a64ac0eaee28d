#include "engine/plan_cache.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "support/temporary_folder.h"

namespace saccade::engine {
namespace {

using namespace std::string_literals;

TEST(PlanCache, GivesBackWhatWasStoredUnderEachKey) {
  const TemporaryFolder folder;
  const std::string plan = "lines\nand a \0 byte"s;
  PlanCache(folder.path() / "plans", "1").store("first", plan);
  const PlanCache cache(folder.path() / "plans", "1");

  EXPECT_EQ(cache.load("first"), plan);
  EXPECT_EQ(cache.load("second"), std::nullopt);
}

TEST(PlanCache, APlanFromOtherVersionsIsStaleAndIsReplaced) {
  const TemporaryFolder folder;
  PlanCache(folder.path(), "1").store("key", "old");
  const PlanCache cache(folder.path(), "2");

  EXPECT_EQ(cache.load("key"), std::nullopt);
  cache.store("key", "new");
  EXPECT_EQ(cache.load("key"), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(PlanCache, NoticesAnyChangedByteAndAnyCut) {
  const TemporaryFolder folder;
  const PlanCache cache(folder.path(), "1");
  cache.store("key", "the plan");
  const auto path = std::filesystem::directory_iterator(folder.path())->path();
  const std::string whole = read_file(path, 1000);

  for (std::size_t index = 0; index < whole.size(); ++index) {
    std::string changed = whole;
    changed[index] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, index)}) {
      folder.write(path.filename(), damaged);
      ASSERT_EQ(cache.load("key"), std::nullopt) << damaged;
    }
  }
}

TEST(PlanCache, AFolderThatCannotBeWrittenIsNoError) {
  const TemporaryFolder folder;
  const PlanCache cache(folder.write("file", "") / "plans", "1");
  cache.store("key", "plan");

  EXPECT_EQ(cache.load("key"), std::nullopt);
}

}  // namespace
}  // namespace saccade::engine
