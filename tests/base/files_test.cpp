#include "base/files.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/sha256.h"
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
