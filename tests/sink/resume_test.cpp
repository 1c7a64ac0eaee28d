#include "sink/resume/resume.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "sink/resume/progress_file.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using namespace rig;
using Names = std::set<std::string>;

class Resume : public testing::Test {
 protected:
  Resume() {
    for (const std::string& name : names) {
      origins->sources[name] = {"/clips/" + name, 100, std::make_shared<const Settings>()};
    }
  }

  void rename(const std::string& name, const std::string& other) {
    auto entry = origins->sources.extract(name);
    entry.key() = other;
    origins->sources.insert(std::move(entry));
  }

  // Source N has N frames, and they interleave.
  void run(const Names& finished, bool resume) const {
    for (const SinkOptions& options : sinks) {
      const std::unique_ptr<Sink> sink =
          make_sink(options, {.run = run_info(), .resume = resume, .origins = origins});
      for (std::size_t step = 0; step < names.size(); ++step) {
        for (std::size_t id = step; id < names.size(); ++id) {
          if (!finished.contains(names[id]) && id == step) {
            sink->end({.source = source(id, names[id]),
                       .state = names[id] == failing ? SourceState::failed : SourceState::done,
                       .frames = static_cast<std::int64_t>(id),
                       .damaged = id % 2 == 1});
          } else if (!finished.contains(names[id])) {
            sink->write(frame_with_event(source(id, names[id]), static_cast<std::int64_t>(step)));
          }
        }
      }
      sink->close();
    }
  }

  std::vector<std::string> sorted_lines() const {
    std::string text;
    for (const SinkOptions& options : sinks) {
      text += content_of(options.path);
    }
    std::vector<std::string> lines = split_lines(text);
    std::sort(lines.begin(), lines.end());
    return lines;
  }

  Names resume(const RunInfo& info = run_info()) const {
    Resumption resumption(sinks, info, *origins);
    origins->kept =
        resumption.remove_unfinished([&](const std::string& name) { return name != unreadable; });
    return resumption.finished();
  }

  // Whether both files have lines of the source "e".
  bool has_last_source() const {
    const bool in_records = count_of(R"("source":"e")", content_of(sinks[0].path)) > 0;
    EXPECT_EQ(count_of("\ne,", content_of(sinks[1].path)) > 0, in_records);
    return in_records;
  }

  void expect_refusal(std::string_view cause, const std::string& model = "abc") const {
    const std::vector<std::string> before = sorted_lines();
    const std::string message = thrown<UsageError>([&] { resume({.model_sha256 = model}); });
    EXPECT_EQ(count_of(cause, message), 1) << message;
    EXPECT_EQ(sorted_lines(), before);
  }

  TemporaryFolder folder;
  const std::vector<std::string> names{"empty", "a\uFFFD", "=\"b\",\r\nc", "a\uFFFD#2", "d\\", "e"};
  std::shared_ptr<Origins> origins = std::make_shared<Origins>();
  std::string failing;
  std::string unreadable;
  std::vector<SinkOptions> sinks{file_at(folder.path() / "all.jsonl"),
                                 file_at(folder.path() / "rows.csv")};
};

TEST_F(Resume, FilesCutAnywhereEndUpAsAWholeRunsDo) {
  sinks.push_back(file_at(folder.path() / "events.jsonl"));
  sinks.back().records = {.run = false, .frame = false, .source = false};
  run({}, false);
  const std::vector<std::string> whole = sorted_lines();
  std::mt19937 random(3);
  std::set<std::size_t> counts;
  for (int turn = 0; turn < 60; ++turn) {
    const fs::path& output = sinks[random() % sinks.size()].path;
    const fs::path cut =
        output != sinks[0].path && random() % 2 == 0 ? progress_path(output) : output;
    fs::resize_file(cut, random() % (fs::file_size(cut) + 1));
    const Names finished = resume();
    ASSERT_EQ(resume(), finished);
    counts.insert(finished.size());
    run(finished, true);
    ASSERT_EQ(sorted_lines(), whole) << turn;
  }
  EXPECT_GE(counts.size(), 4);
  EXPECT_EQ(resume(), Names(names.begin(), names.end()));
}

TEST_F(Resume, ASourceWithARecordMissingRunsAgainAndLinksAndModesStay) {
  const fs::path target = folder.write("target", "");
  fs::create_symlink(target, sinks[0].path);
  run({}, false);
  std::string text = content_of(target);
  const std::size_t start = text.find(R"({"type":"frame","source":"e")");
  folder.write("target", text.erase(start, text.find('\n', start) + 1 - start));
  fs::permissions(target, fs::perms::owner_all);
  EXPECT_EQ(resume(), Names(names.begin(), names.end() - 1));
  EXPECT_EQ(count_of(R"("source":"e")", content_of(target)), 0);
  EXPECT_TRUE(fs::is_symlink(sinks[0].path));
  EXPECT_EQ(fs::status(target).permissions(), fs::perms::owner_all);
}

TEST_F(Resume, AFileIsKnownByItsNameOrItsPathUntilItsSizeChanges) {
  run({}, false);
  const std::vector<std::string> whole = sorted_lines();
  origins->sources["empty"].path = "/moved/empty";
  rename("e", "./e");
  EXPECT_EQ(resume().size(), names.size());
  origins->sources["./e"].size.reset();
  EXPECT_TRUE(resume().contains("./e"));
  EXPECT_EQ(sorted_lines(), whole);
  origins->sources["./e"].size = 101;
  EXPECT_EQ(resume(), Names(names.begin(), names.end() - 1));
  EXPECT_FALSE(has_last_source());
}

TEST_F(Resume, AFailedSourcesRecordsStayUntilItCanRunAgain) {
  failing = unreadable = "e";
  run({}, false);
  const std::vector<std::string> whole = sorted_lines();
  run(resume(), true);
  EXPECT_EQ(sorted_lines(), whole);
  const Origin origin = origins->sources.extract("e").mapped();
  resume();
  EXPECT_EQ(sorted_lines(), whole);
  origins->sources["./e"] = origin;
  EXPECT_FALSE(resume().contains("./e"));
  EXPECT_FALSE(has_last_source());
}

TEST_F(Resume, ASourceThatWasCutShortStaysUnlessAnotherMayBeTheSame) {
  for (const SinkOptions& options : sinks) {
    const std::unique_ptr<Sink> sink = make_sink(options, {.run = run_info()});
    sink->write(frame(source(0, "clips/cut.mp4"), 0));
    sink->close();
  }
  const std::vector<std::string> before = sorted_lines();
  resume();
  EXPECT_EQ(sorted_lines(), before);
  origins->sources["other/cut.mp4"].path = "/elsewhere/other/cut.mp4";
  resume();
  EXPECT_EQ(sorted_lines(), before);
  origins->sources["link.mp4"].path = "/elsewhere/clips/cut.mp4";
  resume();
  EXPECT_EQ(sorted_lines().size(), before.size() - sinks.size());
}

TEST_F(Resume, ASourceThatWasCutShortIsNotAnyNewOne) {
  const std::string file = folder.write("cut.mp4", "");
  for (const SinkOptions& options : sinks) {
    const std::unique_ptr<Sink> sink = make_sink(options, {.run = run_info()});
    sink->write(frame(source(0, file), 0));
    sink->write(frame(source(1, "door"), 0));
    sink->close();
  }
  const std::vector<std::string> before = sorted_lines();
  origins->sources["copy"].path = "/backup" + file;
  resume();
  EXPECT_EQ(sorted_lines(), before);
}

TEST_F(Resume, RefusesOtherTypesOfRecord) {
  sinks[0].records = {.event = false};
  run({}, false);
  sinks[0].records.reset();
  expect_refusal("`records` was [run, frame, source], and is its default now");
  sinks[0].records = {.run = false, .frame = false, .source = false};
  run({}, false);
  sinks[0].records->frame = true;
  expect_refusal("`records` was [event], and is [frame, event] now");
}

TEST_F(Resume, ForgetsTheSizeAtWhichAnOutputWasClosed) {
  for (const char* name : {"empty", "e"}) {
    failing = name;
    run({}, false);
    EXPECT_EQ(read_voucher(sinks[1].path).size, fs::file_size(sinks[1].path));
    resume();
    EXPECT_FALSE(read_voucher(sinks[1].path).size);
  }
}

TEST_F(Resume, RefusesOtherSettingsUnlessNoneWereRecorded) {
  const Settings slow{{"fps", "5"}};
  const std::shared_ptr<Origins> known = std::exchange(origins, nullptr);
  run({}, false);
  origins = known;
  origins->settings = slow;
  origins->sources["e"] = {"/other", 1, std::make_shared<const Settings>(slow)};
  EXPECT_EQ(resume().size(), names.size());

  run({}, false);
  origins->sources["e"].settings = std::make_shared<const Settings>();
  expect_refusal("for e, `fps` was 5, and is its default now");
  origins->sources.erase("e");
  origins->settings = {{"fps", "5"}, {"zones", digest("a")}};
  expect_refusal("`zones` has been added");
  sinks.erase(sinks.begin());
  expect_refusal("`zones` has been added");
}

TEST_F(Resume, DeletedOutputsStartAfreshUnlessAnotherHasResults) {
  run({}, false);
  fs::remove(sinks[1].path);
  expect_refusal("does not exist, though");
  fs::remove(sinks[0].path);
  EXPECT_EQ(resume({.model_sha256 = "another"}), Names{});
  EXPECT_FALSE(fs::exists(progress_path(sinks[1].path)));
}

TEST_F(Resume, RefusesFilesThatDoNotMatch) {
  run({}, false);
  expect_refusal("another model, blob", "another");
  const std::string good = content_of(sinks[0].path);
  const std::pair<std::string, std::string> cases[] = {
      {"notes", "did not write it"},
      {"\xEF\xBB\xBF" + good, "did not write it"},
      {good.substr(good.find('\n') + 1), "types of record"},
      {good + "oops\n" + good, "is not a record"},
      {good + R"({"type":"source","source":"x"})" + "\n", "is not a record"},
      {"{\"type\":\"run\",\"format\":2}\n", "a newer version"}};
  for (const auto& [text, cause] : cases) {
    folder.write("all.jsonl", text);
    expect_refusal(cause);
  }
  folder.write("all.jsonl", good);
  fs::remove(progress_path(sinks[1].path));
  expect_refusal("which says what is finished, is missing");
}

TEST_F(Resume, RefusesAFileInUseOrOfCameras) {
  sinks.pop_back();
  const std::unique_ptr<Sink> sink = make_sink(sinks[0], {.run = run_info()});
  expect_refusal("still writing it");
  sink->write(frame(source(0, "door", true), 0));
  sink->close();
  expect_refusal("a daemon's records");
}

TEST_F(Resume, RefusesSinksThatCannotBeReadBack) {
  sinks[0].rotation.bytes = 1000;
  expect_refusal("rotates");
  run({}, false);
  sinks[0].rotation = {};
  expect_refusal("rotates");
  sinks = {file_at("/dev/null")};
  expect_refusal("not a plain file");
  sinks = {{}};
  expect_refusal("standard output");
  sinks = {{.type = "mqtt"}};
  expect_refusal("needs a file");
}

}  // namespace
}  // namespace saccade::sink
