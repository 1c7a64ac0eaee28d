#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "service/source_checks.h"
#include "service/wanted_sources.h"
#include "support/temporary_folder.h"

// Nothing here opens a source.
namespace saccade::service {
namespace {

using pipeline::SourceModel;
using pipeline::SourceOptions;
using Sources = std::vector<SourceOptions>;

TEST(WaitingFiles, ShareTheDefaultsThatTheyDoNotChange) {
  const TemporaryFolder folder;
  const std::string first = folder.write("clips/a.mp4", "");
  const std::string second = folder.write("clips/b.mp4", "");
  const std::string path = folder.write("site.yaml", R"(
classifiers: [{name: make, path: make.onnx}]
source_defaults:
  zones: [{name: porch, points: [[0, 0], [1, 0], [1, 1]]}]
  tags: {site: north}
  model: {name: yolox-s, classes: [car]}
  classifiers: [make]
sources: [clips, {url: c.mp4, fps: 5}, {url: d.mp4, zones: [], tags: {site: south}}]
)");
  const auto expect_shared = [](const SourceOptions& one, const SourceOptions& other) {
    EXPECT_EQ(one.rules->zones.size(), 1U);
    EXPECT_EQ(&*one.rules, &*other.rules);
    EXPECT_EQ(&*one.tags, &*other.tags);
    EXPECT_EQ(&*one.model, &*other.model);
    EXPECT_EQ(&*one.classifiers, &*other.classifiers);
  };
  const Sources configured = expand(config::load_config({.config = path})).sources;
  ASSERT_EQ(configured.size(), 4U);
  expect_shared(configured[0], configured[1]);
  expect_shared(configured[0], configured[2]);
  EXPECT_TRUE(configured[3].rules->zones.empty());
  EXPECT_EQ(configured[0].tags, (result::Tags{{"site", "north"}}));

  const config::Flags flags{.config = path, .sources = {first, second}, .confidence = "0.5"};
  const Sources named = expand(config::load_config(flags)).sources;
  expect_shared(named.at(0), named.at(1));
  EXPECT_EQ(named[0].model->confidence, 0.5F);
}

TEST(WantedSources, ForeseesEachChangeAsACountOfAllTheSourcesWould) {
  std::mt19937 random(5);
  const auto any_source = [&](const std::string& name) {
    return SourceOptions{.name = name,
                         .url = random() % 2 == 0 ? "a.mp4" : "rtsp://camera.example/",
                         .model = SourceModel{.max_detections = 1 + random() % 6}};
  };
  const Sources configured{any_source("0")};
  const auto models_of = [&](const Sources& added) {
    std::set<SourceModel> models{configured[0].model};
    for (const SourceOptions& source : added) {
      models.insert(source.model);
    }
    return models;
  };
  WantedSources wanted(configured, {});
  Sources expected;
  for (int round = 0; round < 1000; ++round) {
    std::set<SourceModel> unused = models_of(expected);
    const std::string gone = std::to_string(random() % 8);
    const SourceOptions put = any_source(std::to_string(random() % 8));
    std::erase_if(expected, [&](const SourceOptions& source) { return source.name == gone; });
    if (put.name != configured[0].name) {
      const auto old = std::ranges::find(expected, put.name, &SourceOptions::name);
      (old != expected.end() ? *old : expected.emplace_back()) = put;
    }
    for (const SourceModel& model : models_of(expected)) {
      unused.erase(model);
    }

    const SourceChange change = wanted.trimmed({{gone}, {put}});
    const WantedSources::Effect effect = wanted.effect_of(change);
    ASSERT_EQ(effect.added, expected.size());
    ASSERT_EQ(effect.cameras, std::ranges::count_if(expected, is_camera) +
                                  std::ranges::count_if(configured, is_camera));
    ASSERT_EQ(effect.unused_models, std::vector(unused.begin(), unused.end()));
    ASSERT_EQ(wanted.added(change), expected);
    wanted.apply(change);
  }
}

}  // namespace
}  // namespace saccade::service
