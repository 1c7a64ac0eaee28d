#include "base/log.h"

#include <gtest/gtest.h>
#include <regex.h>

#include "base/secrets.h"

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

}  // namespace
}  // namespace saccade::log
