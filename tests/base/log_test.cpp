#include "base/log.h"

#include <gtest/gtest.h>
#include <regex.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/log_output.h"
#include "base/secrets/secrets.h"

namespace saccade::log {
namespace {

std::string logged(Format format, Level level, std::string_view message) {
  set_format(format);
  ::testing::internal::CaptureStderr();
  write(level, message);
  set_format(Format::text);
  return ::testing::internal::GetCapturedStderr();
}

bool matches(const std::string& text, const char* pattern) {
  regex_t compiled{};
  EXPECT_EQ(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
  const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

TEST(Log, AJsonLineIsValidWhateverTheMessageHolds) {
  const std::string line = logged(Format::json, Level::warning, "a \"b\"\\\n\xff{}\u00e9");
  EXPECT_TRUE(matches(line, R"(^\{"time":"[0-9]{4}(-[0-9]{2}){2}T[0-9:]{8}\.[0-9]{6}Z",)")) << line;
  EXPECT_EQ(line.substr(line.find(',')),
            ",\"level\":\"warning\",\"message\":\"a \\\"b\\\"\\\\\\n\ufffd{}\u00e9\"}\n");
}

TEST(Log, NoFormatShowsASecret) {
  const Secret token("s3cr3t\ttoken");
  for (const Format format : {Format::text, Format::json}) {
    const std::string line = logged(format, Level::error, "rtsp://me:pw@cam/a: s3cr3t\ttoken!");
    EXPECT_NE(line.find("rtsp://cam/a: ***!"), line.npos) << line;
  }
}

TEST(Log, LinesBelowTheLevelAreLeftOut) {
  EXPECT_EQ(logged(Format::json, Level::debug, "detail"), "");
}

// It reads only after all has been logged, so a writer that waited for it would never end.
[[noreturn]] void flood_an_unread_pipe() {
  constexpr int lines = 20'000;
  std::array<int, 2> ends{};
  const int original = dup(STDERR_FILENO);
  if (pipe(ends.data()) != 0 || dup2(ends[1], STDERR_FILENO) < 0) {
    std::_Exit(2);
  }
  start_queue();
  for (int line = 1; line < lines; ++line) {
    info("line {}", line);
  }
  error("the last word");
  std::FILE* reader = fdopen(ends[0], "r");
  std::int64_t written = 0;
  std::int64_t said_to_be_dropped = 0;
  for (std::array<char, 200> line{}; std::fgets(line.data(), line.size(), reader) != nullptr;) {
    const std::string text = line.data();
    if (text.find("dropped here") != text.npos) {
      said_to_be_dropped += std::stoi(text.substr(text.rfind(' ')));
    } else if (++written; text.ends_with("error: the last word\n")) {
      break;
    }
  }
  dprintf(original, "%ld lines, %ld unsaid, %s", written + dropped_lines(),
          dropped_lines() - said_to_be_dropped, dropped_lines() > 0 ? "some dropped" : "");
  std::_Exit(0);
}

TEST(Log, AStalledReaderCostsTheOldestLinesAndIsToldHowMany) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(flood_an_unread_pipe(), testing::ExitedWithCode(0),
              "20000 lines, 0 unsaid, some dropped");
}

TEST(Log, QueuedLinesAreWrittenBeforeAnExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fail = [] {
    start_queue();
    for (int line = 0; line < 5000; ++line) {
      info("line {}", line);
    }
    error("the last word");
    std::exit(1);
  };
  EXPECT_EXIT(fail(), testing::ExitedWithCode(1), "the last word");
}

}  // namespace
}  // namespace saccade::log
