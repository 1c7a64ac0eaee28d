#include "video/network/stream_url.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/thrown.h"
#include "video/camera/camera_error.h"

namespace saccade::video {
namespace {

std::string text_of(const std::string& url, const std::string& username = "",
                    const std::string& password = "") {
  return parse_stream_url(url, {.username = username, .password = Secret(password)}).text;
}

std::string refusal(const std::string& url, const std::string& username = "",
                    const std::string& password = "") {
  return thrown<CameraError>([&] { text_of(url, username, password); });
}

TEST(StreamUrl, TakesCredentialsFromTheKeysBeforeTheUrl) {
  const std::string expected = "http://me:p%40:%2F%23%3F%25%2B%20x@host:554/a?b=c";
  EXPECT_EQ(text_of("http://host:554/a?b=c", "me", "p@:/#?%+ x"), expected);
  EXPECT_EQ(text_of("HTTP://me:p%40%3a%2F%23%3F%25+%20x@host:554/a?b=c "), expected);
  EXPECT_EQ(text_of("http://me:old@host:554/a?b=c", "", "p@:/#?%+ x"), expected);
  EXPECT_EQ(text_of("http://me:p@ss%@[::1]/a b"), "http://me:p%40ss%25@[::1]/a%20b");
  EXPECT_EQ(text_of("http://host/a@b.m3u8"), "http://host/a@b.m3u8");
}

TEST(StreamUrl, KeepsRtspsCredentialsApartWhateverTheirLength) {
  const std::string password(3000, '#');
  const StreamUrl url =
      parse_stream_url("rtsps://m%65:old@[::1]/a", {.password = Secret(password)});
  EXPECT_EQ(url.text, "rtsps://[::1]:322/a");
  EXPECT_EQ(url.username, "me");
  EXPECT_EQ(url.password.reveal(), password);
  EXPECT_EQ(redirected(url, "rtsps://other/b").value().password, url.password);
  EXPECT_EQ(redirected(url, "rtsps://you:own@other/b").value().password.reveal(), "own");
  for (const char* unfit : {"rtsp://other/b", "https://other/b", "rtsps://"}) {
    EXPECT_FALSE(redirected(url, unfit)) << unfit;
  }
}

TEST(StreamUrl, KnowsCredentialsInThePathAndTheQuery) {
  for (const char* url :
       {"rtsp://host/a?user=me&password=x", "http://host/a?usr=me&PWD=x",
        "rtsp://host/user=me_password=x_channel=1", "srt://host:1?passphrase=x"}) {
    EXPECT_TRUE(parse_stream_url(url, {}).has_credentials) << url;
  }
  EXPECT_FALSE(parse_stream_url("rtsp://host/users/a?channel=1", {}).has_credentials);
}

TEST(StreamUrl, HidesItsOwnPasswordWhileItLives) {
  const StreamUrl url = parse_stream_url("rtsp://me:tiger%2Dlily7@host/a?pwd=marigold99", {});
  EXPECT_EQ(redact("tiger-lily7 or marigold99"), "*** or ***");
}

TEST(StreamUrl, RefusesCredentialsThatLibavWouldCut) {
  EXPECT_NO_THROW(text_of("https://host", "me", std::string(1020, 'x')));
  EXPECT_NE(refusal("https://host", "me", std::string(341, '#')).find("1023 bytes"),
            std::string::npos);
}

TEST(StreamUrl, RefusesWhatIsMalformedWithoutRepeatingIt) {
  for (const char* url :
       {"rtsp://", "rtsp://me:tiger@", "rtsp://me:tiger/lily@host/a", "rtsp://me:a@tiger/lily@host",
        "rtsp://tiger:0", "rtsp://tiger:65536", "rtsp://tiger:", "rtsp://ti ger/a", "rtsp://[tiger",
        "rtsp://host/tiger\r\nCSeq: 1", "srt://tiger", "srt://tiger:9?mode=listener",
        "rtsp://me:tiger%00@host", "rtmp://me:tiger%2F@host/a", "file:///tiger", "udp://tiger:5"}) {
    const std::string message = refusal(url);
    EXPECT_GT(message.size(), 20) << url;
    EXPECT_EQ(message.find("tiger"), std::string::npos) << message;
  }
}

TEST(StreamUrl, UsesAPasswordWithNoUserAsSrtsPassphrase) {
  const Secret password("a long passphrase");
  EXPECT_EQ(parse_stream_url("srt://host:9", {.password = password}).passphrase, password);
  EXPECT_TRUE(parse_stream_url("srt://host:9", {.username = "me", .password = password})
                  .passphrase.empty());
}

TEST(StreamUrl, ReadsBackAnyPasswordThatItHasEncoded) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string password(1 + random() % 30, ' ');
    std::ranges::generate(password, [&] { return static_cast<char>(1 + random() % 255); });
    const std::string url = text_of("http://host/a", "me", password);
    const StreamUrl again = parse_stream_url(url, {});
    EXPECT_EQ(again.text, url);
    EXPECT_GT(std::ranges::count(again.secrets, Secret(password)), 0);
  }
}

}  // namespace
}  // namespace saccade::video
