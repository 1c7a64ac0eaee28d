#include "base/files.h"

#include <gtest/gtest.h>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/host_memory.h"
#include "base/storage/file_stamp.h"
#include "support/temporary_folder.h"

namespace saccade {
namespace {

using namespace std::string_literals;

TEST(Files, TextReadsTheSameInEachEncoding) {
  const TemporaryFolder folder;
  const std::string text = "a\u00e9\U0001F600";
  for (const std::string& saved :
       {text, "\xEF\xBB\xBF" + text, "\xFF\xFE\x61\0\xE9\0\x3D\xD8\0\xDE"s,
        "\xFE\xFF\0\x61\0\xE9\xD8\x3D\xDE\0"s}) {
    EXPECT_EQ(read_text_file(folder.write("text", saved), 100), text);
  }
}

TEST(FileStamp, FollowsLinksAndTellsApartFilesOfOneSizeAndTime) {
  const TemporaryFolder folder;
  const std::filesystem::path one = folder.write("one", "1");
  const std::filesystem::path other = folder.write("other", "2");
  last_write_time(other, last_write_time(one));
  create_symlink(one, folder.path() / "link");
  const FileStamp before(one);

  EXPECT_EQ(FileStamp(folder.path() / "link"), before);
  rename(other, one);
  EXPECT_NE(FileStamp(one), before);
  EXPECT_NE(FileStamp(other), FileStamp(folder.path() / "absent"));
}

TEST(HostMemory, IsTheLeastThatTheHostAndAnyGroupAboveTheProcessLeave) {
  const TemporaryFolder root;
  EXPECT_EQ(free_host_memory(root.path()), SIZE_MAX);
  root.write("proc/meminfo", "MemFree:  1 kB\nMemAvailable:   100 kB\n");
  root.write("proc/self/cgroup", "4:memory:/pod\n0::/slice/service\n");
  root.write("sys/fs/cgroup/slice/service/memory.max", "max\n");
  root.write("sys/fs/cgroup/other/memory.max", "1\n");
  EXPECT_EQ(free_host_memory(root.path()), 102'400);

  root.write("sys/fs/cgroup/slice/memory.max", "9000\n");
  root.write("sys/fs/cgroup/slice/memory.current", "5000\n");
  root.write("sys/fs/cgroup/slice/memory.stat", "file 900\ninactive_file 300\nactive_file 20\n");
  EXPECT_EQ(free_host_memory(root.path()), 4320);

  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "2000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n");
  EXPECT_EQ(free_host_memory(root.path()), 1050);

  root.write("sys/fs/cgroup/slice/memory.current", "9999\n");
  EXPECT_EQ(free_host_memory(root.path()), 0);
}

TEST(Files, RefusesBinaryMissingAndEndlessFiles) {
  const TemporaryFolder folder;

  EXPECT_THROW(read_text_file(folder.write("binary", "a\0b"s), 100), UsageError);
  EXPECT_THROW(read_file(folder.path() / "missing", 100), UsageError);
  EXPECT_THROW(read_file(folder.path(), 100), UsageError);
  EXPECT_THROW(read_file("/dev/zero", 100), UsageError);
}

TEST(Files, AnAtomicFileThatIsNotCommittedLeavesTheOldOneAlone) {
  const TemporaryFolder folder;
  const auto path = folder.write("file", "old");
  AtomicFile(path).write("half");

  EXPECT_EQ(read_file(path, 100), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  write_file_atomically(path, "new");
  EXPECT_EQ(read_file(path, 100), "new");
}

TEST(Sha256, MatchesTheStandardsExample) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace saccade
