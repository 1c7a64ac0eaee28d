#include "replay/replay.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <sstream>

#include "base/error.h"
#include "replay/mot_reader.h"
#include "replay/record_reader.h"
#include "sink/records/records.h"
#include "support/thrown.h"
#include "track/analyser.h"

namespace saccade::replay {
namespace {

using result::Event;
using Lines = std::vector<std::string>;

pipeline::SourceOptions with_rules() {
  pipeline::SourceOptions options;
  options.rules = result::RuleOptions{
      .zones = {{.name = "porch",
                 .points = {{0.3, 0}, {0.7, 0}, {0.7, 1}, {0.3, 1}},
                 .dwell = 1,
                 .crowd = result::CrowdOptions{1, 0.5}}},
      .lines = {{.name = "gate", .from = {0.5, 0}, .to = {0.5, 1}, .cooldown = 1}}};
  return options;
}

// A run of one camera, which writes its records as a sink would.
struct Camera {
  Camera() { result.frame.picture.display_width = result.frame.picture.display_height = 1000; }

  void show(std::vector<result::Object> objects, int frames = 1) {
    std::ranges::stable_sort(objects, std::greater{}, &Detection::score);
    for (; frames > 0; --frames) {
      result.frame.pts = static_cast<double>(result.frame.index) / 10;
      result.frame.time = WallTime(std::chrono::milliseconds(100 * result.frame.index));
      result.objects = objects;
      const std::vector<Event> found = analyser->update(
          {result.frame.pts, result.frame.time, 1000, 1000, labels, 0.25F}, result.objects);
      sink::RecordFormat({.labels = labels}).append_frame(records, result);
      write(found);
      ++result.frame.index;
    }
  }

  void drop_out() {
    write(analyser->interrupt());
    sink::RecordFormat::append_change(records, {result.source, result::SourceState::reconnecting});
    result.frame.index += 50;
  }

  void end() {
    write(analyser->end_tracks());
    sink::RecordFormat::append_end(records, {.source = result.source});
  }

  void write(std::vector<Event> found) {
    track::take_muted(found);
    for (const Event& event : found) {
      sink::RecordFormat::append_event(events.emplace_back(), *result.source, event);
      records += events.back();
    }
  }

  Lines labels{"person", "car"};
  result::FrameResult result{std::make_shared<result::Source>(
      result::Source{.name = "door", .when_full = WhenFull::drop})};
  std::unique_ptr<track::Analyser> analyser = track::make_analyser({}, with_rules().rules);
  std::string records;
  Lines events;
};

result::Object at(float x, float y, float score = 0.9F, int class_id = 0) {
  return {{{x - 30, y - 120, x + 30, y}, score, class_id}};
}

std::vector<SavedSource> read(const std::string& records) {
  std::vector<SavedSource> sources;
  std::istringstream input(records);
  read_records(input, "a.jsonl", [&](const SavedSource& source) { sources.push_back(source); });
  return sources;
}

Lines replayed(const std::string& records, bool retrack = false) {
  Lines lines;
  for (const Event& event : replay(read(records).at(0), with_rules(), {}, retrack).events) {
    sink::RecordFormat::append_event(lines.emplace_back(), {.name = "door"}, event);
  }
  return lines;
}

TEST(Replay, GivesTheRunsOwnEventsForPeopleWhoComeAndGoAtRandom) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Camera camera;
    std::vector<result::Point> places(5, {500, 0});
    std::vector<int> paces(places.size());
    for (int frame = 0; frame < 400; ++frame) {
      std::vector<result::Object> objects;
      for (std::size_t index = 0; index < places.size(); ++index) {
        if (random() % 40 == 0) {
          paces[index] = 8 * (static_cast<int>(random() % 5) - 2);
        }
        places[index].x = std::clamp(places[index].x + paces[index], -200.0, 1200.0);
        const auto x = static_cast<float>(places[index].x);
        if (x > 30 && x < 970 && random() % 10 != 0) {
          objects.push_back(at(x, 200.0F + 150.0F * static_cast<float>(index),
                               random() % 2 == 0 ? 0.5F : 0.875F, static_cast<int>(index % 2)));
        }
      }
      camera.show(objects);
      if (random() % 200 == 0) {
        camera.drop_out();
      }
    }
    camera.end();
    ASSERT_GT(camera.events.size(), 10);
    EXPECT_EQ(replayed(camera.records), camera.events);
    EXPECT_EQ(replayed(camera.records, true), camera.events);
  }
}

TEST(Replay, KeepsATrackThatOnlyWeakBoxesKeptAlive) {
  Camera camera;
  camera.show({at(400, 500)}, 5);
  camera.show({at(400, 500, 0.15F)}, 80);
  camera.show({at(400, 500)}, 5);
  camera.show({at(400, 500, 0.15F)}, 30);
  camera.show({}, 80);
  camera.end();
  ASSERT_EQ(camera.events.size(), 3);
  EXPECT_EQ(replayed(camera.records), camera.events);
  EXPECT_EQ(replayed(camera.records, true).size(), 4);
}

TEST(Replay, EndsATrackInAnAreaThatIsNowIgnored) {
  Camera camera;
  for (int step = 0; step < 100; ++step) {
    camera.show({at(400, 200.0F + 7.0F * static_cast<float>(step))});
  }
  pipeline::SourceOptions options = with_rules();
  options.rules.edit().ignore = {{{0, 0.25}, {1, 0.25}, {1, 0.85}, {0, 0.85}}};
  const Outcome outcome = replay(read(camera.records).at(0), options, {}, false);
  EXPECT_EQ(outcome.counts.at(0).in, 2);
  EXPECT_EQ(outcome.events.at(1).reason, result::ExitReason::lost);
}

std::string frame(const std::string& source, const std::string& pts, const std::string& box = "") {
  return R"({"type":"frame","source":")" + source + R"(","pts":)" + pts +
         R"(,"width":9,"height":9,"detections":[)" + box + "]}\n";
}

TEST(RecordReader, PartsSourcesThatInterleaveOrStartAgain) {
  const std::vector<SavedSource> sources = read("\xEF\xBB\xBF" + frame("a", "0") + frame("b", "0") +
                                                frame("a", "1") + "\r\n" + frame("a", "0.5") +
                                                R"({"type":"news"})"
                                                "\n"
                                                R"({"type":"source","source":"b","state":"failed"})"
                                                "\n" +
                                                R"({"type":"frame","source":"a","p)");
  ASSERT_EQ(sources.size(), 3);
  const auto facts = [&](int index) {
    return std::tuple(sources[index].name, sources[index].frames.size(),
                      to_string(sources[index].state));
  };
  EXPECT_EQ(facts(0), std::tuple("a", 2, "stopped"));
  EXPECT_EQ(facts(1), std::tuple("b", 1, "failed"));
  EXPECT_EQ(facts(2), std::tuple("a", 1, "stopped"));
}

TEST(RecordReader, RefusesWithTheLineAndTheCause) {
  const std::string box = R"({"label":"a","score":1,"box":[0,0,1,1],"track":4})";
  const std::pair<std::string, std::string> cases[] = {
      {"{\"type\":\n", "this is not a whole record"},
      {"[1]\n", "type: expected text"},
      {frame("a", "-1"), "pts: expected a number from 0"},
      {frame("a", "1", R"({"label":"a","score":1,"box":[0,0,1]})"), "box: expected its left"},
      {frame("a", "1", R"({"label":"a","score":1,"box":[0,0,1,1e99]})"), "box: expected a number"},
      {frame("a", "1", box + "," + box), "track 4 has two boxes"},
      {R"({"type":"run","format":2})", "a newer version"},
      {std::string(17 << 20, 'x'), "the line is too long"}};
  for (const auto& [line, cause] : cases) {
    const std::string message = thrown<UsageError>([&] { read(frame("a", "0") + line); });
    EXPECT_TRUE(message.starts_with("a.jsonl:2: " + cause)) << message;
  }
}

TEST(RecordReader, ReplaysOrRefusesRecordsThatAreDamagedAtRandom) {
  Camera camera;
  camera.show({at(400, 500), at(600, 300)}, 15);
  camera.drop_out();
  camera.end();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string records = camera.records;
    records[random() % records.size()] = "0189-.e\"{[,\n"[random() % 12];
    try {
      for (const SavedSource& source : read(records)) {
        const result::RuleCounts zone = replay(source, with_rules(), {}, false).counts.at(0);
        EXPECT_EQ(zone.in, zone.out);
      }
    } catch (const UsageError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_LT(refused, 500);
}

TEST(MotReader, KeepsIdsAndFillsInEmptyFrames) {
  const SavedSource source = read_mot("3,0,1,1,5,5,1\n3,7,9,1,5,5,0.5\n5,-1,1,1,5,5,1\n", "a.txt",
                                      {.width = 20, .height = 10, .fps = 10});
  ASSERT_EQ(source.frames.size(), 5);
  EXPECT_EQ(std::tuple(source.frames[4].pts, source.frames[4].first_box), std::tuple(0.4, 2));
  EXPECT_EQ(source.tracks, (track::SavedTracks{{7, 0.2}, {8, 0.2}}));
  EXPECT_EQ(read_mot("x,y,w,h,frame,track_id\n1,1,5,5,1,3\n", "a.txt", {}).boxes.at(0).track, 3);
  EXPECT_TRUE(read_mot("1,0,1,1,5,5\n1,0,7,1,5,5\n", "a.txt", {}).tracks.empty());
  EXPECT_LT(read_mot("1000000000000,1,1,1,5,5\n", "a.txt", {}).frames.size(), 400);
}

TEST(MotReader, RefusesIdsThatAreNoneUnlessItLeavesThemOut) {
  for (const auto& [text, start] :
       {std::pair("1,2,1,1,5,5\n1,2,7,1,5,5\n", "a.txt: frame 1: track 2 has two boxes"),
        std::pair("1,2,1,1,5,5\n2,0.5,7,1,5,5\n", "a.txt:2: id: expected a whole number")}) {
    const std::string_view rows = text;
    EXPECT_TRUE(thrown<UsageError>([&] { read_mot(rows, "a.txt", {}); }).starts_with(start));
    EXPECT_EQ(read_mot(rows, "a.txt", {.reads_ids = false}).boxes.size(), 2);
  }
}

TEST(Replay, FindsRulesByNameThenByFolderThenInTheDefaults) {
  config::Config config;
  config.sources = {
      {"clips"}, {"clips/north/"}, {"clips/a.mp4"}, {"rtsp://me:pw@camera.example/1"}};
  EXPECT_EQ(&options_for(config, "clips/b.mp4"), &config.sources.at(0));
  EXPECT_EQ(&options_for(config, "clips/north/b.mp4"), &config.sources.at(1));
  EXPECT_EQ(&options_for(config, "clips/a.mp4"), &config.sources.at(2));
  EXPECT_EQ(&options_for(config, "rtsp://camera.example/1"), &config.sources.at(3));
  EXPECT_EQ(&options_for(config, "clips2/a.mp4"), &config.source_defaults);
}

}  // namespace
}  // namespace saccade::replay
