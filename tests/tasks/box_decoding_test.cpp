#include "compute/tiles.h"
#include "tasks/detect/decoding.h"
#include "tasks/detect/tile_merging.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "tasks/head.h"

namespace saccade::tasks {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

using Row = std::array<float, 7>;
using Detections = std::vector<Detection>;

Detections find_boxes(const OutputFormat& format, std::span<const int> class_ids,
                      const RawOutput& output, const Placement& placement,
                      std::span<const float> class_thresholds = {}) {
  const result::Prediction found =
      find_objects(format, class_ids, output, placement, class_thresholds);
  return {found.objects.begin(), found.objects.end()};
}

class BoxDecoding : public testing::Test {
 protected:
  Detections find(const std::vector<Row>& rows) {
    std::vector<float> values;
    for (const Row& row : rows) {
      values.insert(values.end(), row.begin(), row.end());
    }
    format.rows = static_cast<int>(rows.size());
    return find_boxes(format, class_ids, {values.data(), values.data()}, placement,
                      class_thresholds);
  }

  Detections find(BoxEncoding encoding, int rows, const std::vector<float>& scores,
                  const std::vector<float>& boxes = {}) {
    format.encoding = encoding;
    format.rows = rows;
    const RawOutput output{scores.data(), boxes.empty() ? scores.data() : boxes.data()};
    return find_boxes(format, class_ids, output, placement, class_thresholds);
  }

  OutputFormat format{.encoding = BoxEncoding::pixels,
                      .classes = 2,
                      .input_width = 64,
                      .input_height = 32,
                      .confidence = 0.25F,
                      .iou = 0.5F,
                      .max_detections = 10};
  std::vector<int> class_ids{0, 1};
  std::vector<float> class_thresholds;
  Placement placement{0, 0, 64, 32, 64, 32};
};

TEST_F(BoxDecoding, ScoresTheLikeliestClassTimesObjectness) {
  EXPECT_EQ(find({{10, 10, 4, 2, 0.5F, 0.4F, 0.5F},
                  {20, 20, 4, 2, 0.5F, 0.4F, 0.4F},
                  {30, 20, 4, 2, 1, 0.75F, 0.5F}}),
            (Detections{{{28, 19, 32, 21}, 0.75F, 0}, {{8, 9, 12, 11}, 0.25F, 1}}));
}

TEST_F(BoxDecoding, SuppressesOnlyWithinAClassAndOnlyByKeptBoxes) {
  const Detections found = find({{10, 10, 10, 10, 0.9F, 1, 0},
                                 {13, 10, 10, 10, 0.8F, 1, 0},
                                 {16, 10, 10, 10, 0.7F, 1, 0},
                                 {10, 10, 10, 10, 0.6F, 0, 1}});
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(found[1].score, 0.7F);
  EXPECT_EQ(found[2].class_id, 1);
}

TEST_F(BoxDecoding, KeepsTheBestUpToTheLimitAndBreaksTiesByRow) {
  format.max_detections = 2;
  EXPECT_EQ(find({{5, 5, 2, 2, 0.5F, 1, 0}, {15, 5, 2, 2, 0.5F, 1, 0}, {25, 5, 2, 2, 1, 1, 0}}),
            (Detections{{{24, 4, 26, 6}, 1, 0}, {{4, 4, 6, 6}, 0.5F, 0}}));
}

TEST_F(BoxDecoding, DropsAFilteredClassRatherThanRelabellingItsBox) {
  class_ids = {-1, 7};
  EXPECT_EQ(find({{5, 5, 2, 2, 1, 0.9F, 0.8F}, {15, 5, 2, 2, 1, 0, 1}}),
            (Detections{{{14, 4, 16, 6}, 1, 7}}));
}

TEST_F(BoxDecoding, ClipsABoxThatTouchesThePaddingAndDropsOneInsideIt) {
  placement = place(Fit::centred, 128, 32, 64, 32);
  EXPECT_EQ(find({{60, 8, 16, 8, 1, 1, 0}, {10, 3, 4, 4, 1, 1, 0}}),
            (Detections{{{104, 0, 128, 8}, 1, 0}}));
}

TEST_F(BoxDecoding, DropsRowsThatAreNotFinite) {
  format.confidence = 0;
  for (const float poison : {not_a_number, infinity, -infinity}) {
    for (int column = 0; column < 6; ++column) {
      Row row{10, 10, 4, 4, 1, 1, not_a_number};
      row[column] = poison;
      EXPECT_TRUE(find({row}).empty()) << poison << " in column " << column;
    }
  }
}

TEST_F(BoxDecoding, PlacesEachCellByItsGridAndStride) {
  format.encoding = BoxEncoding::grid;
  std::vector<Row> rows(8 * 4 + 4 * 2 + 2 * 1);
  rows[8 * 2 + 3] = {0.5F, 0.25F, 0, 0, 1, 1, 0};
  rows[32] = {0.5F, 0.5F, 0, 0, 0.75F, 1, 0};
  rows[32 + 8 + 1] = {0.5F, 0.5F, 0, 0, 0.5F, 1, 0};
  EXPECT_EQ(find(rows),
            (Detections{
                {{24, 14, 32, 22}, 1, 0}, {{0, 0, 16, 16}, 0.75F, 0}, {{32, 0, 64, 32}, 0.5F, 0}}));
}

TEST_F(BoxDecoding, QueriesShareTheirSoftmaxWithNothingAndAreNotSuppressed) {
  format.encoding = BoxEncoding::queries;
  format.rows = 4;
  const std::vector<float> logits{0, 200, 200, 300, 0, 0, 0, 0, 200, 5, not_a_number, 0};
  const std::vector<float> boxes(16, 0.5F);
  EXPECT_EQ(find_boxes(format, class_ids, {logits.data(), boxes.data()}, placement),
            (Detections{{{16, 8, 48, 24}, 1, 0}, {{16, 8, 48, 24}, 0.5F, 1}}));
}

TEST_F(BoxDecoding, ClassThresholdsReplaceTheConfidenceBeforeTheLimit) {
  format.max_detections = 1;
  class_ids = {1, 0};
  const std::vector<Row> rows{{5, 5, 2, 2, 0.75F, 1, 0}, {15, 5, 2, 2, 0.125F, 0, 1}};
  for (const float unmet : {0.8F, infinity}) {
    class_thresholds = {0.125F, unmet};
    EXPECT_EQ(find(rows), (Detections{{{14, 4, 16, 6}, 0.125F, 0}}));
  }
  class_thresholds = {0.5F};
  EXPECT_THROW(find(rows), Error);
}

TEST_F(BoxDecoding, AnchorsHaveNoObjectnessAndMayLieAlongEitherAxis) {
  const Detections expected{{{5, 5, 15, 15}, 0.75F, 1}, {{6, 5, 16, 15}, 0.5F, 0}};
  EXPECT_EQ(find(BoxEncoding::anchors, 3,
                 {10, 10, 10, 10, 0, 0.75F, 11, 10, 10, 10, 0.5F, 0, 12, 10, 10, 10, 0, 0.5F}),
            expected);
  format.transposed = true;
  EXPECT_EQ(find(BoxEncoding::anchors, 3,
                 {10, 11, 12, 10, 10, 10, 10, 10, 10, 10, 10, 10, 0, 0.5F, 0, 0.75F, 0, 0.5F}),
            expected);
}

TEST_F(BoxDecoding, FractionsAreNotSuppressed) {
  const Detection whole{{0, 0, 64, 32}, 0.5F, 1};
  EXPECT_EQ(find(BoxEncoding::fractions, 2, {0.5F, 0.5F, 1, 1, 0, 0.5F, 0.5F, 0.5F, 1, 1, 0, 0.5F}),
            (Detections{whole, whole}));
}

TEST_F(BoxDecoding, ASigmoidQueryCanGiveSeveralClasses) {
  EXPECT_EQ(find(BoxEncoding::sigmoid_queries, 2, {-9, not_a_number, 0, 99},
                 {0.5F, 0.5F, 1, 1, 0.5F, 0.5F, 0.5F, 0.5F}),
            (Detections{{{16, 8, 48, 24}, 1, 1}, {{16, 8, 48, 24}, 0.5F, 0}}));
}

TEST_F(BoxDecoding, ChosenRowsAreNotSuppressedAndNeedAKnownClass) {
  std::vector<float> rows;
  for (const float number : {1.0F, 1.0F, 2.0F, -1.0F, not_a_number, 1e30F}) {
    rows.insert(rows.end(), {0.5F, 0.5F, 1, 1, 0.75F, number});
  }
  EXPECT_EQ(find(BoxEncoding::chosen_corners, 6, rows),
            Detections(2, {{0.5F, 0.5F, 1, 1}, 0.75F, 1}));
  EXPECT_EQ(find(BoxEncoding::chosen_fractions, 6, rows),
            Detections(2, {{0, 0, 64, 32}, 0.75F, 1}));
}

TEST(ClassDecoding, GivesEachSampleItsLikeliestClassUnlessItsValuesAreNotNumbers) {
  const auto classify = [](const ClassHead& head, const std::vector<float>& values, int sample) {
    return decode(head, std::array{values.data()}, sample, {}, nullptr).classification;
  };
  using result::Classification;
  EXPECT_EQ(classify({.classes = 2}, {300, 300}, 0), (Classification{0.5F, 0}));
  EXPECT_EQ(classify({.classes = 2, .has_probabilities = true}, {1, 0, 0.25F, 0.75F}, 1),
            (Classification{0.75F, 1}));
  EXPECT_EQ(classify({.classes = 1}, {0}, 0), (Classification{0.5F, 0}));
  EXPECT_FALSE(classify({.classes = 2}, {1, not_a_number}, 0));
  EXPECT_FALSE(classify({.classes = 1, .has_probabilities = true}, {infinity}, 0));
}

TEST(TextDecoding, MergesRunsOnlyByCtcAndReadsNothingFromAnUnreadableStep) {
  const auto read = [](bool is_ctc, const std::vector<float>& values) {
    const TextHead head{{0, 2, true}, static_cast<int>(values.size() / 2), 0, is_ctc};
    return decode(head, std::array{values.data()}, 0, {}, nullptr).symbols;
  };
  using Symbols = std::vector<result::Classification>;
  const std::vector<float> rows{0, 1, 0.25F, 0.75F, 1, 0, 0, 0.5F};
  EXPECT_EQ(read(true, rows), (Symbols{{1, 1}, {0.5F, 1}}));
  EXPECT_EQ(read(false, rows), (Symbols{{1, 1}, {0.75F, 1}, {0.5F, 1}}));
  EXPECT_EQ(read(false, {0, 1, not_a_number, not_a_number}), Symbols());
}

TEST(EmbeddingDecoding, ScalesToUnitLengthUnlessThereIsNoDirection) {
  const auto embed = [](const std::vector<float>& values) {
    return decode(EmbeddingHead{0, 2}, std::array{values.data()}, 0, {}, nullptr).values;
  };
  EXPECT_EQ(embed({3, -4}), (std::vector{0.6F, -0.8F}));
  for (const float odd : {0.0F, infinity, not_a_number}) {
    EXPECT_TRUE(embed({0, odd}).empty());
  }
}

// Two tiles of 1000 by 1000 pixels, which share the columns from 800 to 1000.
std::vector<Box> merged(const std::vector<std::vector<Detection>>& found) {
  const Picture picture{
      .width = 1800, .height = 1000, .display_width = 1800, .display_height = 1000};
  const std::vector<FrameSlot> slots =
      make_slots(picture, {.width = 100, .height = 100}, {.tiles = {2, 1}});
  std::vector<result::Prediction> parts(slots.size());
  for (std::size_t slot = 0; slot < found.size(); ++slot) {
    for (const Detection& each : found[slot]) {
      parts[slot].objects.push_back({each});
    }
  }
  std::vector<Box> boxes;
  for (const result::Object& object : merge_tiles({.max_detections = 9}, slots, parts).objects) {
    boxes.push_back(object.box);
  }
  return boxes;
}

TEST(TileMerging, PartsAreJoinedAndALoneOneIsLeftOut) {
  const Detection left{{500, 100, 1000, 300}, 0.9F};
  const Detection right{{800, 100, 1300, 300}, 0.8F};
  EXPECT_EQ(merged({{}, {left}, {right}}), (std::vector<Box>{{500, 100, 1300, 300}}));
  EXPECT_EQ(merged({{}, {left}}), std::vector<Box>{});
}

TEST(TileMerging, APartThatEndsShortOfItsSeamIsNotTakenForTheWhole) {
  const Detection whole{{500, 100, 1300, 300}, 0.4F};
  const Detection left{{500, 100, 960, 300}, 0.9F};
  EXPECT_EQ(merged({{whole}, {left}}), std::vector{whole.box});
  EXPECT_EQ(merged({{}, {left}, {{{800, 100, 1300, 300}, 0.8F}}}), std::vector{whole.box});
}

}  // namespace
}  // namespace saccade::tasks
