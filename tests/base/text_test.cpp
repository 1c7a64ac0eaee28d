#include "base/text.h"

#include <gtest/gtest.h>

namespace saccade {
namespace {

using Lines = std::vector<std::string>;

TEST(Text, LinesEndInAnyConvention) {
  EXPECT_EQ(split_lines("a\r\n\r\nb\rc\nd"), (Lines{"a", "", "b", "c", "d"}));
  EXPECT_EQ(split_lines("a\n"), Lines{"a"});
}

TEST(Text, ControlCharactersAreEscaped) {
  EXPECT_EQ(printable("a\n\033[2J\u00e9"), "a\\x0a\\x1b[2J\u00e9");
}

TEST(Text, TheNearestWordIgnoresLetterCase) {
  EXPECT_EQ(nearest("CONFIDANCE", Lines{"classes", "confidence", "iou"}), "confidence");
}

TEST(Text, SizesTakeTheUnitThatSuitsThem) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'999), "1.0 MB");
  EXPECT_EQ(format_bytes(35'858'002), "35.9 MB");
}

}  // namespace
}  // namespace saccade
