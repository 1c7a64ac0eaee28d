#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <limits>
#include <mutex>
#include <random>

#include "compute/cells.h"
#include "engine/engine.h"
#include "support/one_layer_detector.h"
#include "support/random_picture.h"

// Holds either back end's predict_changed to one simple account of it.
namespace saccade::engine::still_check {

inline model::Model make_detector() {
  std::mt19937 random(5);
  const auto tensor = [&](const graph::Shape& shape) {
    graph::Tensor made{shape, std::vector<float>(graph::element_count(shape))};
    std::ranges::generate(made.reals,
                          [&] { return std::uniform_real_distribution(-0.2F, 0.2F)(random); });
    return std::make_shared<const graph::Tensor>(std::move(made));
  };
  model::Model detector = one_layer_detector(
      {tensor({7, 3, 8, 8}), tensor({7}), {{8, 8}, {8, 8}, {1, 1}, {0, 0}, {0, 0}}, 1});
  detector.graph.precision = Precision::fp32;
  return detector;
}

struct Shot {
  InferenceRequest frame;
  Comparison comparison;
  bool changed = true;
};

// Sources whose brightness wanders, so that small steps add up to a change. One is not compared,
// and one wants no boxes.
class Script {
 public:
  static constexpr int sources = 5;

  Script() {
    constexpr float never = std::numeric_limits<float>::infinity();
    for (int index = 1; index < sources; ++index) {
      states_[index].comparison.reference = std::make_shared<Reference>();
    }
    states_[2].class_thresholds = std::make_shared<const ClassThresholds>(2, never);
  }

  std::vector<Shot> batch(int most) {
    const int unrest = std::array{0, 3, 9, 40}[random_() % 4];
    std::vector<Shot> shots(1 + random_() % most);
    std::ranges::generate(shots, [&] { return next(unrest); });
    return shots;
  }

 private:
  struct State {
    Comparison comparison;
    std::shared_ptr<const ClassThresholds> class_thresholds;
    int level = 100;
    int analysed_level = -100;
  };

  Shot next(int unrest) {
    const int source = static_cast<int>(unrest == 0 ? 1 + random_() % 2 : random_() % sources);
    State& state = states_[source];
    const int step = std::uniform_int_distribution(-unrest, unrest)(random_);
    state.level = std::clamp(state.level + step, 0, 200);
    const bool due = unrest > 0 && random_() % 20 == 0;
    state.comparison.period += due ? 1 : 0;
    const bool changed =
        source == 0 || due || std::abs(state.level - state.analysed_level) > cell_tolerance;
    state.analysed_level = changed ? state.level : state.analysed_level;
    InferenceRequest frame = paint(source, state.level);
    frame.class_thresholds = state.class_thresholds;
    return {std::move(frame), state.comparison, changed};
  }

  static InferenceRequest paint(int source, int level) {
    Picture picture = picture_form(33 + 7 * source, 41);
    auto pixels = std::make_shared<std::vector<std::uint8_t>>(picture.width * picture.height);
    std::mt19937 texture(source);
    std::ranges::generate(*pixels, [&] { return level + texture() % 50; });
    picture.planes.fill({pixels->data(), picture.width});
    return {picture, {new Buffer{pixels->data(), pixels->size()}, [pixels](const Buffer* buffer) {
                        delete buffer;
                      }}};
  }

  std::mt19937 random_{7};
  std::array<State, sources> states_;
};

inline void check_findings(Lane& lane, const std::vector<Shot>& shots,
                           const BatchResults& results) {
  ASSERT_EQ(results.size(), shots.size());
  for (std::size_t index = 0; index < shots.size(); ++index) {
    ASSERT_EQ(results[index].has_value(), shots[index].changed) << "frame " << index;
    if (!results[index]) {
      continue;
    }
    const std::vector<result::Object> alone = lane.predict({&shots[index].frame, 1}).at(0).objects;
    ASSERT_EQ(alone.empty(), shots[index].frame.class_thresholds != nullptr);
    ASSERT_EQ(results[index]->objects.empty(), alone.empty());
    if (!alone.empty()) {
      EXPECT_NEAR(results[index]->objects.front().score, alone.front().score, 1e-5);
    }
  }
}

// All the lanes at once take batches in which sources repeat.
inline void check_lanes(std::span<Lane* const> lanes, int largest_batch, int batches) {
  Script script;
  ComparisonTurn::Queue turns;
  std::mutex mutex;
  const auto drive = [&](Lane& lane) {
    for (std::unique_lock lock(mutex); batches-- > 0; lock.lock()) {
      const std::vector<Shot> shots = script.batch(largest_batch);
      ComparisonTurn turn = turns.next();
      lock.unlock();
      std::vector<InferenceRequest> frames;
      std::vector<Comparison> comparisons;
      for (const Shot& shot : shots) {
        frames.push_back(shot.frame);
        comparisons.push_back(shot.comparison);
      }
      check_findings(lane, shots, lane.predict_changed(frames, comparisons, std::move(turn)));
    }
  };
  std::vector<std::future<void>> drivers;
  for (Lane* lane : lanes) {
    drivers.push_back(std::async(std::launch::async, drive, std::ref(*lane)));
  }
  std::ranges::for_each(drivers, &std::future<void>::get);
}

inline void check_engine(Engine& engine, int batches) {
  std::vector<Lane*> lanes(engine.lane_count());
  std::ranges::generate(lanes, [&, index = 0]() mutable { return &engine.lane(index++); });
  check_lanes(lanes, engine.batch_sizes().back(), batches);
}

}  // namespace saccade::engine::still_check
