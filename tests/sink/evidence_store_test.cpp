#include "sink/evidence/evidence_store.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/error.h"
#include "sink/evidence/evidence_paths.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A day for each number.
std::string path_of(int number) {
  const result::Event event{
      .id = "run-" + std::to_string(number), .rule = "porch", .time = WallTime(number * 24h + 61s)};
  return evidence_path("door", event, EvidenceKind::picture);
}

TEST(EvidencePath, SaysWhenWhereAndWhat) {
  EXPECT_TRUE(path_of(1).starts_with("1970-01-02/door/000101-porch-enter-run-1-")) << path_of(1);
}

TEST(EvidencePath, AnyNamesGiveAPlainPathOfTheirOwn) {
  std::set<std::string> names{"",    ".",    "..",   "../../x", "/etc/x",
                              "-rf", "门口", "车库", "a b",     "a_b"};
  std::mt19937 random(1);
  while (names.size() < 500) {
    std::string name(random() % 3 == 0 ? 5000 : 3, 'a');
    name[random() % name.size()] = static_cast<char>(random());
    names.insert(name);
  }
  std::set<fs::path> folders;
  for (const std::string& name : names) {
    const fs::path path = evidence_path(name, {.id = name, .rule = name}, EvidenceKind::clip);
    EXPECT_TRUE(is_evidence_path(path.string())) << path;
    EXPECT_EQ(path, path.lexically_normal());
    EXPECT_EQ(std::distance(path.begin(), path.end()), 3);
    EXPECT_LT(path.filename().string().size(), 130);
    folders.insert(path.parent_path());
  }
  EXPECT_EQ(folders.size(), names.size());
}

TEST(EvidencePath, NoOtherPathPassesForOne) {
  const std::string path = path_of(1);
  for (std::size_t index = 0; index < path.size(); ++index) {
    EXPECT_FALSE(is_evidence_path(std::string(path).replace(index, 1, "z"))) << index;
    EXPECT_FALSE(is_evidence_path(path.substr(0, index))) << index;
  }
  for (const std::string& other : {"../" + path, "/" + path, path + ".partial", path + '\0'}) {
    EXPECT_FALSE(is_evidence_path(other)) << other;
  }
}

class EvidenceStoreTest : public testing::Test {
 protected:
  fs::path leave(const std::string& path, std::chrono::hours age) const {
    fs::path file = folder_.write(path, hundred_bytes_);
    fs::last_write_time(file, fs::file_time_type::clock::now() - age);
    return file;
  }

  bool has(const fs::path& path) const { return fs::exists(folder_.path() / path); }

  TemporaryFolder folder_;
  EvidenceStore store_{folder_.path(), 350};
  std::string hundred_bytes_ = std::string(100, 'x');
};

TEST_F(EvidenceStoreTest, LeavesAReserveOnItsDisk) {
  std::uintmax_t available = 1050;
  EvidenceStore store(folder_.path(), 1'000'000,
                      [&](const fs::path&) { return fs::space_info{4000, available, available}; });
  leave(path_of(1), 2h);
  leave(path_of(2), 1h);
  store.save(path_of(3), hundred_bytes_);
  EXPECT_FALSE(has(path_of(1)));
  available = 500;
  EXPECT_THROW(store.save(path_of(4), hundred_bytes_), Error);
  EXPECT_TRUE(has(path_of(2)) && has(path_of(3))) << "deleting them would not have been enough";
  EXPECT_FALSE(has(path_of(4)));
}

TEST_F(EvidenceStoreTest, DeletesTheOldestOfAnyRunToStayWithinItsBudget) {
  leave(path_of(1), 1h);
  leave(path_of(2), 2h);
  store_.save(path_of(3), hundred_bytes_);
  EXPECT_EQ(store_.stored_bytes(), 300);
  store_.save(path_of(4), hundred_bytes_);
  EXPECT_TRUE(has(path_of(1)));
  EXPECT_FALSE(has(path_of(2).substr(0, 10))) << "empty folders go too";
  for (int number = 5; number < 20; ++number) {
    store_.save(path_of(number), hundred_bytes_);
    EXPECT_TRUE(has(path_of(number - 2)));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 3);
  }
  EXPECT_EQ(store_.stored_bytes(), 300);
}

TEST_F(EvidenceStoreTest, NeitherCountsNorDeletesWhatItDidNotMake) {
  const TemporaryFolder elsewhere;
  const fs::path ours = path_of(1);
  const std::vector<fs::path> others{
      leave("notes.txt", 9h), leave(ours.parent_path() / "holiday.jpg", 9h),
      leave(ours.parent_path() / "holiday.jpg.partial", 9h),
      leave(ours.parent_path().parent_path() / "keep" / ours.filename(), 9h),
      elsewhere.write(path_of(2), hundred_bytes_)};
  const std::string day = path_of(2).substr(0, 10);
  fs::create_directory_symlink(elsewhere.path() / day, folder_.path() / day);
  leave(ours, 1h);
  for (int number = 3; number < 10; ++number) {
    store_.save(path_of(number), hundred_bytes_);
  }
  EXPECT_FALSE(has(ours));
  EXPECT_EQ(store_.stored_bytes(), 300);
  for (const fs::path& other : others) {
    EXPECT_TRUE(fs::exists(other)) << other;
  }
}

TEST_F(EvidenceStoreTest, ClearsWhatAKilledRunLeftButNotWhatAnotherIsWriting) {
  const fs::path old = leave(path_of(1) + ".partial", 1h);
  const fs::path fresh = leave(path_of(2) + ".partial", 0h);
  store_.survey();
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(fresh));
}

TEST_F(EvidenceStoreTest, AFileLargerThanTheBudgetCostsNoOtherFile) {
  store_.save(path_of(1), hundred_bytes_);
  EXPECT_TRUE(thrown<Error>([&] {
                store_.save(path_of(2), std::string(351, 'x'));
              }).ends_with("are more than evidence.max_mb allows"));
  EXPECT_TRUE(has(path_of(1)));
}

TEST_F(EvidenceStoreTest, AFullDiskLeavesNothingBehind) {
  const fs::path file = folder_.path() / path_of(1);
  fs::create_directories(file.parent_path());
  fs::create_symlink("/dev/full", file.string() + ".partial");
  EXPECT_EQ(thrown<Error>([&] { store_.save(path_of(1), hundred_bytes_); }),
            file.string() + ": No space left on device");
  EXPECT_TRUE(fs::is_empty(folder_.path()));
  EXPECT_EQ(store_.stored_bytes(), 0);
}

}  // namespace
}  // namespace saccade::sink
