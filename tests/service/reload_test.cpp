#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/error.h"
#include "service/service.h"
#include "support/constant_model.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/clips.h"

// A real service on the CPU, with looping files for cameras. It is judged by its records.
namespace saccade::service {
namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string>;

constexpr auto deadline = 60s;
constexpr const char* dog_zone = "zones: [{name: z, points: [[0,0],[1,0],[1,1]], classes: [dog]}]";

// The text of a config's sections. The lists are without their brackets.
struct Sections {
  std::string sources;
  std::string model = "labels: pets.txt";
  std::string sinks = "{type: file, path: out.jsonl}";
  std::string more;
};

std::string camera(const std::string& name, const std::string& keys = "tags: {}") {
  return "{name: " + name + ", url: clip.mp4, loop: true, " + keys + "},";
}

std::string field(const std::string& key, const std::string& value) {
  return '"' + key + "\":\"" + value + '"';
}

class Reload : public testing::Test {
 protected:
  Reload() {
    folder.write("model.onnx", constant_model());
    folder.write("pets.txt", "cat\ndog\n");
    folder.write("insects.txt", "ant\nbee\n");
    video::write_clip(folder.path() / "clip.mp4", {.width = 64, .height = 64, .frames = 5});
  }

  config::Config config_of(const Sections& text) const {
    const std::string path =
        folder.write("config.yaml", "device: cpu\nmodel: {path: model.onnx, family: yolov5, " +
                                        text.model + "}\nsources: [" + text.sources +
                                        "]\nsinks: [" + text.sinks + "]\n" + text.more);
    return expand(config::load_config({.config = path}));
  }

  void start(const Sections& text) {
    service_ = std::make_unique<Service>(ServiceOptions{.config = config_of(text),
                                                        .state_folder = folder.path() / "state",
                                                        .keep_running = text.sources.empty()});
    for (const std::string& name : listed()) {
      wait_for({field("source", name)});
    }
  }

  void reload(const Sections& text) { service().reload(config_of(text)); }

  bool finish() {
    service().stop();
    EXPECT_TRUE(service().wait_for(deadline));
    return service().finish();
  }

  Service& service() { return *service_; }

  Names listed() {
    Names names;
    for (const pipeline::SourceStatus& status : service().sources()) {
      names.push_back(status.options.name);
    }
    std::ranges::sort(names);
    return names;
  }

  // How many records hold all of these texts.
  int count(const Names& texts, const std::string& file = "out.jsonl") const {
    std::istringstream records(video::bytes_of(folder.path() / file));
    int found = 0;
    for (std::string line; std::getline(records, line);) {
      found += std::ranges::all_of(
          texts, [&](const std::string& text) { return line.find(text) != std::string::npos; });
    }
    return found;
  }

  void wait_for(const Names& texts, int least = 1, const std::string& file = "out.jsonl") const {
    const auto limit = std::chrono::steady_clock::now() + deadline;
    while (count(texts, file) < least) {
      ASSERT_LT(std::chrono::steady_clock::now(), limit) << testing::PrintToString(texts);
      std::this_thread::sleep_for(5ms);
    }
  }

  static Names frames(const std::string& source, const std::string& text = "") {
    return {field("type", "frame"), field("source", source), text};
  }

  static Names state(const std::string& source, const std::string& name) {
    return {field("source", source), field("state", name)};
  }

  // Each run of a source ends in one record, so this is for after finish().
  int runs(const std::string& source) const {
    return count(state(source, "stopped")) + count(state(source, "done")) +
           count(state(source, "failed"));
  }

  TemporaryFolder folder;

 private:
  std::unique_ptr<Service> service_;
};

TEST_F(Reload, RestartsOnlyTheSourcesThatChanged) {
  start({camera("same") + camera("changed") + camera("gone")});
  const Sections after{camera("same") + camera("changed", "fps: 10") + camera("new")};
  reload(after);
  EXPECT_EQ(listed(), (Names{"changed", "new", "same"}));
  EXPECT_TRUE(*service().config() == config_of(after));
  EXPECT_EQ(service().status().reloads, 1);
  wait_for(frames("new"));
  wait_for(state("changed", "connecting"), 2);
  wait_for({field("source", "gone"), field("cause", "removed")});
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("same"), 1);
  EXPECT_EQ(runs("changed"), 2);
}

TEST_F(Reload, AppliesTagsAndThresholdsWithTheSameEngineAndConnection) {
  start({camera("door")});
  const auto engine = service().resources()->engine();
  reload({.sources = camera("door", "tags: {site: north}"),
          .model = "labels: pets.txt, confidence: 0.95"});
  wait_for({field("site", "north"), R"("detections":[])"});
  EXPECT_EQ(service().resources()->engine(), engine);
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("door"), 1);
}

TEST_F(Reload, RereadsAModelsFilesAndKeepsTheCamerasConnected) {
  start({camera("door")});
  wait_for(frames("door", field("label", "dog")));
  folder.write("pets.txt", "hamster\nrabbit\n");
  reload({camera("door")});
  EXPECT_EQ(service().status().run.labels, (Names{"hamster", "rabbit"}));
  wait_for(frames("door", field("label", "rabbit")));
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("door"), 1);
}

TEST_F(Reload, MakesANewEngineForANewBatchAndKeepsTheCamerasConnected) {
  start({.sources = camera("door"), .more = "pipeline: {batch: 1}"});
  reload({.sources = camera("door"), .more = "pipeline: {batch: 2}"});
  EXPECT_EQ(service().resources()->engine()->batch_sizes().back(), 2);
  wait_for(frames("door"), count(frames("door")) + 2);
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("door"), 1);
}

TEST_F(Reload, RestartsEveryCameraForANewTrackerOrDecoder) {
  start({camera("door")});
  wait_for(state("door", "running"));
  reload({.sources = camera("door"), .more = "tracker: {enabled: false}"});
  wait_for(state("door", "running"), 2);
  reload(
      {.sources = camera("door"), .more = "tracker: {enabled: false}\npipeline: {decoder: cpu}"});
  wait_for(state("door", "running"), 3);
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("door"), 3);
}

TEST_F(Reload, ThatIsRefusedChangesNothing) {
  start({camera("door")});
  const auto config = service().config();
  const auto engine = service().resources()->engine();
  const std::vector<std::pair<Sections, std::string>> refusals{
      {{.sources = camera("yard"), .model = "labels: absent.txt"}, "absent.txt"},
      {{.sources = camera("yard", dog_zone), .model = "labels: insects.txt"}, "dog"},
      {{.sources = camera("yard"), .more = "classifiers: [{name: a, path: absent.onnx}]"},
       "absent.onnx"},
      {{.sources = camera("yard"),
        .model = "labels: insects.txt",
        .sinks = "{type: file, path: clip.mp4/under-a-file}"},
       "under-a-file"}};
  for (const auto& [text, cause] : refusals) {
    const config::Config bad = config_of(text);
    const std::string message = thrown<std::exception>([&] { service().reload(bad); });
    EXPECT_NE(message.find(cause), std::string::npos) << message;
    EXPECT_EQ(service().config(), config);
    EXPECT_EQ(service().resources()->engine(), engine);
    EXPECT_EQ(listed(), Names{"door"});
  }
  EXPECT_EQ(service().status().reloads, 0);
  // The sink that the last one was to replace is open again.
  wait_for(frames("door"), count(frames("door")) + 2);
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("door"), 1);
  EXPECT_EQ(count({field("label", "bee")}), 0);
}

TEST_F(Reload, ReopensOnlyTheSinksThatDifferAndLosesNoRecord) {
  const auto with_sink = [](const std::string& file) {
    Sections text{camera("door")};
    text.sinks += ", {type: file, path: " + file + "}";
    return text;
  };
  start(with_sink("first.jsonl"));
  wait_for(frames("door"), 2, "first.jsonl");
  reload(with_sink("second.jsonl"));
  wait_for(frames("door"), 2, "second.jsonl");
  EXPECT_TRUE(finish());
  EXPECT_EQ(count(frames("door"), "first.jsonl") + count(frames("door"), "second.jsonl"),
            count(frames("door")));
  EXPECT_EQ(count({field("type", "run")}), 1);
}

TEST_F(Reload, RetriesAFailedFileAndDoesNotReadAFinishedOneAgain) {
  const Sections text{"{name: early, url: clip.mp4}, {name: late, url: late.mp4}"};
  folder.write("late.mp4", "not a video yet");
  start(text);
  ASSERT_TRUE(service().wait_for(deadline));
  EXPECT_EQ(count(state("late", "failed")), 1);
  folder.write("late.mp4", video::bytes_of(folder.path() / "clip.mp4"));
  reload(text);
  wait_for(state("late", "done"));
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("early"), 1);
}

TEST_F(Reload, KeepsAddedSourcesUnlessTheConfigTakesTheirNameOrTheyNoLongerFit) {
  start({});
  service().set_added_sources(
      config_of({camera("kept") + camera("taken") + camera("unfit", dog_zone)}).sources);
  wait_for(frames("kept"));
  reload({.sources = camera("taken", "fps: 10"), .model = "labels: insects.txt"});
  EXPECT_EQ(listed(), (Names{"kept", "taken"}));
  EXPECT_EQ(service().sources("taken").at(0).options.fps, 10);
  wait_for(frames("kept", field("label", "bee")));
  EXPECT_TRUE(finish());
  EXPECT_EQ(runs("kept"), 1);
}

TEST_F(Reload, IsRefusedOnceTheRunHasEnded) {
  start({});
  EXPECT_TRUE(finish());
  EXPECT_EQ(thrown<UsageError>([&] { reload({camera("door")}); }), "the run has ended");
}

}  // namespace
}  // namespace saccade::service
