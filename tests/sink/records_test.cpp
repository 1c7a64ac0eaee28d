#include "sink/records/records.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/encoding/json.h"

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
  FrameResult result{.source = source, .objects = {{{{812.4F, 240, 955.1F, 701.7F}, 0.91F, 0}}}};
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

TEST(Records, ACamerasHaveTimesTracksAndCounts) {
  const RecordFormat format({.labels = {"person"}});
  const auto source = std::make_shared<Source>(Source{.name = "door", .when_full = WhenFull::drop});
  const WallTime time{std::chrono::microseconds(1'709'251'199'000'250)};
  FrameResult result{.source = source,
                     .frame = {.time = time},
                     .objects = {{{{}, 0.5F, 0}, 3}, {{{}, 0.5F, 1}}},
                     .model = std::make_shared<ModelInfo>(ModelInfo{"new", "ab", {"cat"}})};
  std::string out;
  format.append_frame(out, result);
  RecordFormat::append_change(out, {source, SourceState::reconnecting, "stalled", time});
  RecordFormat::append_end(out, {.source = source, .counts = FrameCounts{10, 1, 2, 3, 4}});
  RecordFormat::append_model(out, *result.model);
  EXPECT_EQ(out, R"({"type":"frame","source":"door","frame":0,"pts":0.0,)"
                 R"("time":"2024-02-29T23:59:59.000250Z","width":0,"height":0,"detections":[)"
                 R"({"label":"cat","class":0,"score":0.5,"box":[0.0,0.0,0.0,0.0],"track":3},)"
                 R"({"label":"1","class":1,"score":0.5,"box":[0.0,0.0,0.0,0.0]}]})"
                 "\n"
                 R"({"type":"source","source":"door","state":"reconnecting","cause":"stalled",)"
                 R"("time":"2024-02-29T23:59:59.000250Z"})"
                 "\n"
                 R"({"type":"source","source":"door","state":"done","frames":0,"received":10,)"
                 R"("analysed":1,"skipped":2,"dropped":3,"undecoded":4})"
                 "\n"
                 R"({"type":"model","model":{"name":"new","sha256":"ab"}})"
                 "\n");
}

TEST(Records, AnEventHasTheKeysOfItsKind) {
  const auto ending = [](const result::Event& event) {
    std::string out;
    RecordFormat::append_event(out, {0, "door", {{"a", "b"}}}, event);
    return out.substr(out.find('Z') + 2);
  };
  using result::EventKind;
  const std::string tags = ",\"tags\":{\"a\":\"b\"}}\n";
  EXPECT_EQ(ending({.picture = "p.jpg", .clip = "c.mp4"}),
            R"(,"picture":"p.jpg","clip":"c.mp4")" + tags);
  EXPECT_EQ(ending({.kind = EventKind::exit, .duration = 2.5}),
            R"(,"duration":2.5,"reason":"left")" + tags);
  EXPECT_EQ(ending({.kind = EventKind::dwell, .duration = 1}), R"(,"duration":1.0)" + tags);
  EXPECT_EQ(ending({.kind = EventKind::cross, .direction = result::Direction::out}),
            R"(,"direction":"out")" + tags);
}

}  // namespace
}  // namespace saccade::sink
