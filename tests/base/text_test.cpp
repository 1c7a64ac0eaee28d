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

TEST(Text, OnlyANearWordIsOffered) {
  const Lines names{"batch", "confidence", "dog", "fps", "iou", "person", "toaster"};
  for (const auto& [slip, meant] : {std::pair{"fsp", "fps"},
                                    {"bacth", "batch"},
                                    {"conf", "confidence"},
                                    {"persons", "person"},
                                    {"konfidense", "confidence"}}) {
    EXPECT_EQ(did_you_mean(nearest(slip, names)), std::string("; did you mean ") + meant + "?");
  }
  for (const char* stranger : {"", "x", "gpu", "forklift", "threshold", "pallet", "helmet"}) {
    EXPECT_EQ(did_you_mean(nearest(stranger, names)), "") << stranger;
  }
}

TEST(Text, SizesTakeTheUnitThatSuitsThem) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'999), "1.0 MB");
  EXPECT_EQ(format_bytes(35'858'002), "35.9 MB");
}

}  // namespace
}  // namespace saccade
