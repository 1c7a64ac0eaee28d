#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <random>
#include <set>

#include "base/error.h"
#include "sink/descriptor.h"
#include "sink/records/background_sink.h"
#include "sink/records/csv.h"
#include "sink/records/stamped_files.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using namespace rig;

constexpr std::string_view run_record = R"({"type":"run")";
constexpr std::string_view frame_record = R"({"type":"frame")";
constexpr std::string_view event_record = R"({"type":"event")";

// While it lives, no file may grow past this size, as if the disk were full.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~SizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

class FileSinks : public testing::Test {
 protected:
  static std::unique_ptr<Sink> open(const SinkOptions& options, bool daemon) {
    return make_sink(options, {.run = run_info(), .daemon = daemon});
  }

  void write_frames(const SinkOptions& options, bool daemon, int count) const {
    const std::unique_ptr<Sink> sink = open(options, daemon);
    for (int index = 0; index < count; ++index) {
      sink->write(frame(clip, index));
    }
    sink->close();
  }

  // In the order in which they were written.
  std::vector<std::string> rotated_contents() const {
    const std::set<fs::path> paths(fs::directory_iterator(folder.path()), {});
    std::vector<std::string> contents;
    contents.reserve(paths.size());
    for (const fs::path& each : paths) {
      contents.push_back(content_of(each));
    }
    return contents;
  }

  Descriptor make_unread_pipe() const {
    mkfifo(path.c_str(), 0600);
    return Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  }

  static std::string drain(const Descriptor& pipe, const Sink& sink) {
    std::string text;
    EXPECT_TRUE(eventually([&] {
      const bool all_written = sink.status()->waiting == 0;
      std::array<char, 65536> block{};
      for (ssize_t count = 0; (count = read(pipe.get(), block.data(), block.size())) > 0;) {
        text.append(block.data(), count);
      }
      return all_written;
    }));
    return text;
  }

  TemporaryFolder folder;
  fs::path path = folder.path() / "out.jsonl";
  std::shared_ptr<const Source> clip = source(0, "clip");
  std::shared_ptr<const Source> camera = source(1, "door", true);
};

TEST_F(FileSinks, TakeOnlyTheTypesAskedFor) {
  SinkOptions options = file_at(path);
  options.records = {.run = false, .frame = false, .model = false};
  const std::unique_ptr<Sink> sink = open(options, false);
  sink->write(frame_with_event(clip, 0));
  sink->change_model({});
  sink->end({.source = clip, .events = {{.id = "last"}}});
  sink->close();
  const std::string text = content_of(path);
  EXPECT_EQ(count_of("\n", text), 3);
  EXPECT_EQ(count_of(event_record, text), 2);
  EXPECT_LT(text.find("last"), text.find("done"));
}

TEST_F(FileSinks, RotationBySizeLosesNothingAndStartsEachFileWithTheRun) {
  for (const auto& [daemon, bytes] : {std::pair{false, 2000}, {true, 3000}, {true, 50}}) {
    fs::remove_all(folder.path());
    write_frames(file_at(path), daemon, 100);
    const std::string whole = content_of(path);
    const std::string opening = whole.substr(0, whole.find('\n') + 1);
    fs::remove(path);
    SinkOptions options = file_at(path);
    options.rotation = {.bytes = static_cast<std::uint64_t>(bytes), .keep = 1000};
    write_frames(options, daemon, 100);
    std::string joined = opening;
    for (const std::string& content : rotated_contents()) {
      ASSERT_TRUE(content.starts_with(opening));
      EXPECT_TRUE(std::ssize(content) <= bytes || count_of("\n", content) == 2);
      joined += content.substr(opening.size());
    }
    EXPECT_EQ(joined, whole);
  }
}

TEST_F(FileSinks, RotationKeepsTheNewestAndNoOtherFileIsTouched) {
  const fs::path other = folder.write("out-2026.jsonl", "mine");
  SinkOptions options = file_at(path);
  options.rotation = {.bytes = 1, .keep = 2};
  write_frames(options, true, 10);
  const std::vector<std::string> contents = rotated_contents();
  ASSERT_EQ(contents.size(), 4);
  EXPECT_EQ(content_of(other), "mine");
  EXPECT_EQ(count_of(R"("frame":7)", contents[0] + contents[1]), 1);
  EXPECT_EQ(count_of(R"("frame":9)", contents[3]), 1);
}

TEST_F(FileSinks, PartsNamedByAClockThatWasAheadAreStillTheOldest) {
  const fs::path ahead = folder.write("out-29991231T235959.000009Z.jsonl", "old");
  SinkOptions options = file_at(path);
  options.rotation = {.bytes = 1, .keep = 3};
  write_frames(options, true, 6);
  EXPECT_FALSE(fs::exists(ahead));
  const std::vector<std::string> contents = rotated_contents();
  ASSERT_EQ(contents.size(), 4);
  for (std::size_t index = 0; index < contents.size(); ++index) {
    EXPECT_EQ(count_of(R"("frame":)" + std::to_string(index + 2), contents[index]), 1);
  }
}

TEST_F(FileSinks, AFileFromTheFutureIsNotRotated) {
  write_frames(file_at(path), true, 1);
  fs::last_write_time(path, fs::last_write_time(path) + std::chrono::hours(24 * 900));
  SinkOptions options = file_at(path);
  options.rotation = {.seconds = 6e7};
  write_frames(options, true, 1);
  EXPECT_EQ(count_of(frame_record, content_of(path)), 2);
}

TEST_F(FileSinks, ARunOfFilesKeepsAllItsPartsAndNoneOfAnEarlierRuns) {
  SinkOptions options = file_at(path);
  options.rotation = {.bytes = 1, .keep = 2};
  for (const std::size_t frames : {10, 6}) {
    write_frames(options, false, static_cast<int>(frames));
    EXPECT_EQ(rotated_contents().size(), frames);
  }
  const fs::path history = folder.write("out-20200101T000000.000000Z.jsonl", "not ours");
  write_frames(file_at(path), false, 1);
  EXPECT_EQ(stamped_files(path), std::vector{fs::canonical(history)});
}

TEST_F(FileSinks, NothingIsReplacedUntilASourceHasOpened) {
  const SinkOptions rows = file_at(folder.path() / "rows.csv");
  SinkOptions parts = file_at(path);
  parts.rotation = {.bytes = 1};
  const auto run = [&](const SinkOptions& options, int frames) {
    const std::unique_ptr<Sink> sink = open(options, false);
    sink->end({.source = source(2, "mistyped"), .state = SourceState::failed});
    sink->flush();
    for (int index = 0; index < frames; ++index) {
      sink->write(frame(clip, index));
    }
    sink->close();
  };
  run(parts, 0);
  EXPECT_EQ(count_of("mistyped", content_of(path)), 1);
  for (const SinkOptions& options : {rows, parts}) {
    write_frames(options, false, 3);
    const std::vector<std::string> before = rotated_contents();
    run(options, 0);
    EXPECT_EQ(rotated_contents(), before);
    run(options, 1);
    EXPECT_EQ(count_of("clip", content_of(options.path)), 1);
  }
  EXPECT_EQ(count_of("mistyped", content_of(stamped_files(path).at(0))), 1);
}

TEST_F(FileSinks, AFileOfAnEarlierPeriodIsRotatedAndTheNextNamesTheNewModel) {
  write_frames(file_at(path), true, 1);
  const std::string old = content_of(path);
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(2));
  SinkOptions options = file_at(path);
  options.rotation = {.bytes = 400, .seconds = 3600};
  const std::unique_ptr<Sink> sink = open(options, true);
  sink->change_model({.name = "newer"});
  sink->write(frame(clip, 0, 10));
  sink->close();
  const std::vector<std::string> contents = rotated_contents();
  ASSERT_EQ(contents.size(), 3);
  EXPECT_EQ(contents[0], old);
  EXPECT_TRUE(contents[2].starts_with(run_record));
  EXPECT_EQ(count_of("newer", contents[2]), 1);
}

TEST_F(FileSinks, ADaemonAppendsAndMendsOnlyATornRecord) {
  const std::string whole = R"({"type":"event","source":"{"})";
  const std::string zeros(5000, '\0');
  const std::pair<std::string, std::string> cases[] = {
      {whole + "\n", whole + "\n"},
      {whole, whole + "\n"},
      {whole + "\nmine", whole + "\nmine\n"},
      {"1}\n" + whole, "1}\n" + whole + "\n"},
      {zeros, zeros + "\n"},
      {R"({"type":"fr)", ""},
      {whole + "\n{\"type\":\"frame\",\"d\":[{\"a\":\"}\"}", whole + "\n"}};
  for (const auto& [before, kept] : cases) {
    folder.write("out.jsonl", before);
    write_frames(file_at(path), true, 1);
    EXPECT_TRUE(content_of(path).starts_with(kept + std::string(run_record))) << before;
  }
}

TEST_F(FileSinks, ADaemonAddsRowsOnlyUnderItsOwnHeader) {
  const SinkOptions options = file_at(folder.path() / "out.csv");
  write_frames(options, true, 1);
  write_frames(options, true, 2);
  EXPECT_EQ(count_of(csv_header({}), content_of(options.path)), 1);
  EXPECT_EQ(count_of("clip,", content_of(options.path)), 3);
}

TEST_F(FileSinks, ADaemonAddsNothingToAFileOfAnotherKind) {
  const std::string rows = std::string(byte_order_mark) + csv_header({.attributes = true});
  const std::array<std::string, 3> cases[] = {
      {"out.csv", "a,b\n1,2", "something else"},
      {"out.csv", rows, "other columns"},
      {"out.jsonl", rows, "something else"},
      {"out.jsonl", "mine\n", "something else"},
      {"out.jsonl", "{\"type\":\"event\",\"user\":1}\n", "something else"}};
  for (const auto& [name, text, cause] : cases) {
    const SinkOptions options = file_at(folder.write(name, text));
    const SinkContext strict{.run = run_info(), .daemon = true, .must_open = true};
    EXPECT_EQ(count_of(cause, thrown<Error>([&] { make_sink(options, strict); })), 1) << text;
    EXPECT_FALSE(open(options, true)->status()->healthy);
    EXPECT_EQ(content_of(options.path), text);
  }
}

TEST_F(FileSinks, ADaemonsEventsWaitForAFileThatCannotOpenYet) {
  const fs::path obstacle = folder.write("logs", "not a folder");
  const Descriptor holder(::open(folder.write("out.jsonl", "").c_str(), O_RDONLY));
  ASSERT_EQ(flock(holder.get(), LOCK_EX), 0);
  for (const fs::path& file : {obstacle / "out.jsonl", path}) {
    const std::unique_ptr<Sink> sink = open(file_at(file), true);
    sink->write(frame_with_event(camera, 0));
    EXPECT_FALSE(sink->status()->healthy);
    EXPECT_EQ(sink->status()->waiting, 2);
    ASSERT_TRUE(file == path ? flock(holder.get(), LOCK_UN) == 0 : fs::remove(obstacle));
    ASSERT_TRUE(eventually([&] { return sink->status()->delivered == 2; }));
    EXPECT_TRUE(sink->status()->healthy);
    EXPECT_TRUE(content_of(file).starts_with(run_record));
    EXPECT_EQ(count_of(event_record, content_of(file)), 1);
  }
}

TEST_F(FileSinks, ADaemonsFileThatNeverOpenedHasFailed) {
  const std::unique_ptr<Sink> sink = open(file_at(folder.write("logs", "") / "out.jsonl"), true);
  sink->write(frame(camera, 0));
  EXPECT_THROW(sink->close(), Error);
  EXPECT_EQ(sink->status()->dropped, 1);
}

TEST_F(FileSinks, DaemonsShareAFileUnlessOneRotatesIt) {
  SinkOptions options = file_at(path);
  const std::unique_ptr<Sink> first = open(options, true);
  EXPECT_TRUE(open(options, true)->status()->healthy);
  EXPECT_EQ(count_of("still writing", thrown<Error>([&] { open(options, false); })), 1);
  options.rotation.bytes = 1000;
  EXPECT_FALSE(open(options, true)->status()->healthy);
}

TEST_F(FileSinks, ABlockedPipeLosesCamerasFramesBeforeTheirEvents) {
  const Descriptor pipe = make_unread_pipe();
  BackgroundSink sink(file_at(path), run_info(), 200'000);
  for (int index = 0; index < 3000; ++index) {
    sink.write(index % 10 == 0 ? frame_with_event(camera, index) : frame(camera, index));
  }
  EXPECT_GT(sink.status()->dropped, 2000);
  const std::string text = drain(pipe, sink);
  EXPECT_EQ(count_of(event_record, text), 300);
  EXPECT_EQ(count_of(frame_record, text) + sink.status()->dropped, 3000);
  EXPECT_EQ(sink.status()->delivered + sink.status()->dropped, 3300);
  EXPECT_TRUE(sink.status()->healthy);
}

TEST_F(FileSinks, ABlockedPipeHoldsFilesBackAndNeverACamera) {
  const Descriptor pipe = make_unread_pipe();
  BackgroundSink sink(file_at(path), run_info(), 10'000);
  const InFlightToken of_file = std::make_shared<int>();
  const InFlightToken of_camera = std::make_shared<int>();
  for (int index = 0; index < 2000; ++index) {
    FrameResult result = frame(index % 2 == 0 ? clip : camera, index);
    result.token = index % 2 == 0 ? of_file : of_camera;
    sink.write(result);
  }
  EXPECT_GT(of_file.use_count(), 100);
  EXPECT_EQ(of_camera.use_count(), 1);
  EXPECT_FALSE(sink.status()->healthy);
  EXPECT_EQ(count_of(R"("source":"clip")", drain(pipe, sink)), 1000);
  EXPECT_TRUE(eventually([&] { return of_file.use_count() == 1; }));
}

TEST_F(FileSinks, APipeThatNobodyOpensDoesNotKeepADaemonFromClosing) {
  mkfifo(path.c_str(), 0600);
  const std::unique_ptr<Sink> sink = open(file_at(path), true);
  sink->write(frame(camera, 0));
  sink->close();
  EXPECT_EQ(sink->status()->dropped, 1);
}

TEST_F(FileSinks, ADaemonOutlastsAFullDiskWithWholeLines) {
  const std::unique_ptr<Sink> sink = open(file_at(path), true);
  {
    const SizeLimit limit(1000);
    for (int index = 0; index < 50; ++index) {
      sink->write(frame(camera, index));
    }
    ASSERT_TRUE(eventually([&] { return !sink->status()->healthy; }));
  }
  ASSERT_TRUE(eventually([&] { return sink->status()->delivered == 50; }));
  const std::string text = content_of(path);
  EXPECT_EQ(count_of(frame_record, text), 50);
  EXPECT_EQ(count_of("}\n", text), 51);
  EXPECT_EQ(count_of(R"({"type")", text), 51);
}

TEST_F(FileSinks, ADaemonStartsANewFileWhenItsOwnIsMoved) {
  const std::unique_ptr<Sink> sink = open(file_at(path), true);
  fs::rename(path, folder.path() / "moved");
  EXPECT_TRUE(eventually([&] {
    sink->write(frame(camera, 0));
    return content_of(path).starts_with(run_record);
  }));
}

TEST(Csv, FieldsAreQuotedAndNeverFormulas) {
  EXPECT_EQ(csv_field("a b-c"), "a b-c");
  EXPECT_EQ(csv_field("a,\"b\""), R"("a,""b""")");
  EXPECT_EQ(csv_field("=1"), "'=1");
  EXPECT_EQ(csv_field(" \"@a"), R"("' ""@a")");
  EXPECT_EQ(csv_field("a;-1\n+2"), "\"a;'-1\n'+2\"");
  EXPECT_EQ(csv_field("caf\xE9"), "caf\uFFFD");
}

TEST(Csv, AFieldGivesItsTextBack) {
  constexpr std::string_view letters = "a'\"=,; \r\n\t";
  std::mt19937 random(5);
  for (int turn = 0; turn < 5000; ++turn) {
    std::string text(random() % 7, ' ');
    for (char& letter : text) {
      letter = letters[random() % letters.size()];
    }
    ASSERT_EQ(csv_text(csv_field(text)), text);
  }
}

}  // namespace
}  // namespace saccade::sink
