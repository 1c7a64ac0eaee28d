#include "sink/trace.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>

namespace saccade::sink {
namespace {

Span span(Stage stage, unsigned begin, unsigned end) {
  using std::chrono::microseconds;
  return {stage, TimePoint(microseconds(begin)), TimePoint(microseconds(end)), 1};
}

std::string text_of(const Timeline& timeline) {
  std::string text;
  write_trace(timeline, [&](std::string_view piece) {
    EXPECT_TRUE(piece.ends_with('\n'));
    text += piece;
  });
  return text;
}

TEST(Trace, LeavesNoTwoSpansOfARowHalfOverlapping) {
  constexpr std::array stages{Stage::batch, Stage::compute, Stage::network, Stage::download};
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::vector<Span> spans;
    for (int count = 0; count < 30; ++count) {
      const unsigned begin = random() % 200;
      spans.push_back(span(stages[random() % stages.size()], begin, begin + random() % 25));
    }
    const std::vector<Span> nested = nest(spans);
    ASSERT_EQ(nested.size(), spans.size());
    for (auto first = nested.begin(); first != nested.end(); ++first) {
      ASSERT_LE(first->begin, first->end) << seed;
      for (auto later = first + 1; later != nested.end(); ++later) {
        ASSERT_TRUE(later->begin >= first->end ||
                    (later->begin >= first->begin && later->end <= first->end))
            << seed;
      }
    }
  }
}

TEST(Trace, TrimsOnlyWhatSticksOut) {
  const std::vector<Span> nested =
      nest({span(Stage::preprocess, 9, 20), span(Stage::network, 20, 90),
            span(Stage::download, 95, 101), span(Stage::compute, 10, 100)});
  const std::vector<Span> expected{span(Stage::compute, 10, 100), span(Stage::preprocess, 10, 20),
                                   span(Stage::network, 20, 90), span(Stage::download, 95, 100)};
  for (std::size_t index = 0; index < expected.size(); ++index) {
    EXPECT_EQ(nested[index].stage, expected[index].stage);
    EXPECT_EQ(nested[index].begin, expected[index].begin);
    EXPECT_EQ(nested[index].end, expected[index].end);
  }
}

TEST(Trace, NamesItsRowsAndCountsFromTheFirstSpan) {
  Span upload = span(Stage::upload, 1000, 1250);
  upload.bytes = 64;
  EXPECT_EQ(text_of({{{{RowKind::stream, "a\"b"}, {upload}}}, 7}), R"({"traceEvents":[
{"ph":"M","name":"process_name","pid":3,"tid":5,"args":{"name":"streams"}},
{"ph":"M","name":"thread_name","pid":3,"tid":5,"args":{"name":"a\"b"}},
{"ph":"X","name":"upload","pid":3,"tid":5,"ts":0,"dur":250,"args":{"frames":1,"bytes":64}}
],"otherData":{"dropped_spans":7}}
)");
}

TEST(Trace, WritesALongTimelineWhole) {
  Timeline timeline{{{}}};
  for (unsigned index = 0; index < 30'000; ++index) {
    timeline.tracks[0].spans.push_back(span(Stage::decode, index, index + 1));
  }
  const std::string text = text_of(timeline);
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 30'004);
}

}  // namespace
}  // namespace saccade::sink
