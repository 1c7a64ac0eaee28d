#include "model/family.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/error.h"

namespace saccade::model {
namespace {

// The family's name, or the error.
std::string recognize(int width, int height, const std::vector<graph::Port>& outputs,
                      std::optional<int> named_classes = {}) {
  try {
    return std::string(recognize_family({width, height, outputs, named_classes}).name);
  } catch (const UsageError& error) {
    return error.what();
  }
}

TEST(Family, YolosAreToldApartByTheirAnchorCount) {
  EXPECT_EQ(recognize(640, 640, {{"out", {1, 8400, 85}}}, 80), "yolox");
  EXPECT_EQ(recognize(640, 640, {{"out", {1, 8500, 6}}}), "yolox");
  EXPECT_EQ(recognize(640, 384, {{"out", {1, 15120, 85}}}), "yolov5");
  EXPECT_EQ(recognize(1280, 1280, {{"out", {1, 102000, 85}}}), "yolov5");
}

TEST(Family, MetadataSettlesAnUnusualAnchorCount) {
  EXPECT_EQ(recognize(640, 640, {{"out", {1, 6000, 85}}}, 80), "yolov5");
  EXPECT_NE(recognize(640, 640, {{"out", {1, 6000, 85}}}).find("model.family"), std::string::npos);
}

TEST(Family, RawGridsBesideTheResultAreIgnored) {
  const std::vector<graph::Port> outputs{{"raw", {1, 3, 80, 80, 85}}, {"out", {1, 25200, 85}}};
  const Signature signature{640, 640, outputs};
  EXPECT_EQ(find_head(recognize_family(signature), signature).score_output, 1);
}

TEST(Family, DetrIsFoundByItsOutputsNamesInAnyOrder) {
  const std::vector<graph::Port> outputs{{"pred_boxes", {1, 100, 4}}, {"logits", {1, 100, 92}}};
  const Signature signature{800, 608, outputs};
  const Head head = find_head(recognize_family(signature), signature);
  EXPECT_EQ(head.score_output, 1);
  EXPECT_EQ(head.box_output, 0);
  EXPECT_EQ(head.classes, 91);
}

TEST(Family, OtherNetworksAreRefusedWithTheirOutputs) {
  for (const graph::Shape& shape : {graph::Shape{1, 1000}, {1, 84, 8400}, {1, 300, 4}}) {
    const std::string message = recognize(640, 640, {{"out", shape}});
    EXPECT_NE(message.find(graph::to_string(shape) + ") fit none"), std::string::npos) << message;
  }
}

TEST(Family, AChosenFamilyMustStillFitTheOutputs) {
  const std::vector<graph::Port> outputs{{"out", {1, 25200, 85}}};
  EXPECT_EQ(find_head(find_family("YOLOv5"), {640, 640, outputs}).rows, 25200);
  EXPECT_THROW(find_head(find_family("yolox"), {640, 640, outputs}), UsageError);
  EXPECT_THROW(find_head(find_family("detr"), {640, 640, outputs}), UsageError);
  EXPECT_THROW(find_family("ssd"), UsageError);
}

}  // namespace
}  // namespace saccade::model
