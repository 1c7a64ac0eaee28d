#include "model/families/family.h"

#include <gmock/gmock.h>

#include <vector>

#include "base/error.h"

namespace saccade::model {
namespace {

using testing::HasSubstr;
using Outputs = std::vector<graph::Port>;

constexpr std::nullopt_t unnamed = std::nullopt;
const graph::GraphFeatures yolov8{
    .stem = graph::Stem::narrow, .tail_scales = true, .joins_boxes_and_classes = true};
const graph::GraphFeatures yolox{.stem = graph::Stem::narrow};
const graph::GraphFeatures end_to_end{
    .stem = graph::Stem::narrow, .tail_ranks = true, .tail_scales = true};

graph::GraphFeatures deformable(graph::Stem stem, bool ranks = false) {
  return {.stem = stem,
          .samples_features = true,
          .proposes_queries = true,
          .tail_ranks = ranks,
          .boxes_are_sigmoids = true};
}

// The family's name, or the error.
std::string recognize(const Outputs& outputs, std::optional<int> named_classes = {},
                      const graph::GraphFeatures& features = {}, int width = 640,
                      int height = 640) {
  try {
    return std::string(recognize_family({width, height, outputs, named_classes, features}).name);
  } catch (const UsageError& error) {
    return error.what();
  }
}

Head head_of(const Outputs& outputs, std::optional<int> named_classes,
             const graph::GraphFeatures& features) {
  const Signature signature{640, 640, outputs, named_classes, features};
  return find_head(recognize_family(signature), signature);
}

Outputs table(std::int64_t rows, std::int64_t columns) {
  return {{"out", {1, rows, columns}}};
}

Outputs queries(std::int64_t rows, std::int64_t logits) {
  return {{"pred_boxes", {1, rows, 4}}, {"logits", {1, rows, logits}}};
}

TEST(Family, YolosAreToldApartByTheirAnchorCount) {
  EXPECT_EQ(recognize(table(8400, 85), 80), "yolox");
  EXPECT_EQ(recognize(table(8500, 6)), "yolox");
  EXPECT_EQ(recognize(table(15120, 85), unnamed, {}, 640, 384), "yolov5");
  EXPECT_EQ(recognize(table(102000, 85), unnamed, {}, 1280, 1280), "yolov5");
  EXPECT_EQ(recognize(table(84, 8400)), "yolov8");
  EXPECT_EQ(recognize(table(84, 34000)), "yolov8");
}

TEST(Family, MetadataSettlesAnUnusualAnchorCount) {
  EXPECT_EQ(recognize(table(6000, 85), 80), "yolov5");
  EXPECT_EQ(recognize(table(84, 6000), 80), "yolov8");
  EXPECT_THAT(recognize(table(6000, 85)), HasSubstr("model.family"));
  EXPECT_THAT(recognize(table(84, 6000)), HasSubstr("model.family"));
}

TEST(Family, AnyNumberOfClassesIsFoundAlongEitherAxis) {
  for (const int classes : {1, 2, 3, 79, 80, 81, 296, 9000}) {
    for (const bool transposed : {false, true}) {
      for (const std::optional<int> named : {std::optional(classes), std::optional<int>()}) {
        const Head head = head_of(transposed ? table(4 + classes, 8400) : table(8400, 4 + classes),
                                  named, yolov8);
        EXPECT_EQ(std::tuple(head.encoding, head.classes, head.transposed),
                  std::tuple(BoxEncoding::anchors, classes, transposed));
      }
    }
    EXPECT_EQ(head_of(table(8400, 5 + classes), unnamed, yolox).encoding, BoxEncoding::grid);
    EXPECT_EQ(head_of(table(25200, 5 + classes), unnamed, {}).classes, classes);
    EXPECT_EQ(head_of(table(5 + classes, 25200), unnamed, {}).classes, classes);
  }
}

TEST(Family, AnObjectnessThatMayOrMayNotBeThereIsAskedAbout) {
  EXPECT_THAT(recognize(table(85, 8400)), HasSubstr("or to yolov5 if an objectness"));
  EXPECT_THAT(recognize(table(8400, 84)), HasSubstr("or to yolov5 if an objectness"));
  EXPECT_THAT(recognize(table(144, 8400), unnamed, yolox), HasSubstr("model.family"));
}

TEST(Family, SixValuesAreToldApartByTheOperatorsOrTheLabels) {
  const Outputs six = table(300, 6);
  EXPECT_EQ(head_of(six, 2, end_to_end).encoding, BoxEncoding::chosen_corners);
  EXPECT_EQ(head_of(six, 80, {}).encoding, BoxEncoding::chosen_corners);
  EXPECT_EQ(head_of(six, 2, deformable(graph::Stem::narrow, true)).encoding,
            BoxEncoding::chosen_fractions);
  EXPECT_EQ(head_of(six, 2, deformable(graph::Stem::narrow)).encoding, BoxEncoding::fractions);
  EXPECT_THAT(recognize(six), HasSubstr("Set model.family to yolov10 if"));
  EXPECT_THAT(recognize(table(8400, 6), 80, {.tail_picks_classes = true}),
              HasSubstr("another program's parser"));
}

TEST(Family, RawGridsBesideTheResultAreIgnored) {
  EXPECT_EQ(head_of({{"raw", {1, 3, 80, 80, 85}}, {"out", {1, 25200, 85}}}, 80, {}).score_output,
            1);
}

TEST(Family, DetrIsFoundByItsOutputsNamesInAnyOrder) {
  const Head head = head_of(queries(100, 92), unnamed, {});
  EXPECT_EQ(head.score_output, 1);
  EXPECT_EQ(head.box_output, 0);
  EXPECT_EQ(head.classes, 91);
}

TEST(Family, TransformersAreToldApartByTheirBackbonesAndDecoders) {
  EXPECT_EQ(recognize(queries(100, 4), unnamed, {.stem = graph::Stem::wide}), "detr");
  EXPECT_EQ(recognize(queries(100, 92), unnamed, deformable(graph::Stem::narrow)), "rt-detr");
  EXPECT_EQ(recognize(queries(300, 80), unnamed, deformable(graph::Stem::patches)), "rf-detr");
  EXPECT_EQ(recognize({{"dets", {1, 300, 4}}, {"labels", {1, 300, 4}}}), "rf-detr");
  for (const graph::GraphFeatures& features :
       {graph::GraphFeatures{.stem = graph::Stem::wide}, deformable(graph::Stem::wide)}) {
    EXPECT_THAT(recognize(queries(300, 91), unnamed, features), HasSubstr("model.family"));
  }
}

TEST(Family, OtherNetworksAreRefusedWithTheirOutputs) {
  for (const graph::Shape& shape : {graph::Shape{1, 1000}, {1, 300, 4}}) {
    EXPECT_THAT(recognize({{"out", shape}}), HasSubstr(graph::to_string(shape) + ") fit none"));
  }
  EXPECT_THAT(recognize({{"boxes", {1, 8400, 4}}, {"scores", {1, 8400, 80}}}),
              HasSubstr("fit none"));
}

TEST(Family, AChosenFamilyMustStillFitTheOutputs) {
  const Outputs outputs = table(25200, 85);
  EXPECT_EQ(find_head(find_family("YOLOv5"), {640, 640, outputs}).rows, 25200);
  EXPECT_THROW(find_head(find_family("yolox"), {640, 640, outputs}), UsageError);
  EXPECT_THROW(find_head(find_family("detr"), {640, 640, outputs}), UsageError);
  const Outputs six = table(300, 6);
  EXPECT_THROW(find_head(find_family("yolov8"), {640, 640, six, 2, end_to_end}), UsageError);
  EXPECT_THROW(find_family("ssd"), UsageError);
}

TEST(Family, AnswersToItsMembersNames) {
  EXPECT_EQ(find_family("YOLO11").name, "yolov8");
  EXPECT_EQ(find_family("dfine").name, "rt-detr");
  EXPECT_EQ(find_family(" RF_DETR").name, "rf-detr");
  const Outputs outputs = table(6, 8400);
  EXPECT_EQ(find_head(find_family("yolo26"), {640, 640, outputs}).encoding, BoxEncoding::anchors);
}

}  // namespace
}  // namespace saccade::model
