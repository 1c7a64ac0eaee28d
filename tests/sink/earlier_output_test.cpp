#include "sink/resume/earlier_output.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/error.h"
#include "sink/records/csv.h"
#include "sink/resume/progress_file.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using namespace rig;
using namespace std::string_literals;

class EarlierOutput : public testing::Test {
 protected:
  static void write(const SinkOptions& options, bool daemon, bool may_be_live = true) {
    const bool live = daemon && may_be_live;
    RunInfo run = run_info();
    run.id = make_run_id();
    const std::unique_ptr<Sink> sink = make_sink(
        options,
        {.run = run, .daemon = daemon, .origins = daemon ? nullptr : std::make_shared<Origins>()});
    const auto from =
        std::make_shared<Source>(Source{.name = "a,\"Z",
                                        .tags = {{"a", "b"}, {"time", "noon"}},
                                        .when_full = live ? WhenFull::drop : WhenFull::wait});
    for (int index = 0; index < 3; ++index) {
      FrameResult result = frame_with_event(from, index);
      result.events[0].id = run.id + "-1";
      result.frame.time = WallTime{};
      sink->write(result);
    }
    sink->end({.source = from, .time = live ? std::optional(WallTime{}) : std::nullopt});
    sink->close();
  }

  Author author(const std::string& text, OutputKind kind, const std::string& name = "out") const {
    return author_of(folder.write(name, text), kind);
  }

  TemporaryFolder folder;
};

TEST_F(EarlierOutput, OnlyARunOfFilesIsReplacedWhateverItsSinkTook) {
  for (int choice = 0; choice < 32; ++choice) {
    fs::remove_all(folder.path());
    SinkOptions options = file_at(folder.path() / (choice % 16 == 0 ? "out.csv" : "out.jsonl"));
    options.records = {(choice & 1) != 0, (choice & 2) != 0, (choice & 4) != 0, (choice & 8) != 0};
    options.rotation.bytes = choice < 16 ? 0 : 1;
    write(options, false);
    EXPECT_NO_THROW(check_replaceable(options)) << choice;
    write(options, true);
    EXPECT_THROW(check_replaceable(options), UsageError) << choice;
  }
}

TEST_F(EarlierOutput, ADaemonsPartsAreNotALaterRuns) {
  SinkOptions options = file_at(folder.path() / "out.jsonl");
  options.records = {.run = false, .frame = false, .source = false};
  SinkOptions rotating = options;
  rotating.rotation.bytes = 1;
  write(rotating, true);
  write(options, false);
  EXPECT_NO_THROW(check_replaceable(options));
  EXPECT_TRUE(parts_from_files(options.path).empty());
  EXPECT_THROW(check_replaceable(rotating), UsageError);
}

TEST_F(EarlierOutput, ADaemonsRowsOfFilesAreNotARunsNorAreItsParts) {
  const SinkOptions options = file_at(folder.path() / "out.csv");
  SinkOptions rotating = options;
  rotating.rotation.bytes = 1;
  write(options, false);
  write(rotating, true, false);
  EXPECT_THROW(check_replaceable(options), UsageError);
  write(options, false);
  EXPECT_NO_THROW(check_replaceable(options));
  EXPECT_THROW(check_replaceable(rotating), UsageError);
}

TEST_F(EarlierOutput, ARowThatSomeoneHasAddedIsTheirs) {
  const SinkOptions options = file_at(folder.path() / "out.csv");
  write(options, false);
  const std::string ours = content_of(options.path);
  for (const char* row : {"b,0,0.0,,1,1,b,0,1,0,0,1,1,,\r\n", "checked"}) {
    EXPECT_EQ(author(ours + row, OutputKind::csv, "out.csv"), Author::other) << row;
  }
  // As a kill leaves it.
  fs::resize_file(progress_path(options.path), content_of(progress_path(options.path)).find('\n'));
  EXPECT_EQ(author(ours, OutputKind::csv, "out.csv"), Author::files);
  for (const char* row : {"\n", "checked\r\n", "total,,,,,,,,3,,,,,,\r\n"}) {
    EXPECT_EQ(author(ours + row, OutputKind::csv, "out.csv"), Author::other) << row;
  }
}

TEST_F(EarlierOutput, AnOutputCutAnywhereIsStillOurs) {
  for (const char* name : {"out.jsonl", "out.csv"}) {
    const SinkOptions options = file_at(folder.path() / name);
    write(options, false);
    for (std::uintmax_t size = fs::file_size(options.path); size > 0; --size) {
      fs::resize_file(options.path, size);
      ASSERT_EQ(author_of(options.path, kind_of(options)), Author::files) << name << size;
    }
  }
}

TEST_F(EarlierOutput, RecordsWithNoMarkAreToldByWhatTheyHold) {
  const std::string run = R"({"type":"run","id":"1","model":{"name":"m"}})"
                          "\n";
  const std::string event = R"({"type":"event","source":"a","time":"1Z"})"
                            "\n";
  const std::string end = R"({"type":"source","source":"a","state":"done"})"
                          "\n";
  const std::string header = std::string(byte_order_mark) + csv_header({});
  const std::pair<std::string, Author> cases[] = {
      {run + event + end, Author::files},
      {run + end + std::string(99, '\0') + end, Author::files},
      {header, Author::files},
      {header + "a,0,0.0,,1,1,b,0,1,0,0,1,1,,\r\n", Author::unmarked},
      {run + end + run + end, Author::daemon},
      {run + R"({"type":"source","source":"a","time":"1Z"})" + "\n", Author::daemon},
      {header + "a,0,0.0,1Z,1,1\r\n", Author::daemon},
      {run + event, Author::unmarked},
      {event + end, Author::unmarked},
      {run + end + "my notes\n", Author::other},
      {run + end + "my notes", Author::other},
      {R"({"type":"run","id":"mine"})"s + "\n", Author::other},
      {csv_header({}), Author::other},
      {std::string(byte_order_mark).append(csv_columns) + ",checked\r\n", Author::other},
      {"my,data\n1,2\n", Author::other}};
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(author(text, OutputKind::json_lines), expected) << text;
  }
  EXPECT_EQ(author(run + end, OutputKind::trace), Author::other);
}

TEST_F(EarlierOutput, AVideoWithNoMarkNeedsOurEncodingAndOurName) {
  const std::string start = "\0\0\0\x10"s + "ftypisom\0\0\2\0\0\0\0\0mdat"s;
  const std::string ours = start + "x264 me=dia subme=1 psy=1 bframes=0 crf=23.0 qcomp";
  const std::string theirs = start + "x264 me=hex subme=7 psy=1 bframes=3 crf=23.0 qcomp";
  EXPECT_EQ(author(ours, OutputKind::video, "a.annotated.mp4"), Author::files);
  EXPECT_EQ(author(ours, OutputKind::video, "a.mp4"), Author::unmarked);
  EXPECT_EQ(author(theirs, OutputKind::video, "a.annotated.mp4"), Author::other);
}

TEST_F(EarlierOutput, EmptyFilesPipesAndDevicesAreNobodys) {
  const fs::path pipe = folder.path() / "pipe";
  mkfifo(pipe.c_str(), 0600);
  for (const fs::path& path :
       {folder.write("empty", ""), pipe, fs::path("/dev/null"), folder.path() / "missing"}) {
    EXPECT_EQ(author_of(path, OutputKind::video), Author::nobody) << path;
  }
  folder.write("notes", "mine");
  EXPECT_EQ(author_of(folder.path() / "missing/../notes", OutputKind::csv), Author::other);
}

}  // namespace
}  // namespace saccade::sink
