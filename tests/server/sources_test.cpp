#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>
#include <thread>

#include "base/files.h"
#include "server/api/added_sources.h"
#include "server/api/json_tree.h"
#include "server/api/source_body.h"
#include "server/http/http.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

// Nothing here opens a URL.
namespace saccade::server {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using pipeline::SourceOptions;

std::string camera(const std::string& name, const std::string& more = "") {
  return R"({"name": ")" + name + R"(", "url": "rtsp://camera.example/1")" + more + "}";
}

int status_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const HttpError& error) {
    return error.status();
  } catch (const UsageError&) {
    return 400;
  }
  return 200;
}

class Body : public testing::Test {
 protected:
  int status_for(const std::string& url, const std::string& more = "") const {
    return status_of([&] { parse_source_body(R"({"url": ")" + url + '"' + more + "}", config); });
  }

  std::string refusal(const std::string& body) const {
    return thrown<Error>([&] { parse_source_body(body, config); });
  }

  TemporaryFolder folder;
  config::Config config;
};

TEST_F(Body, TakesTheDefaultsButNeitherTheirCredentialsNorVariables) {
  config.source_defaults.fps = 5;
  config.source_defaults.camera.username = "viewer";
  config.source_defaults.camera.password = Secret("hunter2");
  const SourceOptions source = parse_source_body(
      "\xEF\xBB\xBF"
      R"({"URL": "rtsp://u:p@camera.example/1", "tags": {"a": "${HOME}"}, "max_frames": "7"})",
      config);
  EXPECT_EQ(source.name, "rtsp://camera.example/1");
  EXPECT_EQ(source.fps, 5);
  EXPECT_EQ(source.max_frames, 7);
  EXPECT_EQ(source.tags, (result::Tags{{"a", "${HOME}"}}));
  EXPECT_EQ(source.camera.username, "");
  EXPECT_TRUE(source.camera.password.empty());
}

TEST_F(Body, NamesThePlaceAndTheCauseAndQuotesNoPassword) {
  EXPECT_EQ(refusal(camera("a", R"(, "fps": -5)")),
            "body: fps: expected a positive number, got -5");
  EXPECT_EQ(refusal(camera("a", R"(, "NAME": "b")")), "body: NAME: duplicate key");
  EXPECT_EQ(refusal(R"({"password": "hunter2)"), "body: not valid JSON at byte 22");
  EXPECT_EQ(refusal(std::string(100'000, '[')), "body: nested more than 8 deep");
  EXPECT_EQ(refusal(R"({"url": "rtsp://camera.example/\r\nX: y"})"),
            "body: url: it holds a line break or another control character");
  for (const std::string& body :
       {camera("a", R"(, "password": "hunter2\u0000")"), camera("a") + '\0' + "hunter2",
        std::string(R"({"url": "u:hunter2@camera.example/1"})"),
        std::string(R"({"url": "ftp://u:hunter2@camera.example/1"})"),
        std::string(R"({"url": "u:hunter2@camera.example/\u0000"})"),
        std::string(R"("rtsp://u:hunter2@camera.example/1")")}) {
    EXPECT_TRUE(refusal(body).starts_with("body: ")) << body;
    EXPECT_EQ(refusal(body).find("hunter2"), std::string::npos) << refusal(body);
  }
}

TEST_F(Body, TakesOnlyAllowedSchemes) {
  EXPECT_EQ(status_for("RTSPS://camera.example/1"), 200);
  for (const char* url : {"http://camera.example/", "file:///a.mp4", "file:a.mp4", "pipe:0",
                          "concat:a.mp4|b.mp4", "crypto+rtsp://camera.example/", "-", "/a.mp4"}) {
    EXPECT_EQ(status_for(url), 403) << url;
  }
  config.http.allowed_schemes = {"http"};
  EXPECT_EQ(status_for("http://camera.example/"), 200);
  EXPECT_EQ(status_for("rtsp://camera.example/"), 403);
}

TEST_F(Body, TakesOnlyPlainFilesThatAreReallyInsideAnAllowedFolder) {
  const fs::path inside = fs::canonical(folder.write("clips/a.mp4", "video"));
  const fs::path clips = inside.parent_path();
  const fs::path outside = folder.write("clips-private/b.mp4", "video");
  fs::create_symlink(outside, clips / "link.mp4");
  fs::create_symlink(outside.parent_path(), clips / "door");
  fs::create_symlink(clips, folder.path() / "alias");
  ASSERT_EQ(mkfifo((clips / "pipe.mp4").c_str(), 0600), 0);
  config.http.allowed_folders = {folder.path() / "absent", folder.path() / "alias/"};

  EXPECT_EQ(parse_source_body(R"({"url": "a.mp4"})", config).url, inside);
  EXPECT_EQ(status_for(inside), 200);
  for (const std::string url :
       {"link.mp4", "door/b.mp4", "door/none.mp4", "../clips-private/b.mp4", "../none.mp4"}) {
    EXPECT_EQ(status_for(url), 403) << url;
  }
  EXPECT_EQ(status_for(outside), 403);
  EXPECT_EQ(status_for("file://" + inside.string()), 403);
  for (const std::string url : {"none.mp4", "pipe.mp4", ".", "none/../link.mp4"}) {
    EXPECT_EQ(status_for(url), 400) << url;
  }
  EXPECT_EQ(status_for("rtsps://camera.example/", R"(, "ca_file": "a.mp4")"), 200);
  EXPECT_EQ(status_for("rtsps://camera.example/", R"(, "CA_file": "link.mp4")"), 403);
}

TEST_F(Body, ConfinesAModelsFilesButTrustsThoseOfTheDefaults) {
  const fs::path inside = fs::canonical(folder.write("models/a.onnx", "model"));
  const fs::path outside = folder.write("b.onnx", "model");
  fs::create_symlink(outside, inside.parent_path() / "link.onnx");
  config.http.allowed_folders = {inside.parent_path()};
  config.source_defaults.model.edit().path = outside;
  const auto model_of = [&](const std::string& keys) {
    return parse_source_body(camera("a", R"(, "Model": )" + keys), config).model;
  };
  EXPECT_EQ(model_of(R"({"iou": 0.5})")->path, outside);
  EXPECT_EQ(model_of(R"({"PATH": "a.onnx", "labels": "a.onnx"})"),
            (pipeline::SourceModel{.path = inside, .labels = inside}));
  for (const char* keys : {R"({"path": "link.onnx"})", R"({"Labels": "../b.onnx"})"}) {
    EXPECT_EQ(status_of([&] { model_of(keys); }), 403) << keys;
  }
  for (const char* keys : {R"({"path": "none.onnx"})", R"({"name": "../b.onnx"})"}) {
    EXPECT_EQ(status_of([&] { model_of(keys); }), 400) << keys;
  }
  EXPECT_EQ(
      refusal(camera("a", R"(, "classifiers": ["make"])")),
      "body: classifiers: there is no classifier named make; the config's `classifiers` has none");
}

TEST_F(Body, RefusesPlaylistsWhateverTheyAreCalled) {
  config.http.allowed_folders = {folder.path()};
  folder.write("hls.mp4", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n../a.ts\n");
  folder.write("concat.mp4", "ffconcat version 1.0\nfile a.mp4\n");
  EXPECT_EQ(status_for("hls.mp4"), 403);
  EXPECT_EQ(status_for("concat.mp4"), 403);
}

TEST_F(Body, SurvivesDamageAndIsStoredAsItWasGiven) {
  const std::string whole =
      camera("d\\u00f6r\\n", R"(, "fps": 2.5e0, "loop": false, "tags": {"a": null, "b": "1"},)"
                             R"("zones": [{"name": "z", "points": [[0, 0], [1, 0], [1, 1]]}])");
  std::mt19937 random(3);
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string body = whole;
    body[random() % body.size()] = whole[random() % whole.size()];
    if (status_of([&] { parse_source_body(body, config); }) == 200) {
      std::string stored;
      append_json(stored, parse_settings(body));
      ASSERT_EQ(parse_source_body(stored, config), parse_source_body(body, config)) << body;
      ++accepted;
    }
  }
  EXPECT_GT(accepted, 100);
}

class Added : public testing::Test {
 protected:
  Added() { restart(); }

  void restart() {
    running.clear();
    added.emplace(SourceStore(folder.path(), 0));
    reload();
  }

  void reload() { added->configure(std::make_shared<const config::Config>(config), apply_all); }

  Names names() const {
    Names found;
    std::ranges::transform(running, std::back_inserter(found), &SourceOptions::name);
    return found;
  }

  TemporaryFolder folder;
  const fs::path file = folder.path() / "sources.json";
  config::Config config;
  std::vector<SourceOptions> running;
  double most_fps = 100;
  const AddedSources::ApplyAll apply_all = [this](std::vector<SourceOptions> sources) {
    if (std::ranges::any_of(sources, [&](const auto& one) { return one.fps > most_fps; })) {
      throw UsageError("too fast");
    }
    running = std::move(sources);
  };
  const AddedSources::Apply apply = [this](const service::SourceChange& change) {
    EXPECT_EQ(change.gone.size() + change.put.size(), 1U);
    const service::WantedSources wanted({}, running);
    apply_all(wanted.added(wanted.trimmed(change)));
  };
  std::optional<AddedSources> added;
};

TEST_F(Added, KeepsAPasswordOnlyForTheSameServer) {
  const auto password_at = [&](const std::string& url, bool patches) {
    added->put("a", camera("a", R"(, "password": "hunter2")"), apply);
    const std::string body = R"({"url": ")" + url + R"("})";
    patches ? added->patch("a", body, apply) : void(added->put("a", body, apply));
    return running.at(0).camera.password.reveal();
  };
  for (const bool patches : {true, false}) {
    EXPECT_EQ(password_at("rtsp://Camera.example/2?x=1", patches), "hunter2");
    for (const char* other :
         {"rtsp://other.example/1", "rtsp://camera.example:555/1", "rtsps://camera.example/1",
          "rtsp://camera.example@other.example/1", "rtsp://camera.example/@other.example/1",
          "rtsp://other.example/@camera.example/1", "rtsp://camera.example.other.example/1"}) {
      EXPECT_EQ(password_at(other, patches), "") << other;
    }
  }
}

TEST_F(Added, KeepsTheCredentialsOfAUrlThatIsSentBackAsItWasShown) {
  added->put("a", R"({"url": "rtsp://u:hunter2@camera.example/1"})", apply);
  std::string shown;
  append_json(shown, public_settings(added->snapshot("a").entries.at(0)->settings));
  EXPECT_EQ(shown, R"({"url":"rtsp://camera.example/1","name":"a"})");
  added->put("a", shown, apply);
  EXPECT_EQ(running.at(0).url, "rtsp://u:hunter2@camera.example/1");
}

TEST_F(Added, PatchMergesMapsAndNullReturnsToTheDefault) {
  config.source_defaults.fps = 5;
  reload();
  added->add(camera("a", R"(, "fps": 9, "password": "p", "tags": {"x": "1", "y": "2"})"), apply);
  added->patch("a", R"({"fps": null, "password": null, "tags": {"x": null, "Y": "3"}})", apply);
  EXPECT_EQ(running.at(0).fps, 5);
  EXPECT_EQ(running.at(0).tags, (result::Tags{{"Y", "3"}}));
  EXPECT_TRUE(running.at(0).camera.password.empty());
}

TEST_F(Added, LeavesNoTraceOfAChangeThatTheServiceRefuses) {
  added->add(camera("a"), apply);
  const std::string before = read_file(file, 1000);
  EXPECT_EQ(status_of([&] { added->patch("a", R"({"fps": 200})", apply); }), 400);
  EXPECT_EQ(status_of([&] { added->add(camera("b", R"(, "fps": 200)"), apply); }), 400);
  EXPECT_EQ(read_file(file, 1000), before);
  EXPECT_EQ(added->snapshot().entries.size(), 1U);
}

TEST_F(Added, StartsTheOthersAndKeepsOneThatTheServiceNoLongerTakes) {
  added->add(camera("a"), apply);
  added->add(camera("b", R"(, "fps": 50)"), apply);
  added->add(camera("c"), apply);
  most_fps = 10;
  restart();
  EXPECT_EQ(names(), (Names{"a", "c"}));
  EXPECT_EQ(added->snapshot("b").entries.at(0)->refusal, "too fast");
  added->remove("a", apply);
  most_fps = 100;
  restart();
  EXPECT_EQ(names(), (Names{"b", "c"}));
}

TEST_F(Added, RunsNothingThatItCouldNotStore) {
  fs::create_directory(file.string() + ".partial");
  EXPECT_EQ(status_of([&] { added->add(camera("a"), apply); }), 503);
  EXPECT_EQ(names(), Names{});
}

TEST_F(Added, NeverOverwritesADamagedOrNewerFile) {
  for (const std::string text : {"", "[]", R"({"version": 1, "sources": [{"na)",
                                 R"({"version": 1, "sources": [1]})", R"({"version": 2})"}) {
    folder.write("sources.json", text);
    restart();
    const std::string message = thrown<HttpError>([&] { added->add(camera("a"), apply); });
    EXPECT_TRUE(message.starts_with(file.string())) << message;
    EXPECT_EQ(message.find("newer") != message.npos, text.find('2') != text.npos) << message;
    EXPECT_EQ(read_file(file, 1000), text);
  }
  folder.write("sources.json", R"({"version": 1, "sources": [)" + camera("b") + "]}");
  reload();
  EXPECT_EQ(names(), Names{"b"});
}

TEST_F(Added, TwoOnOneFolderLoseNothingOfEachOther) {
  const std::string large = R"(, "password": ")" + std::string(2000, 'x') + '"';
  const auto add_many = [&](const std::string& prefix) {
    const auto ignore = [](const auto&) {};
    AddedSources own(SourceStore(folder.path(), 0));
    own.configure(std::make_shared<const config::Config>(), ignore);
    for (int number = 0; number < 15; ++number) {
      own.add(camera(prefix + std::to_string(number), large), ignore);
    }
    own.remove(prefix + "0", ignore);
  };
  std::thread other(add_many, "a");
  add_many("b");
  other.join();
  EXPECT_EQ(status_of([&] { added->add(camera("a1"), apply); }), 409);
  restart();
  EXPECT_EQ(running.size(), 28U);
  EXPECT_TRUE(SourceStore(folder.path(), 1).read().empty());
}

}  // namespace
}  // namespace saccade::server
