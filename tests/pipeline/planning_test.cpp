#include <gtest/gtest.h>

#include "base/error.h"
#include "base/secrets/secrets.h"
#include "pipeline/annotation_target.h"
#include "pipeline/sizing/budget.h"
#include "pipeline/sources/source_list.h"
#include "support/temporary_folder.h"

namespace saccade::pipeline {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr std::size_t gigabyte = 1'000'000'000;

std::vector<SourceOptions> expand(const Names& urls) {
  std::vector<SourceOptions> given;
  for (const std::string& url : urls) {
    given.push_back({.url = url});
  }
  return expand_sources(given);
}

Names names_of(const std::vector<SourceOptions>& sources) {
  Names names;
  for (const SourceOptions& source : sources) {
    names.push_back(source.name);
  }
  return names;
}

TEST(Budget, FitsEveryCardFromFourGigabytesUp) {
  for (std::size_t free = 3 * gigabyte; free < 200 * gigabyte; free += gigabyte / 2) {
    const Budget budget = plan_budget({16, 64 * gigabyte, free}, {}, 1000);
    EXPECT_LE(budget.engine + budget.device_pool + budget.open_sources * decoder_memory,
              free / 10 * 9);
    EXPECT_GE(budget.open_sources, free >= 12 * gigabyte ? 32 : 8);
    EXPECT_LT(budget.frames_in_flight, budget.device_pool);
  }
}

TEST(Budget, GivesOneFileTheCoresThatManyWouldShare) {
  const Machine machine{16, 64 * gigabyte, 80 * gigabyte};
  const PipelineOptions options{.decoder = video::DecoderChoice::cpu};
  EXPECT_EQ(plan_budget(machine, options, 1).decoder_threads, 16);
  EXPECT_EQ(plan_budget(machine, options, 100).decoder_threads, 1);
  EXPECT_EQ(plan_budget(machine, {.max_open_sources = 50}, 100).open_sources, 50);
}

TEST(Budget, HoldsFewerFramesInFlightInASmallHostPool) {
  const Budget budget = plan_budget({16, 64 * gigabyte, 80 * gigabyte}, {.host_memory_mb = 200}, 8);
  EXPECT_EQ(budget.host_pool, 200 * megabyte);
  EXPECT_EQ(budget.frames_in_flight, 50 * megabyte);
}

TEST(Budget, KeepsManagedMemoryInsideTheCard) {
  for (const auto decoder : {video::DecoderChoice::cpu, video::DecoderChoice::automatic}) {
    const PipelineOptions options{
        .decoder = decoder, .transfer = {Memory::managed}, .host_memory_mb = 50'000};
    const Budget budget = plan_budget({16, 64 * gigabyte, 4 * gigabyte}, options, 1000);
    const std::size_t decoders =
        decoder == video::DecoderChoice::cpu ? 0 : budget.open_sources * decoder_memory;
    EXPECT_LT(budget.engine + budget.device_pool + decoders + budget.host_pool, 4 * gigabyte);
  }
}

TEST(Url, LosesItsCredentials) {
  EXPECT_EQ(without_credentials("rtsp://user:p@:/#?%+ x@cam:554/a"), "rtsp://cam:554/a");
  EXPECT_EQ(without_credentials("http://cam/a?n=1&Token=abc&b=2"),
            "http://cam/a?n=1&Token=***&b=2");
  EXPECT_EQ(without_credentials("rtsp://cam/user=a_password=b.sdp"), "rtsp://cam/user=***");
  EXPECT_EQ(without_credentials("http://cam/a?password=x@y"), "http://***");
  EXPECT_EQ(without_credentials("clips/me@home.mp4"), "clips/me@home.mp4");
  EXPECT_TRUE(is_url("RTSP://cam"));
  EXPECT_FALSE(is_url("clips/a://b"));
}

TEST(SourceList, WalksFoldersInOrderForMediaAlone) {
  const TemporaryFolder folder;
  for (const char* name : {"b.MP4", "a/z.jpg", "a/y/x.mkv", "notes.txt", ".b.mp4", ".git/c.mp4"}) {
    folder.write(name, "");
  }
  fs::create_directory_symlink(folder.path(), folder.path() / "a" / "loop");
  const std::string root = folder.path().string();
  EXPECT_EQ(names_of(expand({root + "/"})),
            (Names{root + "/a/y/x.mkv", root + "/a/z.jpg", root + "/b.MP4"}));
}

TEST(SourceList, RefusesAFolderWithoutMedia) {
  const TemporaryFolder folder;
  folder.write("notes.txt", "");
  EXPECT_THROW(expand({folder.path()}), UsageError);
}

TEST(SourceList, MakesNamesUniqueAndKeepsThoseThatWere) {
  EXPECT_EQ(names_of(expand({"a", "a", "a#2", "\xFF", "\xFE", "x://u:p@h", "x://h"})),
            (Names{"a", "a#3", "a#2", "\uFFFD", "\uFFFD#2", "x://h", "x://h#2"}));
}

TEST(SourceList, ReadsAListAsPeopleSaveIt) {
  const TemporaryFolder folder;
  const std::string padded = folder.write("padded.mp4 ", "");
  const fs::path list = folder.write("list",
                                     "\xEF\xBB\xBF"
                                     "a.mp4\r\n\r\n# b\r\n  c d.mp4\t\r\n\"e#.mp4\"\r" +
                                         padded);
  EXPECT_EQ(read_source_list(list), (Names{"a.mp4", "c d.mp4", "e#.mp4", padded}));
}

TEST(AnnotationTarget, GivesEachSourceASafeFileOfItsOwn) {
  const std::vector<SourceOptions> sources{{"x/door.mp4"}, {"y/Door.avi"}, {"x/door.mp4#2"},
                                           {"../.."},      {"cam.1:\n"},   {std::string(999, 'n')}};
  EXPECT_EQ(AnnotationTarget("out").files_for(sources),
            (Names{"out/door.annotated.mp4", "out/Door-2.annotated.mp4", "out/door-3.annotated.mp4",
                   "out/_..annotated.mp4", "out/cam.1__.annotated.mp4",
                   "out/" + std::string(200, 'n') + ".annotated.mp4"}));
}

TEST(AnnotationTarget, AFileTakesOneSourceAndIsMp4) {
  const std::vector<SourceOptions> two{{"a"}, {"b"}};
  EXPECT_EQ(AnnotationTarget("o.MP4").files_for(std::span(two).first(1)), Names{"o.MP4"});
  EXPECT_THROW(AnnotationTarget("o.mp4").files_for(two), UsageError);
  EXPECT_THROW(AnnotationTarget("o.avi"), UsageError);
}

}  // namespace
}  // namespace saccade::pipeline
