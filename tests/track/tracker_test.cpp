#include "track/tracker.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "track/scene.h"

namespace saccade::track {
namespace {

using Ids = std::vector<std::int64_t>;

TEST(Tracker, NamesASureObjectAtOnceAndADoubtfulOneByItsThirdBox) {
  for (const float confidence : {0.01F, 0.25F, 0.7F, 0.95F}) {
    Scene scene;
    scene.confidence = confidence;
    const std::vector boxes{at(200, 500, (3 + confidence) / 4), at(700, 500, confidence)};
    EXPECT_EQ(scene.show(boxes).tracks, (Ids{1, 0})) << confidence;
    EXPECT_EQ(scene.show(boxes).tracks, (Ids{1, 0})) << confidence;
    EXPECT_EQ(scene.show(boxes).tracks, (Ids{1, 2})) << confidence;
  }
}

TEST(Tracker, KeepsAnIdAtAnyFrameRate) {
  for (const double rate : {1, 2, 5, 30, 240}) {
    Scene scene;
    scene.width = 3000;
    scene.interval = 1 / rate;
    // A walk, at two of its own widths a second.
    while (scene.pts < 6) {
      ASSERT_EQ(scene.id_of(at(static_cast<float>(100 + 200 * scene.pts), 500)), 1) << rate;
    }
  }
}

TEST(Tracker, FollowsAnObjectThatNeverOverlapsItself) {
  Scene scene;
  scene.width = 4000;
  for (float x = 100; x < 3900; x += 125) {
    ASSERT_EQ(scene.id_of(at(x, 500)), 1) << x;
  }
}

TEST(Tracker, KeepsAnIdFromTheFirstSliverToTheLast) {
  for (const auto& [length, breadth] : {std::pair{100.0F, 200.0F}, {100, 100}, {250, 100}}) {
    for (const float speed : {2, 10, 30, 60}) {
      for (const bool downwards : {false, true}) {
        Scene scene;
        for (float front = 1; front - length < 1000; front += speed) {
          const float start = std::max(front - length, 0.0F);
          const float end = std::min(front, 1000.0F);
          const Box box =
              downwards ? Box{400, start, 400 + breadth, end} : Box{start, 400, end, 400 + breadth};
          ASSERT_EQ(scene.id_of({box, 0.9F}), 1)
              << length << "x" << breadth << " at " << speed << ", " << front;
        }
      }
    }
  }
}

TEST(Tracker, KeepsPassersApartThroughJitterAndDroppedFrames) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const auto jitter = [&] { return static_cast<float>(random() % 7) - 3; };
    Scene scene;
    while (scene.pts < 4) {
      const auto walked = static_cast<float>(200 * scene.pts);
      scene.interval = 0.04 * static_cast<double>(1 + random() % 8);
      const Analysis analysis = scene.show({at(100 + walked + jitter(), 500 + jitter(), 0.9F),
                                            at(900 - walked + jitter(), 520 + jitter(), 0.8F)});
      ASSERT_EQ(analysis.tracks, (Ids{1, 2})) << seed << " at " << scene.pts;
    }
  }
}

TEST(Tracker, WaitsForAHiddenObjectAsLongAsItIsTold) {
  for (const auto& [keep_lost, id] : {std::pair{2.0, 1}, {1.0, 2}, {0.0, 2}}) {
    Scene scene({}, {.keep_lost = keep_lost});
    scene.walk({{100, 500}, {400, 500}});
    scene.hold({}, 1.6);
    EXPECT_EQ(scene.id_of(at(810, 500)), id) << keep_lost;
  }
}

TEST(Tracker, WeakBoxesKeepATrackButStartNoneAndAreNotReported) {
  for (const auto& [score, id] : {std::pair{0.15F, 1}, {0.05F, 2}}) {
    Scene scene;
    scene.hold({at(300, 500)}, 1);
    for (int frame = 0; frame < 100; ++frame) {
      ASSERT_TRUE(scene.show({at(300, 500, score), at(800, 500, score)}).detections.empty());
    }
    EXPECT_EQ(scene.id_of(at(300, 500)), id);
  }
}

TEST(Tracker, WeakBoxesDoNotKeepATrackForGood) {
  Scene scene;
  scene.interval = 0.2;
  scene.hold({at(300, 500)}, 1);
  scene.hold({at(300, 500, 0.15F)}, 31);
  EXPECT_EQ(scene.id_of(at(300, 500)), 2);
}

TEST(Tracker, AfterALongGapKnowsOnlyWhatHasNotMoved) {
  Scene scene;
  scene.hold({at(200, 500), at(700, 500)}, 1);
  scene.pts += 3600;
  EXPECT_EQ(scene.show({at(205, 500), at(780, 500)}).tracks, (Ids{1, 3}));
}

TEST(Tracker, DoesNotGiveALeaversIdToTheNextArrival) {
  Scene scene;
  scene.walk({{600, 500}, {990, 500}});
  scene.hold({}, 0.4);
  EXPECT_EQ(scene.id_of(at(990, 500)), 2);
}

TEST(Tracker, FindsALostObjectAfterTheCameraHasTurned) {
  Scene scene;
  scene.width = 3000;
  const auto view = [](float turn, bool all) {
    std::vector boxes{at(200 + turn, 300), at(600 + turn, 300), at(1000 + turn, 300)};
    if (all) {
      boxes.insert(boxes.end(), {at(400 + turn, 800), at(700 + turn, 800)});
    }
    return boxes;
  };
  scene.hold(view(0, true), 1);
  for (float turn = 0; turn < 300; turn += 15) {
    scene.show(view(turn, false));
  }
  EXPECT_EQ(scene.show(view(300, true)).tracks, (Ids{1, 2, 3, 4, 5}));
}

TEST(Tracker, MixesOnlySimilarClassesWhenTheBoxChangesToo) {
  const Box lower{450, 370, 550, 500};
  for (const auto& [label, similar, id] :
       {std::tuple{truck, true, 1}, {person, true, 2}, {truck, false, 2}}) {
    Scene scene({}, similar ? TrackerOptions{} : TrackerOptions{.similar_classes = {}});
    EXPECT_EQ(scene.id_of(at(500, 500, 0.9F, car)), 1);
    EXPECT_EQ(scene.id_of({lower, 0.9F, label}), id);
  }
}

TEST(Tracker, MakesOneTrackOfAVehicleReportedUnderTwoLabels) {
  Scene scene;
  for (int frame = 0; frame < 10; ++frame) {
    const Analysis analysis = scene.show({at(500, 500, 0.9F, car), at(502, 500, 0.8F, truck)});
    ASSERT_EQ(analysis.tracks, (Ids{1, 0}));
  }
}

TEST(Tracker, FollowsLabelsThroughAChangeOfModel) {
  Scene scene;
  scene.hold({at(500, 500, 0.9F, 0)}, 1);
  scene.labels = {"dog", "Person", "person"};
  EXPECT_EQ(scene.show({at(490, 500, 0.9F, 0), at(510, 500, 0.8F, 1)}).tracks, (Ids{2, 1}));
}

TEST(Tracker, FollowsAChangeOfPictureSize) {
  Scene scene;
  scene.walk({{100, 500}, {400, 500}});
  scene.width = 3000;
  scene.height = 2000;
  EXPECT_EQ(scene.id_of({{1080, 600, 1380, 1000}, 0.9F, person}), 1);
}

TEST(Tracker, NeverRepeatsAnIdAfterItsTracksAreEnded) {
  Scene scene;
  EXPECT_EQ(scene.id_of(at(500, 500)), 1);
  scene.end();
  EXPECT_EQ(scene.id_of(at(500, 500)), 2);
}

TEST(Tracker, ReportsTheSameBoxesOnOrOffAndTheSameIdsEveryTime) {
  std::mt19937 random(3);
  Scene on;
  Scene again;
  Scene off({}, {.enabled = false});
  for (int frame = 0; frame < 300; ++frame) {
    std::vector<Detection> boxes(random() % 40);
    for (Detection& box : boxes) {
      const auto number = [&](unsigned end) { return static_cast<float>(random() % end); };
      const float x = number(900);
      const float y = number(900);
      // Some have no width or no height.
      box = {{x, y, x + 20 * number(6), y + 20 * number(6)},
             number(100) / 100,
             static_cast<int>(random() % 3)};
    }
    on.interval = again.interval = 0.04 * static_cast<double>(random() % 3);
    const Analysis tracked = on.show(boxes);
    const Analysis plain = off.show(boxes);
    ASSERT_EQ(tracked.detections, plain.detections);
    ASSERT_EQ(std::ssize(plain.detections),
              std::ranges::count_if(boxes, [](const Detection& box) { return box.score >= 0.25; }));
    ASSERT_EQ(plain.tracks, Ids(plain.detections.size()));
    ASSERT_EQ(tracked.tracks, again.show(boxes).tracks);
    std::set<std::int64_t> ids;
    for (const std::int64_t id : tracked.tracks) {
      ASSERT_TRUE(id == 0 || ids.insert(id).second);
    }
  }
}

TEST(Tracker, HoldsABoundedNumberOfTracksAndStillTakesNewOnes) {
  Tracker tracker(600);
  for (int frame = 0; frame < 10; ++frame) {
    std::vector<Sighting> boxes;
    for (int index = 0; index < 1000; ++index) {
      const auto x = static_cast<float>(index * 10);
      const auto y = static_cast<float>(frame * 100);
      boxes.push_back({{x, y, x + 4, y + 4}, 0.9F});
    }
    tracker.update({frame * 0.04, 10'000, 1000, 0.25F, boxes, {}});
    ASSERT_LE(tracker.size(), Tracker::track_limit);
    ASSERT_EQ(tracker.track(tracker.slots().back()).id, 1000 * (frame + 1));
  }
}

// Makes unit vectors of three parts: one common to all objects, one for each, and noise.
struct Embedder {
  std::vector<float> vector_of(int identity) {
    std::vector<float> vector(length);
    std::ranges::generate(vector,
                          [&] { return noise * std::normal_distribution<float>()(random); });
    vector[0] += common;
    vector[1 + identity] += own;
    const float norm =
        std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0F));
    std::ranges::transform(vector, vector.begin(), [&](float value) { return value / norm; });
    return vector;
  }

  result::Object object(int identity, float x, int class_id = person) {
    result::Object object{at(x, 500, 0.9F, class_id)};
    object.appearance = vector_of(identity);
    return object;
  }

  float common = 1;
  float own = 1;
  float noise = 0.05F;
  std::size_t length = 32;
  std::mt19937 random{5};
};

// Two objects walk up to each other, and both turn back. While they overlap, they are both hidden,
// or both crops show the first. Gives their ids at the end, which were 1 and 2.
Ids meet_and_turn_back(Scene& scene, Embedder& embedder, bool hidden, int class_id = person) {
  Ids last;
  for (double seconds = -2; seconds < 2; seconds += scene.interval) {
    const auto gap = static_cast<float>(200 * std::abs(seconds));
    if (hidden && gap < 100) {
      scene.show({});
      continue;
    }
    last = scene
               .show_objects({embedder.object(0, 500 - gap, class_id),
                              embedder.object(gap < 30 ? 0 : 1, 500 + gap, class_id)})
               .tracks;
  }
  return last;
}

TEST(Appearance, KeepsTheIdsOfTwoWhoMeetWhateverTheRangeOfCosines) {
  for (const float common : {0, 1, 10}) {
    for (const double rate : {5, 25}) {
      for (const bool hidden : {false, true}) {
        for (const int class_id : {person, car}) {
          Scene scene;
          scene.interval = 1 / rate;
          Embedder embedder{.common = common};
          EXPECT_EQ(meet_and_turn_back(scene, embedder, hidden, class_id), (Ids{1, 2}))
              << common << " " << rate << " " << hidden << " " << class_id;
        }
      }
    }
  }
}

TEST(Appearance, LeavesItToMotionWhenVectorsTellNothing) {
  const float not_a_number = std::numeric_limits<float>::quiet_NaN();
  for (Embedder embedder :
       {Embedder{.own = 0}, Embedder{.own = 0, .noise = 0}, Embedder{.own = not_a_number}}) {
    for (const bool hidden : {false, true}) {
      Scene scene;
      EXPECT_EQ(meet_and_turn_back(scene, embedder, hidden), (Ids{2, 1}));
    }
  }
}

TEST(Appearance, KeepsIdsWhenVectorsStopOrChangeAltogether) {
  Scene scene;
  Embedder embedder;
  for (int frame = 0; frame < 200; ++frame) {
    const int phase = frame / 40;
    embedder.length = phase == 4 ? 64 : 32;
    const auto x = static_cast<float>(100 + 2 * frame);
    const int first = phase == 2 ? 2 : 0;
    std::vector objects{embedder.object(first, x), embedder.object(first + 1, x + 150)};
    if (phase == 1) {
      objects[frame % 2].appearance.clear();
    }
    ASSERT_EQ(scene.show_objects(objects).tracks, (Ids{1, 2})) << frame;
  }
}

TEST(Appearance, GivesAStrangerNoLostId) {
  for (const int identity : {0, 2}) {
    Scene scene;
    Embedder embedder;
    for (int frame = 0; frame < 25; ++frame) {
      const auto x = static_cast<float>(100 + 4 * frame);
      scene.show_objects({embedder.object(0, x), embedder.object(1, 1000 - x)});
    }
    scene.hold({}, 1.5);
    EXPECT_EQ(scene.show_objects({embedder.object(identity, 300)}).tracks,
              Ids{identity == 0 ? 1 : 3});
  }
}

}  // namespace
}  // namespace saccade::track
