#include "sink/records.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "sink/json.h"

namespace saccade::sink {
namespace {

std::string number(double value, int decimals) {
  std::string out;
  append_number(out, value, decimals);
  return out;
}

std::string json_text(std::string_view text) {
  std::string out;
  append_string(out, text);
  return out;
}

TEST(Json, NumbersAreShortAndAlwaysFinite) {
  EXPECT_EQ(number(240, 1), "240.0");
  EXPECT_EQ(number(0.91F, 4), "0.91");
  EXPECT_EQ(number(0.00501, 4), "0.005");
  EXPECT_EQ(number(9.96, 1), "10.0");
  EXPECT_EQ(number(-0.01, 1), "0.0");
  EXPECT_EQ(number(NAN, 6), "0.0");
  EXPECT_EQ(number(-INFINITY, 6), "-1000000000000.0");
}

TEST(Json, NumbersReadBackWithinHalfAUnit) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> values(-5000, 5000);
  for (int count = 0; count < 5000; ++count) {
    const double value = values(random);
    const int decimals = 1 + count % 6;
    ASSERT_NEAR(std::stod(number(value, decimals)), value, 0.501 * std::pow(10, -decimals));
  }
}

TEST(Json, TextIsEscapedAndAlwaysUtf8) {
  EXPECT_EQ(json_text("a\"b\\c\n\x1f"), R"("a\"b\\c\u000a\u001f")");
  EXPECT_EQ(json_text("é門🎥"), "\"é門🎥\"");
  EXPECT_EQ(json_text("caf\xE9\""), "\"caf\uFFFD\\\"\"");
  EXPECT_EQ(valid_utf8("\xC0\xAF"), "\uFFFD\uFFFD");
  EXPECT_EQ(valid_utf8("\xE0\x80\xAF"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(valid_utf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(valid_utf8("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST(Records, AFrameAndAnEndHaveTheDocumentedKeys) {
  const RecordFormat format({.labels = {"person"}});
  const auto source = std::make_shared<Source>(Source{0, "door", {{"site", "north"}}});
  FrameResult result{.source = source, .detections = {{{812.4F, 240, 955.1F, 701.7F}, 0.91F, 0}}};
  result.frame = {
      .picture = {.display_width = 1920, .display_height = 1080}, .index = 12, .pts = 0.48};
  std::string out;
  format.append_frame(out, result);
  format.append_end(out, {source, {}, SourceState::failed, 13, "truncated"});
  EXPECT_EQ(out,
            R"({"type":"frame","source":"door","frame":12,"pts":0.48,"width":1920,"height":1080,)"
            R"("tags":{"site":"north"},"detections":[{"label":"person","class":0,"score":0.91,)"
            R"("box":[812.4,240.0,955.1,701.7]}]})"
            "\n"
            R"({"type":"source","source":"door","state":"failed","frames":13,"cause":"truncated",)"
            R"("tags":{"site":"north"}})"
            "\n");
}

}  // namespace
}  // namespace saccade::sink
