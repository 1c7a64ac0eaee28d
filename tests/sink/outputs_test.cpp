#include "sink/outputs.h"

#include <gtest/gtest.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "sink/annotate/annotation_sink.h"
#include "sink/records/record_sink.h"
#include "sink/resume/overwrite_guard.h"
#include "support/temporary_folder.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

FrameResult frame_of(std::size_t source) {
  return {std::make_shared<Source>(Source{source, std::to_string(source)})};
}

// Writes down what it is asked to do, and fails on its second frame if told to.
class NotingAnnotator : public video::Annotator {
 public:
  NotingAnnotator(std::string& notes, bool fails) : notes_(notes), fails_(fails) {}

  void write(const Frame& /*frame*/, Overlay /*overlay*/) override {
    if (fails_ && !notes_.empty()) {
      throw Error("no room");
    }
    notes_ += "frame ";
  }
  void finish() override { notes_ += "finish"; }

 private:
  std::string& notes_;
  bool fails_;
};

TEST(Outputs, OneSinksFaultLeavesTheOthersWriting) {
  const TemporaryFolder folder;
  const fs::path good = folder.path() / "new" / "records.jsonl";
  std::array<std::string, 3> notes;
  Outputs outputs;
  outputs.add([] { return std::make_unique<RecordSink>("/dev/full", RunInfo{}); });
  outputs.add([&] {
    const auto make = [&](const Source& source, bool /*restarted*/) {
      return std::make_unique<NotingAnnotator>(notes.at(source.id), source.id == 1);
    };
    return std::make_unique<AnnotationSink>(make, std::set<std::string>{"0", "1", "2"});
  });
  outputs.add([&] { return std::make_unique<RecordSink>(good, RunInfo{}); });
  for (std::size_t count = 0; count < 9; ++count) {
    outputs.write(outputs.format(frame_of(count % 3)));
  }
  outputs.end({frame_of(0).source});
  outputs.flush();
  EXPECT_EQ(split_lines(read_file(good, 10'000)).size(), 11);
  outputs.close();
  EXPECT_EQ(outputs.failures(), 2);
  EXPECT_EQ(notes[0], "frame frame frame finish");
  EXPECT_EQ(notes[1], "frame ");
  EXPECT_EQ(notes[2], "frame frame frame finish");
}

// A frame that is renumbered after format() shows when its record was formatted.
TEST(Outputs, FormatsAFrameAheadForAllSinksAndItsEventsOnceTheyHaveIds) {
  const TemporaryFolder folder;
  const std::array paths{folder.path() / "first.jsonl", folder.path() / "second.jsonl"};
  Outputs outputs;
  for (const fs::path& path : paths) {
    outputs.add([&] { return std::make_unique<RecordSink>(path, RunInfo{}); });
  }
  FrameResult result = frame_of(0);
  result.model = std::make_shared<ModelInfo>();
  outputs.write(outputs.format(result));
  result.frame.index = 1;
  result.events.emplace_back();
  FrameRecords records = outputs.format(result);
  result.frame.index = 2;
  result.events[0].id = "late";
  outputs.write(std::move(records));
  outputs.close();
  for (const fs::path& path : paths) {
    const std::vector<std::string> lines = split_lines(read_file(path, 10'000));
    EXPECT_NE(lines.at(2).find(R"("frame":1,)"), std::string::npos) << lines[2];
    EXPECT_NE(lines.at(3).find(R"("id":"late")"), std::string::npos) << lines[3];
  }
}

TEST(AnnotationSink, HoldsASourceUntilItsVideoIsClosed) {
  std::string notes;
  std::string at_release;
  AnnotationSink sink(
      [&](const Source&, bool) { return std::make_unique<NotingAnnotator>(notes, false); }, {"0"});
  sink.write(frame_of(0));
  sink.end({frame_of(0).source, InFlightToken(&notes, [&](const void*) { at_release = notes; })});
  sink.close();
  EXPECT_EQ(at_release, "frame finish");
}

TEST(AnnotationSink, GivesARestartedSourceAnotherVideoAndALaterOneNone) {
  std::array<std::string, 3> notes;
  const auto make = [&](const Source& source, bool restarted) {
    notes.at(source.id) = restarted ? "again " : "first ";
    return std::make_unique<NotingAnnotator>(notes.at(source.id), false);
  };
  AnnotationSink sink(make, {"0"});
  sink.write(frame_of(0));
  sink.end({frame_of(0).source});
  sink.write(frame_of(1));
  sink.write({std::make_shared<Source>(Source{2, "0"})});
  sink.close();
  EXPECT_EQ(notes, (std::array<std::string, 3>{"first frame finish", "", "again frame finish"}));
}

TEST(OverwriteGuard, KnowsAFileUnderEveryName) {
  const TemporaryFolder folder;
  const fs::path& root = folder.path();
  const fs::path input = folder.write("clip", "video");
  fs::create_symlink("clip", root / "soft");
  fs::create_hard_link(input, root / "hard");
  fs::create_symlink("later", root / "dangling");
  fs::create_directory_symlink(".", root / "here");
  OverwriteGuard guard;
  guard.add_input(input, "the source");
  guard.add_output(root / "later", "the output");
  for (const char* name : {"clip", "./clip", "soft", "hard", "here/clip", "missing/../clip",
                           "later", "dangling", "here/later"}) {
    EXPECT_THROW(guard.add_output(root / name, "the output"), UsageError) << name;
  }
  EXPECT_THROW(guard.add_input(root / "later", "the source"), UsageError);
  EXPECT_NO_THROW(guard.add_input(root / "hard", "the source"));
  guard.add_output("/dev/null", "the output");
  EXPECT_NO_THROW(guard.add_output("/dev/null", "the output"));
}

}  // namespace
}  // namespace saccade::sink
