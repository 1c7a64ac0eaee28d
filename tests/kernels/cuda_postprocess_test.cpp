#include <limits>
#include <random>

#include "kernels/guarded_buffer.h"
#include "kernels/heads/head.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using tasks::BoxEncoding;

constexpr int batch = 4;
constexpr int empty_slot = 2;

class Postprocess : public GpuTest {
 protected:
  float uniform(float least, float most) {
    return std::uniform_real_distribution(least, most)(random);
  }

  // Scores come in sixteenths, so that many are equal.
  void fill_yolo_rows(float largest_size) {
    const bool grid = format.encoding == BoxEncoding::grid;
    const auto sixteenths = [&] { return static_cast<float>(random() % 17) / 16; };
    for (int row = 0; row < batch * format.rows; ++row) {
      for (int axis = 0; axis < 2; ++axis) {
        scores.push_back(grid ? uniform(-1, 2) : uniform(-20, 340));
      }
      for (int axis = 0; axis < 2; ++axis) {
        scores.push_back(uniform(largest_size / 2, largest_size));
      }
      for (int column = 0; column <= format.classes; ++column) {
        scores.push_back(sixteenths());
      }
    }
  }

  void poison_scores() {
    using Limits = std::numeric_limits<float>;
    const std::array poisons{Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), -0.0F};
    for (std::size_t count = 0; count < scores.size() / 300; ++count) {
      scores[random() % scores.size()] = poisons[count % poisons.size()];
    }
  }

  // Launches a captured graph twice, and returns how many the first frame has.
  std::size_t expect_matches_cpu() {
    return expect_matches_cpu(tasks::BoxHead{format, class_ids, {}, 0, 1, 2}).objects.size();
  }

  template <typename Kind>
  result::Prediction expect_matches_cpu(const Kind& description) {
    const gpu::Stream stream;
    std::vector<FrameSlot> slots(batch);
    slots[0].placement = place(Fit::stretch, 1920, 1080, format.input_width, format.input_height);
    slots[1].placement = place(Fit::centred, 3775, 1571, format.input_width, format.input_height);
    slots[3].placement = place(Fit::top_left, 333, 777, format.input_width, format.input_height);
    const std::vector<float>& box_values = boxes.empty() ? scores : boxes;
    const GuardedBuffer table(slots, stream);
    const GuardedBuffer device_scores(scores, stream);
    const GuardedBuffer device_boxes(box_values, stream);
    const GuardedBuffer device_extras(extras, stream);
    const std::unique_ptr<Head> head = make_head(description, batch);
    const GuardedBuffer results(head->result_bytes(batch), stream);
    const std::array<const float*, 3> outputs{
        device_scores.data<float>(), device_boxes.data<float>(), device_extras.data<float>()};
    const gpu::GraphExec graph(stream.view(), [&] {
      head->launch(outputs, table.data<FrameSlot>(), batch, results.data(), stream.view(), nullptr);
    });
    head->begin_batch(earlier_frames, stream.view());
    stream.synchronize();
    head->begin_batch(frames, stream.view());
    graph.launch(stream.view());
    const std::vector<std::byte> block = results.download(stream);
    graph.launch(stream.view());
    EXPECT_TRUE(results.download(stream) == block) << "two launches differ";

    EXPECT_EQ(head->read(block.data(), empty_slot), result::Prediction{});
    const std::array<const float*, 3> on_host{scores.data(), box_values.data(), extras.data()};
    for (const int frame : {0, 1, 3}) {
      SCOPED_TRACE("frame " + std::to_string(frame));
      expect_same(head->read(block.data(), frame),
                  tasks::decode(description, on_host, frame, slots[frame].placement,
                                frames[frame].class_thresholds.get()));
    }
    return head->read(block.data(), 0);
  }

  // Only exponentials may differ, in their last bits.
  static void expect_same(const result::Prediction& on_gpu, const result::Prediction& on_cpu) {
    const result::Classification none{0, -1};
    EXPECT_EQ(on_gpu.classification.value_or(none).class_id,
              on_cpu.classification.value_or(none).class_id);
    EXPECT_NEAR(on_gpu.classification.value_or(none).score,
                on_cpu.classification.value_or(none).score, 1e-6);
    ASSERT_EQ(on_gpu.values.size(), on_cpu.values.size());
    for (std::size_t index = 0; index < on_cpu.values.size(); ++index) {
      ASSERT_NEAR(on_gpu.values[index], on_cpu.values[index], 1e-6);
    }
    ASSERT_EQ(on_gpu.symbols.size(), on_cpu.symbols.size());
    for (std::size_t index = 0; index < on_cpu.symbols.size(); ++index) {
      ASSERT_EQ(on_gpu.symbols[index].class_id, on_cpu.symbols[index].class_id);
      ASSERT_NEAR(on_gpu.symbols[index].score, on_cpu.symbols[index].score, 1e-6);
    }
    const std::vector<result::Object>& found = on_gpu.objects;
    const std::vector<result::Object>& expected = on_cpu.objects;
    EXPECT_EQ(found.size(), expected.size());
    for (std::size_t index = 0; index < std::min(found.size(), expected.size()); ++index) {
      SCOPED_TRACE("detection " + std::to_string(index));
      ASSERT_NEAR(found[index].score, expected[index].score, 1e-6);
      ASSERT_EQ(found[index].class_id, expected[index].class_id);
      for (const auto edge : {&Box::left, &Box::top, &Box::right, &Box::bottom}) {
        ASSERT_NEAR(found[index].box.*edge, expected[index].box.*edge, 0.01);
      }
      ASSERT_EQ(found[index].extra, expected[index].extra);
      for (std::size_t value = 0; value < found[index].extra.count; ++value) {
        ASSERT_NEAR(on_gpu.extras[found[index].extra][value],
                    on_cpu.extras[expected[index].extra][value], 0.01);
      }
    }
  }

  std::mt19937 random{11};
  tasks::OutputFormat format{BoxEncoding::pixels, 9001, 3, 320, 256, 0.97F, 0.45F, 1000};
  std::vector<int> class_ids{0, 1, 2};
  std::vector<InferenceRequest> earlier_frames;
  std::vector<InferenceRequest> frames = std::vector<InferenceRequest>(batch);
  std::vector<float> scores;
  std::vector<float> boxes;
  std::vector<float> extras{0};
};

TEST_F(Postprocess, MatchesTheCpuWithFewCandidates) {
  fill_yolo_rows(80);
  EXPECT_GT(expect_matches_cpu(), 20);
}

TEST_F(Postprocess, MatchesTheCpuWhenEveryRowIsACandidateAndFewSurvive) {
  format.confidence = 0;
  fill_yolo_rows(200);
  poison_scores();
  const std::size_t count = expect_matches_cpu();
  EXPECT_GT(count, 20);
  EXPECT_LT(count, 1000);
}

TEST_F(Postprocess, KeepsTheBestWhenMoreSurviveThanFit) {
  format.confidence = 0.01F;
  fill_yolo_rows(20);
  for (const int limit : {1, 37, 1000}) {
    format.max_detections = limit;
    EXPECT_EQ(expect_matches_cpu(), limit);
  }
}

TEST_F(Postprocess, DecodesTheKeypointsOfTheRowsThatAreKept) {
  constexpr int points = 17;
  format.confidence = 0.01F;
  fill_yolo_rows(20);
  for (const int columns : {2, 3}) {
    format.extra = {result::ExtraKind::keypoints, points * columns, points * 3};
    extras.resize(std::size_t{batch} * format.rows * format.extra.columns);
    for (float& value : extras) {
      value = uniform(-20, 340);
    }
    EXPECT_EQ(expect_matches_cpu(), format.max_detections);
  }
}

TEST_F(Postprocess, FindsNothingBelowTheConfidence) {
  format.confidence = 1.5F;
  fill_yolo_rows(80);
  EXPECT_EQ(expect_matches_cpu(), 0);
}

TEST_F(Postprocess, DecodesGridsAndFiltersClasses) {
  format.encoding = BoxEncoding::grid;
  format.rows = 40 * 32 + 20 * 16 + 10 * 8 + 5 * 4;
  format.confidence = 0.1F;
  class_ids = {5, -1, 0};
  fill_yolo_rows(2);
  poison_scores();
  EXPECT_GT(expect_matches_cpu(), 20);
}

TEST_F(Postprocess, TakesTheSoftmaxOfQueries) {
  format.encoding = BoxEncoding::queries;
  format.rows = 101;
  format.confidence = 0.3F;
  class_ids = {-1, 0, 1};
  scores.resize(batch * format.rows * score_pitch(format));
  boxes.resize(batch * format.rows * box_pitch(format));
  std::ranges::generate(scores, [&] { return uniform(-2, 2); });
  std::ranges::generate(boxes, [&] { return uniform(0.1F, 0.9F); });
  poison_scores();
  EXPECT_GT(expect_matches_cpu(), 20);
}

TEST_F(Postprocess, EachFrameHasItsOwnThresholds) {
  const auto strict =
      std::make_shared<const ClassThresholds>(ClassThresholds{INFINITY, 0.9F, INFINITY});
  const auto lenient =
      std::make_shared<const ClassThresholds>(ClassThresholds{0.5F, INFINITY, 0.1F});
  earlier_frames.assign(batch, {.class_thresholds = strict});
  frames[0].class_thresholds = lenient;
  frames[3].class_thresholds = strict;
  fill_yolo_rows(80);
  EXPECT_GT(expect_matches_cpu(), 20);
}

TEST_F(Postprocess, DecodesRowsWithoutObjectnessAlongEitherAxis) {
  format.rows = 301;
  format.confidence = 0.6F;
  for (const BoxEncoding encoding :
       {BoxEncoding::anchors, BoxEncoding::fractions, BoxEncoding::sigmoid_queries,
        BoxEncoding::chosen_corners, BoxEncoding::chosen_fractions}) {
    for (const bool transposed : {false, true}) {
      SCOPED_TRACE("encoding " + std::to_string(static_cast<int>(encoding)));
      format.encoding = encoding;
      format.transposed = transposed;
      scores.resize(batch * format.rows * score_pitch(format));
      boxes.resize(has_queries(encoding) ? batch * format.rows * box_pitch(format) : 0);
      // In sixteenths, so that no two sigmoids are close enough to change places.
      const auto value = [&] { return static_cast<float>(random() % 17) / 16; };
      std::ranges::generate(scores, value);
      std::ranges::generate(boxes, value);
      poison_scores();
      EXPECT_GT(expect_matches_cpu(), 10);
    }
  }
}

TEST_F(Postprocess, GivesAClassifiersBestClass) {
  scores.resize(batch * 3);
  std::ranges::generate(scores, [&] { return uniform(0, 1); });
  for (const bool has_probabilities : {false, true}) {
    EXPECT_TRUE(expect_matches_cpu(tasks::ClassHead{0, 3, has_probabilities}).classification);
  }
}

TEST_F(Postprocess, SharesOutLongRowsOfEveryTaskWithTheFirstOfEqualsWinning) {
  constexpr int steps = 3;
  constexpr int symbols = 37;
  scores.resize(batch * steps * symbols);
  std::ranges::generate(scores, [&] { return static_cast<float>(random() % 9) / 8; });
  for (const bool has_probabilities : {false, true}) {
    const tasks::ClassHead row{0, steps * symbols, has_probabilities};
    EXPECT_TRUE(expect_matches_cpu(row).classification);
    EXPECT_EQ(expect_matches_cpu(tasks::MultilabelHead{row}).values.size(), row.classes);
    const tasks::TextHead text{{0, symbols, has_probabilities}, steps};
    EXPECT_EQ(expect_matches_cpu(text).symbols.size(), steps);
  }
  EXPECT_EQ(expect_matches_cpu(tasks::EmbeddingHead{0, steps * symbols}).values.size(), 111);
}

}  // namespace
}  // namespace saccade::kernels
