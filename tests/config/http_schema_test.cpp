#include <gtest/gtest.h>

#include <cstdlib>

#include "base/error.h"
#include "config/document.h"
#include "config/sections.h"
#include "support/thrown.h"

namespace saccade::config {
namespace {

using Mode = HttpOptions::Mode;

HttpOptions read(const std::string& text) {
  const Node root = parse_document(text, {"site/saccade.yaml", true});
  Config config;
  read_http(Value(root, "http"), config);
  return config.http;
}

bool refuses(const std::string& text, std::string_view words) {
  return thrown<UsageError>([&] { read(text); }).find(words) != std::string::npos;
}

TEST(HttpSchema, ReadsEveryFormOfAnAddress) {
  const auto address = [](const std::string& given) {
    const HttpOptions options = read("{token: t, listen: '" + given + "'}");
    EXPECT_EQ(options.mode, Mode::on);
    return options.host + " " + std::to_string(options.port);
  };
  EXPECT_EQ(address("10.0.0.1:80"), "10.0.0.1 80");
  EXPECT_EQ(address("[::1]:0"), "::1 0");
  EXPECT_EQ(address(" LocalHost:9000"), "localhost 9000");
  EXPECT_EQ(address("9000"), "127.0.0.1 9000");
  EXPECT_EQ(address(":9000"), "0.0.0.0 9000");
  EXPECT_EQ(address("on"), "127.0.0.1 8470");
  EXPECT_EQ(read("listen: Off").mode, Mode::off);
  EXPECT_EQ(read("listen: false").mode, Mode::off);
  EXPECT_EQ(read("listen: auto"), HttpOptions());
}

TEST(HttpSchema, RefusesWhatIsNoAddress) {
  for (const std::string given : {"localhost", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1",
                                  "::1:80", "[x]:80", "http://127.0.0.1:80", "127.0.0.1:80/"}) {
    EXPECT_TRUE(refuses("listen: '" + given + "'", ":1: http.listen: expected")) << given;
  }
}

TEST(HttpSchema, NeedsATokenOrAnOptOutBeyondLoopback) {
  for (const std::string host : {"0.0.0.0", "[::]", "", "192.0.2.1", "127.example.com"}) {
    const std::string listen = "listen: '" + host + ":80'\n";
    EXPECT_TRUE(refuses(listen, "set http.token")) << host;
    EXPECT_TRUE(refuses(listen + "token:\nallow_unauthenticated: no", "set http.token")) << host;
    EXPECT_NO_THROW(read(listen + "token: t"));
    EXPECT_NO_THROW(read(listen + "allow_unauthenticated: true"));
  }
  EXPECT_NO_THROW(read("listen: 127.8.9.10:80"));
}

TEST(HttpSchema, RefusesABadTokenWithoutShowingIt) {
  setenv("SACCADE_TEST_EMPTY", "", 1);
  EXPECT_TRUE(refuses("token: ${SACCADE_TEST_EMPTY}", "the token is empty"));
  EXPECT_TRUE(refuses("token: \"hunter2\\0\"", "printable ASCII"));
  EXPECT_FALSE(refuses("token: \"hunter2\\0\"", "hunter2"));
  EXPECT_EQ(read("token: \"hunter2\\n\"").token.reveal(), "hunter2");
}

TEST(HttpSchema, ReadsListsAndSingleValuesAlike) {
  const HttpOptions options =
      read("{allowed_schemes: ['RTSP://', srt], allowed_folders: clips, allowed_hosts: NVR.lan}");
  EXPECT_EQ(options.allowed_schemes, (std::vector<std::string>{"rtsp", "srt"}));
  EXPECT_EQ(options.allowed_folders, std::vector<std::filesystem::path>{"site/clips"});
  EXPECT_EQ(options.allowed_hosts, std::vector<std::string>{"nvr.lan"});
  EXPECT_TRUE(refuses("allowed_schemes: [file]", "use http.allowed_folders"));
  EXPECT_TRUE(refuses("allowed_hosts: ['nvr.lan:80']", "without a port"));
}

}  // namespace
}  // namespace saccade::config
