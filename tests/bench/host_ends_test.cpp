#include "bench/transfer/host_ends.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "model/model.h"
#include "support/random_picture.h"

namespace saccade::bench {
namespace {

// Each of its 16 cells gives a box whose score is the mean of one channel there.
model::Model channel_detector(int channel, bool blue_first) {
  graph::Tensor weights{{6, 3, 8, 8}, std::vector<float>(6 * 3 * 64)};
  std::fill_n(&weights.reals[(5 * 3 + channel) * 64], 64, 1.0F / 64);
  const graph::Conv conv{
      std::make_shared<const graph::Tensor>(weights),
      std::make_shared<const graph::Tensor>(graph::Tensor{{6}, {0.5F, 0.5F, 0, 0, 1, 0}}),
      {{8, 8}, {8, 8}, {1, 1}, {0, 0}, {0, 0}},
      1};
  model::Model detector;
  graph::Graph& graph = detector.graph;
  graph.input_shapes = {{1, 3, 32, 32}};
  graph.inputs = {graph.add_value("image", graph.input_shapes[0])};
  const auto cells = graph.add_node("cells", conv, graph.inputs, {1, 6, 4, 4});
  graph.outputs = {graph.add_node("rows", graph::Transpose{{0, 2, 3, 1}}, {cells}, {1, 4, 4, 6})};
  detector.input = {
      32, 32, Fit::centred, blue_first, 114, {0.001F, 0.001F, 0.001F}, {0.1F, 0.2F, 0.3F}};
  detector.head = tasks::BoxHead{{tasks::BoxEncoding::grid, 16, 1, 32, 32, 0, 0.45F, 100}, {0}};
  return detector;
}

void expect_within_two_levels(std::vector<result::Object> found,
                              std::vector<result::Object> expected) {
  const auto place = [](const Detection& each) { return std::pair(each.box.top, each.box.left); };
  std::ranges::sort(found, {}, place);
  std::ranges::sort(expected, {}, place);
  ASSERT_EQ(found.size(), 16);
  ASSERT_EQ(expected.size(), 16);
  for (std::size_t index = 0; index < found.size(); ++index) {
    EXPECT_EQ(found[index].box, expected[index].box);
    EXPECT_NEAR(found[index].score, expected[index].score, 0.002);
  }
}

TEST(HostEnds, GivesTheNetworkWhatOurOwnPreprocessingDoes) {
  Picture form = picture_form(64, 48);
  const RandomPicture noise(form, Packing::planar, 1);
  // A tint that no matrix clips, and that each matrix reads as another colour.
  std::vector<std::uint8_t> bytes = noise.bytes();
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    bytes[index] = std::array{110, 90, 160}[3 * index / bytes.size()] + bytes[index] / 16;
  }
  std::vector<InferenceRequest> frames(4, InferenceRequest{noise.view_of_copy(bytes.data())});
  frames[1].picture.matrix = ColorMatrix::bt709;
  frames[2].picture.full_range = true;
  frames[3].picture.orientation.flip_x = true;

  for (const int channel : {0, 1, 2}) {
    const model::Model detector = channel_detector(channel, channel != 1);
    const auto recorder = std::make_shared<Recorder>();
    const auto found = make_host_ends_engine(detector, {}, {.batch = 5, .recorder = recorder})
                           ->lane(0)
                           .predict(frames);
    const auto expected =
        engine::make_engine(detector, {}, {.batch = 5, .lanes = 1})->lane(0).predict(frames);
    for (std::size_t index = 0; index < frames.size(); ++index) {
      SCOPED_TRACE(testing::Message() << "channel " << channel << ", frame " << index);
      expect_within_two_levels(found.at(index).objects, expected.at(index).objects);
    }
    for (const Stage stage :
         {Stage::preprocess, Stage::network, Stage::postprocess, Stage::batch}) {
      EXPECT_EQ(total_of(recorder->totals(), stage).frames, 4);
    }
  }
}

}  // namespace
}  // namespace saccade::bench
