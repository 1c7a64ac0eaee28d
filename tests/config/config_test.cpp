#include "config/config.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "config/schema.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::config {
namespace {

constexpr const char* annotated_file = SACCADE_SOURCE_DIR "/configs/saccade.yaml";

class ConfigFile : public testing::Test {
 protected:
  Config load(const std::string& text, Flags flags = {}) const {
    flags.config = folder.write("site.yaml", text);
    return load_config(flags);
  }

  // The message, without the folder.
  std::string refusal(const std::string& text, const Flags& flags = {}) const {
    const std::string message = thrown<UsageError>([&] { load(text, flags); });
    const std::string prefix = folder.path().string() + "/";
    return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
  }

  TemporaryFolder folder;
};

void collect_keys(const Node& node, const std::string& path, std::set<std::string>& keys) {
  static const std::vector<std::string> known = known_keys();
  if (node.children.empty() || std::ranges::find(known, path) != known.end()) {
    keys.insert(path);
    return;
  }
  for (const Node& child : node.children) {
    const std::string step = child.key.empty() ? "[]" : (path.empty() ? "" : ".") + child.key;
    collect_keys(child, path + step, keys);
  }
}

TEST(AnnotatedFile, HoldsTheDefaults) {
  Config config = load_config({.config = annotated_file});
  pipeline::SourceOptions example{"video.mp4", SACCADE_SOURCE_DIR "/configs/video.mp4"};
  example.rules.edit().zones = {{.name = "porch", .points = {{0.1, 0.5}, {0.6, 0.5}, {0.6, 1.0}}}};
  example.rules.edit().lines = {{.name = "gate", .from = {0.5, 0.0}, .to = {0.5, 1.0}}};
  EXPECT_EQ(config.sources, std::vector{example});
  config.sources.clear();
  EXPECT_EQ(config, Config{});
}

TEST(AnnotatedFile, HasEveryKey) {
  std::set<std::string> keys;
  collect_keys(parse_document(read_text_file(annotated_file, file_size_limit), {}), "", keys);
  std::vector<std::string> known = known_keys();
  // They are those of a source, which the file shows once.
  std::erase_if(known, [](const std::string& key) { return key.starts_with("source_defaults."); });
  known.emplace_back("source_defaults");
  EXPECT_EQ(keys, std::set(known.begin(), known.end()));
}

TEST_F(ConfigFile, ReadsTheDaemonsKeys) {
  const Config config = load(R"(
device: [CUDA:1, cuda:0, cuda:0]
pipeline: {max_lag_ms: "80", lane_timeout: 2.5}
state_folder: state
watch: yes
log: {format: JSON}
)");
  using Kind = gpu::DeviceChoice::Kind;
  EXPECT_EQ(config.device, (gpu::DeviceChoice{Kind::cuda, 1}));
  EXPECT_EQ(config.more_devices, std::vector(2, gpu::DeviceChoice{Kind::cuda, 0}));
  EXPECT_EQ(config.pipeline.max_lag_ms, 80);
  EXPECT_EQ(config.pipeline.lane_timeout, 2.5);
  EXPECT_EQ(find_state_folder(config, {}), folder.path() / "state");
  EXPECT_TRUE(config.watch);
  EXPECT_EQ(config.log_format, log::Format::json);
  EXPECT_NE(refusal("device: [cuda:0, cpu]").find("device[1]: expected a card"), std::string::npos);
  EXPECT_TRUE(refusal("device: []").ends_with("device: expected 1 to 16 devices, got 0"));
}

TEST_F(ConfigFile, RefusesAPasswordThatNeedsQuotesWithoutShowingIt) {
  for (const std::string entry : {"url: a\n  password: !Hunter22", "url: a\n  password: !!Hunter22",
                                  "url: a\n  password: &Hunter22", "{url: a, password: b,Hunter22}",
                                  "{url: rtsp://me:b,Hunter22@camera}"}) {
    const std::string message = refusal("sources:\n- " + entry);
    EXPECT_TRUE(message.ends_with("in quotes")) << message;
    EXPECT_EQ(message.find("Hunter"), std::string::npos) << message;
  }
  const Config config =
      load("sources: [{url: a, password: !!str 12, fps: }, {url: b, model: }, {url: c, zones: }]");
  EXPECT_EQ(config.sources.at(0).camera.password.reveal(), "12");
}

TEST(StateFolder, DiffersForEachConfigFileAndShard) {
  const std::set folders{find_state_folder({}, {}), find_state_folder({}, {.config = "a/c.yaml"}),
                         find_state_folder({}, {.config = "b/c.yaml"}),
                         find_state_folder({.shard = {1, 2}}, {.config = "b/c.yaml", .shard = ""})};
  EXPECT_EQ(folders.size(), 4);
  EXPECT_TRUE(folders.contains(find_state_folder({}, {.config = "./a/../a/c.yaml"})));
}

TEST_F(ConfigFile, EveryKeyReachesItsOption) {
  const Config config = load(R"(
model: {path: m.onnx, family: yolox, labels: /l.txt, confidence: 0.5, iou: 0.75,
        classes: [person, traffic light], max_detections: 7}
device: cuda:1
pipeline: {batch: 8, lanes: 2, max_wait_ms: 1.5, decoder: cpu, transfer: mapped, graph: false,
           max_open_sources: 3, write_combined: true, prefetch: false, completion: callback,
           max_decoders_per_file: 6, host_memory_mb: 500}
sources:
  - &door {name: door, url: a.mp4, fps: 2, tags: {floor: 3, site: south}}
  - {<<: *door, name: gate, max_frames: 4, tags: {site: }}
  - /b.mp4
source_defaults: {fps: 10, max_frames: 9, tags: {site: north}}
sinks: [{type: file, path: out.jsonl}, {type: stdout}]
annotate: videos
log: {level: debug}
)");
  const std::filesystem::path& root = folder.path();
  const Config expected{
      {"", root / "m.onnx", "yolox", "/l.txt", 0.5F, 0.75F, {"person", "traffic light"}, 7},
      {gpu::DeviceChoice::Kind::cuda, 1},
      {8,
       2,
       1.5,
       video::DecoderChoice::cpu,
       {Memory::mapped, true, false},
       engine::Completion::callback,
       false,
       3,
       6,
       500},
      {"", "", 10, 9, result::Tags{{"site", "north"}}},
      {{"door", root / "a.mp4", 2, 9, result::Tags{{"floor", "3"}, {"site", "south"}}},
       {"gate", root / "a.mp4", 2, 4, {}},
       {"/b.mp4", "/b.mp4", 10, 9, result::Tags{{"site", "north"}}}},
      {{"file", root / "out.jsonl"}, {}},
      root / "videos",
      log::Level::debug};
  EXPECT_EQ(config, expected);
}

TEST_F(ConfigFile, ReadsAModelsSizePrecisionAndScoresAndEveryKeyOfAClassifier) {
  const Config config = load(R"(
model: {size: [640, 384], precision: FP32, class_confidence: {person: 0.5, Stop Sign: "1", car: }}
classifiers:
  - {name: Make, path: a.onnx, labels: a.txt, classes: "car, bus", confidence: 0.25, refresh: 2.5,
     max_crops: 3, min_side: 8, size: 224, fit: pad, mean: [0, 0.5, 1], deviation: 0.25,
     channels: BGR, resize: Area, precision: fp32}
  - {name: colour, path: b.onnx}
source_defaults: {classifiers: [make, MAKE]}
sources: [a, {url: b, classifiers: []}, {url: c, classifiers: "colour, make"}]
)");
  EXPECT_EQ(config.model,
            (model::ModelOptions{.class_confidence = {{"person", 0.5F}, {"Stop Sign", 1.0F}},
                                 .size = {{640, 384}},
                                 .precision = Precision::fp32}));
  const std::filesystem::path& root = folder.path();
  const model::ClassifierOptions make{.name = "Make",
                                      .path = root / "a.onnx",
                                      .labels = root / "a.txt",
                                      .classes = {"car", "bus"},
                                      .confidence = 0.25F,
                                      .refresh = 2.5,
                                      .max_crops = 3,
                                      .min_side = 8,
                                      .size = {{224, 224}},
                                      .preprocessing = {.fit = model::CropFit::pad,
                                                        .mean = {{0, 0.5F, 1}},
                                                        .deviation = {{0.25F, 0.25F, 0.25F}},
                                                        .blue_first = true,
                                                        .resize = model::ResizeFilter::area},
                                      .precision = Precision::fp32};
  EXPECT_EQ(config.classifiers,
            (std::vector<model::ClassifierOptions>{make, {"colour", root / "b.onnx"}}));
  using Names = std::vector<std::string>;
  EXPECT_EQ(*config.sources.at(0).classifiers, Names{"Make"});
  EXPECT_EQ(*config.sources.at(1).classifiers, Names{});
  EXPECT_EQ(*config.sources.at(2).classifiers, (Names{"colour", "Make"}));
  for (const std::string size : {"640x384", "640 X 384", "640,384", "['640', 384.0]"}) {
    EXPECT_EQ(load("", {.assignments = {"model.size=" + size}}).model.size, config.model.size);
  }
}

TEST_F(ConfigFile, ASourceInheritsOnlyWhatSuitsItsNetwork) {
  const std::filesystem::path first = folder.write("a.onnx", "");
  const Config config = load(R"(
model: {path: a.onnx, family: yolox, labels: a.txt, size: 320, confidence: 0.5, classes: [car],
        class_confidence: {car: 0.75}, iou: 0.25, max_detections: 7, precision: fp32,
        fit: stretch, mean: 0.5, deviation: 0.25, channels: bgr}
sources:
  - a
  - {url: b, model: {path: ./a.onnx, classes: [], confidence: 0.125, channels: rgb}}
  - {url: c, model: {name: other}}
  - {url: d, model: {name: other}}
)",
                             {.assignments = {"sources[3].model.path=b.onnx"}});
  const auto model_of = [&](int index) {
    return pipeline::resolve(config.sources.at(index).model, config.model);
  };
  model::ModelOptions expected = config.model;
  EXPECT_EQ(expected.path, first);
  EXPECT_EQ(model_of(0), expected);
  expected.classes.clear();
  expected.confidence = 0.125F;
  expected.preprocessing = {
      model::CropFit::stretch, {{0.5F, 0.5F, 0.5F}}, {{0.25F, 0.25F, 0.25F}}, false};
  EXPECT_EQ(model_of(1), expected);
  expected = {.name = "other", .iou = 0.25F, .max_detections = 7, .precision = Precision::fp32};
  EXPECT_EQ(model_of(2), expected);
  expected.name.clear();
  expected.path = "b.onnx";
  EXPECT_EQ(model_of(3), expected);
}

TEST_F(ConfigFile, DefaultsForOneNetworkDoNotReachAnother) {
  const std::string sources = "\nsources: [{url: a, model: {name: b}}, {url: b, model: {iou: 1}}]";
  const Config named =
      load("source_defaults: {model: {name: a, classes: [car], iou: 0}}" + sources);
  using pipeline::SourceModel;
  EXPECT_EQ(named.sources.at(0).model, (SourceModel{.name = "b", .iou = 0}));
  EXPECT_EQ(named.sources.at(1).model, (SourceModel{.name = "a", .classes = {{"car"}}, .iou = 1}));
  const Config unnamed = load("source_defaults: {model: {confidence: 0}}" + sources);
  EXPECT_EQ(unnamed.sources.at(0).model, (SourceModel{.name = "b", .confidence = 0}));
  EXPECT_EQ(load("source_defaults: {model: {confidence: 0}}" + sources, {.confidence = "1"})
                .sources.at(0)
                .model->confidence,
            1);
}

TEST_F(ConfigFile, TheDefaultModelIsLeftOutWhenEverySourceNamesAnother) {
  const std::string two = "sources: [{url: a, model: {name: a}}, {url: b, model: {name: b}}";
  const Config config = load(two + "]\nmodel: {confidence: 0.5}");
  EXPECT_EQ(config.model.name, "a");
  EXPECT_EQ(pipeline::resolve(config.sources.at(1).model, config.model).confidence, 0.5F);
  EXPECT_EQ(load(two + ", c]").model.name, "");
  EXPECT_EQ(load(two + "]\nmodel: {name: c}").model.name, "c");
}

TEST_F(ConfigFile, ReadsFilesAsPeopleSaveThem) {
  const Config clean = load("device: cpu\npipeline:\n  batch: 8\n  graph: false\n");
  for (const char* text :
       {"\xEF\xBB\xBF"
        "device: cpu\r\npipeline:\r\n  batch: 8\r\n  graph: false\r\n",
        "device: cpu\rpipeline:\r  batch: 8\r  graph: false",
        "---\nDevice: CPU\nPIPELINE: {Batch: \"8\", graph: No, lanes: AUTO}\n---\n",
        R"({"device": "cpu", "pipeline": {"batch": 8.0, "graph": "false"}})"}) {
    EXPECT_EQ(load(text), clean) << text;
  }
  EXPECT_EQ(load("# nothing\n"), Config{});
}

TEST_F(ConfigFile, ErrorsNameTheLineTheKeyAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"sources:\n- a\n- b\n- url: c\n  fps: -5",
       "5: sources[2].fps: expected a positive number, got -5"},
      {"\npipeline:\n  bacth: 8", "3: pipeline.bacth: unknown key; did you mean batch?"},
      {"pipeline:\nbatch: 8", "2: batch: unknown key; did you mean pipeline.batch?"},
      {"device: cpu\nDevice: cuda", "2: Device: duplicate key; the first is on line 1"},
      {"pipeline: {batch: 1.5}",
       "1: pipeline.batch: expected auto or a whole number from 1 to 256, got 1.5"},
      {"pipeline: {decoder: []}",
       "1: pipeline.decoder: expected auto, gpu, cpu or both, got a list"},
      {"pipeline: {write_combined: true, transfer: managed}",
       "1: pipeline.write_combined: only pinned and mapped memory can be write-combined, not "
       "managed"},
      {"model:\n  iou: 0,5", "2: model.iou: expected a number from 0 to 1, got 0,5"},
      {"model: {iou: nan}", "1: model.iou: expected a number from 0 to 1, got nan"},
      {"model: {name: a, path: b}", "1: model.path: give the model's name or its path, not both"},
      {"model: {size: [640, 0]}",
       "1: model.size[1]: expected a whole number from 1 to 8192, got 0"},
      {"model: {size: 640x}",
       "1: model.size: expected auto, or a width and a height from 1 to 8192, such as [640, 384], "
       "got 640x"},
      {"model: {class_confidence: {car: 50}}",
       "1: model.class_confidence.car: expected a number from 0 to 1, got 50"},
      {"sources: [{url: a, model: {precision: int8}}]",
       "1: sources[0].model.precision: expected fp16 or fp32, got int8"},
      {"sources: [{url: a, model: b.onnx}]",
       "1: sources[0].model: expected keys and values, such as {name: yolox-s} or {path: "
       "best.onnx}, got b.onnx"},
      {"classifiers: [{name: a}]",
       "1: classifiers[0]: a classifier needs a path: that of its ONNX file"},
      {"classifiers:\n- {name: a, path: a}\n- {name: A, path: b}",
       "3: classifiers[1]: an earlier classifier is named A too"},
      {"classifiers: [{mean: [124, 116, 104]}]",
       "1: classifiers[0].mean[0]: expected a number from 0 to 1 (divide one for pixels of 0 to "
       "255 by 255), got 124"},
      {"sources: [{url: a, classifiers: [b]}]\nclassifiers: [{name: a, path: a}]",
       "1: sources[0].classifiers: there is no classifier named b; the config's `classifiers` has "
       "a"},
      {"sources:\n- {name: a, url: a}\n- {name: a, url: b}",
       "3: sources[1].name: sources[0] already has this name"},
      {"sources: [{name: a}]",
       "1: sources[0]: a source needs a url: a camera's URL, or the path of a file or a folder"},
      {"sources: rtsp://u:secret@cam", "1: sources: expected a list, got rtsp://cam"},
      {"sinks: [{type: file}]", "1: sinks[0]: a file sink needs a path"},
      {"device: cpu\n---\ndevice: cpu", "3: a second YAML document starts here; a config has one"},
      {"a: &a [*a]", "1: an alias cannot refer to the value that holds it"},
      {"- a", "1: expected keys and values, such as `device: auto`"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_EQ(refusal(text), "site.yaml:" + message);
  }
}

TEST_F(ConfigFile, SyntaxErrorsSayWhatCannotBeSeen) {
  EXPECT_TRUE(refusal("model:\n\tiou: 0.5\n").ends_with("not tabs"));
  EXPECT_TRUE(refusal("model:\n  name:\u00A0a\n  iou: 0.5\n").ends_with("a plain one"));
  EXPECT_TRUE(refusal("model: {name: ${NAME}}").ends_with("in quotes"));
}

TEST_F(ConfigFile, AMistypedPasswordIsRefusedUnseen) {
  for (const char* line :
       {"password:QQ", "password :QQ", "Password=QQ", "password = QQ", "password QQ", "pasword:QQ",
        "paswordQQ", "tokenQQ", "password:Q.Q@QQ: QQ", "password\uFF1AQQ", "password:\u00A0QQ",
        "\"password:QQ\"", "token:QQ", "pw:QQ", "pasword: QQ", "password: *QQ",
        "password: \"a\\QQ\"", "password: @QQ", "password: a${QQ}"}) {
    for (const char* form :
         {"sources:\n- url: a\n  {}\n", "sources:\n- url: a\n  {}\n  fps: 1\n",
          "sources:\n- url: a\n{}\n", "sources: [{{url: a, {}}}]", "source_defaults:\n  {}\n",
          "http:\n  {}\n", "sinks:\n- type: mqtt\n  url: mqtt://a\n  {}\n"}) {
      const std::string text = fmt::format(fmt::runtime(form), line);
      const std::string message = refusal(text);
      EXPECT_TRUE(message.starts_with("site.yaml:")) << text << message;
      EXPECT_EQ(message.find('Q'), message.npos) << text << message;
    }
  }
}

TEST_F(ConfigFile, APasswordInTheWrongPlaceIsRefusedUnseen) {
  for (const char* text :
       {"sources:\n- url: rtsp://a/1\n    password:QQ",
        "sources:\n- name: a\n    password QQ\n  url: a", "sources:\n- rtsp://a/1\n- password:QQ",
        "sources:\n- url: \"a\n  password: QQ\"", "sources:\n- name: a\n    pass:QQ\n  url: a",
        "sources: [{url: rtsp://a/1 password=QQ}]", "sources:\n- url: a\n  tags:\n    password: QQ",
        "sources:\n- url: a\n  password:\n  QQ\n", "sources: [{url: a, password, QQ}]",
        "model:\n  class_confidence:\n    password: QQ",
        "model: {path: 'https:/me:QQ QQ@a/m.onnx'}",
        "sinks: [{type: file, path: 'mqtt//me:QQ@a'}]"}) {
    const std::string message = refusal(text);
    EXPECT_TRUE(message.starts_with("site.yaml:")) << text << message;
    EXPECT_EQ(message.find('Q'), message.npos) << text << message;
  }
  for (const char* assignment :
       {"password:QQ", "sources[0].password QQ", "sources[0].password:QQ=QQ",
        "sources.password:QQ=QQ", "source_defaults=password:QQ"}) {
    const std::string message = refusal("sources: [a]", {.assignments = {assignment}});
    EXPECT_TRUE(message.starts_with("--set: ")) << message;
    EXPECT_EQ(message.find('Q'), message.npos) << message;
  }
  const Config meant = load(
      "sources:\n- url: a\n  name: 'my password:1'\n  password: a password:1\n  tags: {pass: "
      "north}");
  EXPECT_EQ(meant.sources.at(0).camera.password.reveal(), "a password:1");
}

TEST_F(ConfigFile, AMistypedUrlLosesItsPasswordAndAFileKeepsItsName) {
  folder.write("me:b@cam", "");
  const Config config = load("sources: ['rtsp:/me:b@cam', 'me:b@cam', 'me:c@cam']");
  EXPECT_EQ(config.sources, (std::vector<pipeline::SourceOptions>{
                                {"rtsp:/***@cam", folder.path() / "rtsp:/***@cam"},
                                {"me:b@cam", folder.path() / "me:b@cam"},
                                {"***@cam", folder.path() / "***@cam"}}));
  const std::string file = folder.path() / "me:b@cam";
  EXPECT_EQ(load("", {.sources = {file, "me:b@cam"}}).sources,
            (std::vector<pipeline::SourceOptions>{{file, file}, {"***@cam", "***@cam"}}));
}

TEST_F(ConfigFile, ExpandsVariablesWithoutShowingThem) {
  setenv("SACCADE_TEST_VALUE", "/secret: #1", 1);
  EXPECT_EQ(load("annotate: ${SACCADE_TEST_VALUE}/$${x}").annotate, "/secret: #1/${x}");
  EXPECT_EQ(load("", {.annotate = "${x}"}).annotate, "${x}");
  EXPECT_EQ(refusal("device: ${SACCADE_TEST_VALUE}"),
            "site.yaml:1: device: expected auto, cpu, cuda or cuda:N, got ${SACCADE_TEST_VALUE}");
  EXPECT_EQ(refusal("device: ${SACCADE_TEST_UNSET}"),
            "site.yaml:1: device: the environment variable SACCADE_TEST_UNSET is not set");
}

TEST_F(ConfigFile, RefusesWhatIsTooLarge) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    bomb +=
        fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  EXPECT_NE(refusal(bomb).find("too large"), std::string::npos);
  EXPECT_EQ(refusal("a: " + std::string(100, '[') + std::string(100, ']')),
            "site.yaml:1: nested more than 16 deep");
  EXPECT_EQ(refusal(std::string(file_size_limit + 1, '#')),
            "site.yaml: larger than the limit of 4.0 MB");
}

TEST_F(ConfigFile, FlagsBeatSetWhichBeatsTheFile) {
  const Config config = load(
      "model: {name: yolox-s, confidence: 0.1, iou: 0.1}\n"
      "sources: [{url: a, fps: 1}]\nsinks: [{type: stdout}, {type: file, path: x}]",
      {.assignments = {"model.confidence=0.2", "Model.IOU=0.25", "sources[0].tags={a: b}",
                       "model.classes=car, bus", "annotate=a #1: b"},
       .output = "o.jsonl",
       .model = "m.onnx",
       .confidence = "0.5",
       .fps = "3"});
  EXPECT_EQ(config.model, (model::ModelOptions{"", "m.onnx", "", "", 0.5F, 0.25F, {"car", "bus"}}));
  EXPECT_EQ(config.sources.at(0),
            (pipeline::SourceOptions{"a", folder.path() / "a", 3, 0, result::Tags{{"a", "b"}}}));
  EXPECT_EQ(config.sinks, (std::vector<sink::SinkOptions>{{"file", "o.jsonl"}}));
  EXPECT_EQ(config.annotate, "a #1: b");
}

TEST_F(ConfigFile, SourcesOnTheCommandLineReplaceTheFilesAndTakeItsDefaults) {
  const Config config = load("sources: [a]\nsource_defaults: {fps: 2}", {.sources = {"b"}});
  EXPECT_EQ(config.sources, (std::vector<pipeline::SourceOptions>{{"b", "b", 2}}));
}

TEST_F(ConfigFile, ErrorsInFlagsNameTheFlag) {
  EXPECT_EQ(refusal("", {.fps = "0"}), "--fps: expected a positive number, got 0");
  EXPECT_EQ(refusal("", {.assignments = {"pipeline.lane=2"}}),
            "--set: pipeline.lane: unknown key; did you mean lanes?");
  EXPECT_EQ(refusal("sources: [a]", {.assignments = {"sources[5].fps=2"}}),
            "--set: sources[5].fps: expected an index from 0 to 1, got 5");
  EXPECT_EQ(refusal("", {.assignments = {"batch"}}),
            "--set: expected KEY=VALUE, such as pipeline.batch=8, got batch");
}

TEST_F(ConfigFile, ADamagedFileIsReadOrRefusedWithItsName) {
  const std::string original = read_text_file(annotated_file, file_size_limit);
  constexpr std::string_view symbols = "{}[]:,&*!|>'\"#-?%$\t\n a0";
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string text = original;
    for (int change = 0; change < 4; ++change) {
      text[random() % text.size()] = symbols[random() % symbols.size()];
    }
    const std::string message = refusal(text);
    refused += message.starts_with("site.yaml:") ? 1 : 0;
    ASSERT_TRUE(message.starts_with("site.yaml:") || message == "nothing was thrown") << message;
  }
  EXPECT_GT(refused, 50);
  EXPECT_TRUE(refusal(",").starts_with("site.yaml:1: not valid YAML"));
}

}  // namespace
}  // namespace saccade::config
