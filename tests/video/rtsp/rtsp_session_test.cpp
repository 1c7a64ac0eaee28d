#include "video/rtsp/rtsp_session.h"

#include <gmock/gmock.h>

#include <utility>

#include "support/thrown.h"

namespace saccade::video {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::StartsWith;

const std::string video_lines = "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n";

// The server's side, by hand. Each call returns what the client then sends.
struct Talk {
  explicit Talk(const std::string& url = "rtsp://me:word@cam/live?a=b")
      : session(parse_stream_url(url, {}), {}, 0,
                {.playing = [] {}, .frame = [this](AVPacket&, const VideoStream&) { ++frames; }},
                now) {}

  std::string sent() { return std::exchange(session.outgoing(), {}); }

  std::string reply(const std::string& headers = "", const std::string& body = "",
                    const std::string& status = "200 OK") {
    sent();
    session.receive("RTSP/1.0 " + status + "\r\n" + headers +
                        "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body,
                    now);
    return sent();
  }

  void play(const std::string& lines = "", const std::string& setup = "Session: 7\r\n") {
    reply("Public: PLAY, GET_PARAMETER\r\n");
    reply("", lines + video_lines);
    reply(setup);
    reply();
  }

  void interleave(const std::string& packet, char channel) {
    session.receive("$"s + channel + '\0' + char(packet.size()) + packet, now);
  }

  // A tenth of a second each.
  std::string stream(int count, char channel = 0) {
    for (; count > 0; --count, ++number, now += 100ms) {
      interleave(write_rtp({96, true, number, number * 9000U, 1, "\x65\x88\x80"}), channel);
      if (now >= session.next_tick()) {
        session.tick(now);
      }
    }
    return sent();
  }

  TimePoint now;
  std::uint16_t number = 0;
  int frames = 0;
  RtspSession session;
};

TEST(RtspSession, SetsUpTheUrlThatTheDescriptionLeadsTo) {
  struct Case {
    std::string base, session_control, control, expected;
  };
  for (const Case& one :
       std::vector<Case>{{"", "", "", "rtsp://cam:554/live?a=b"},
                         {"", "*", "track1", "rtsp://cam:554/live?a=b/track1"},
                         {"rtsp://10.0.0.1/x/", "", "track1", "rtsp://10.0.0.1/x/track1"},
                         {"rtsp://cam/x", "", "*", "rtsp://cam/x"},
                         {"/x/", "", "a b", "rtsp://cam:554/x/a%20b"},
                         {"nonsense", "", "t", "rtsp://cam:554/live?a=b/t"},
                         {"rtsp://cam/x", "rtsp://cam/y", "t", "rtsp://cam/y/t"},
                         {"rtsp://cam/x", "", "rtsp://other/z", "rtsp://other/z"}}) {
    Talk talk;
    talk.reply("", "", "501 Not Implemented");
    EXPECT_THAT(talk.reply("Content-Base: " + one.base + "\r\n",
                           "a=control:" + one.session_control + "\r\n" + video_lines +
                               "a=control:" + one.control + "\r\n"),
                StartsWith("SETUP " + one.expected + " RTSP/1.0\r\n"));
  }
}

TEST(RtspSession, ReadsOnlyTheChannelThatTheServerChose) {
  Talk talk;
  talk.play("", "Transport: RTP/AVP/TCP;interleaved=6-7\r\n");
  talk.stream(5, 0);
  EXPECT_EQ(talk.frames, 0);
  talk.stream(5, 6);
  EXPECT_EQ(talk.frames, 5);
}

TEST(RtspSession, KeepsAShortSessionAliveWhateverTheServerAnswers) {
  Talk talk;
  talk.play("", "Session: abc ; Timeout=2\r\n");
  const std::string first = talk.stream(10);
  EXPECT_THAT(first, StartsWith("GET_PARAMETER "));
  EXPECT_THAT(first, HasSubstr("Session: abc\r\n"));
  EXPECT_THAT(talk.reply("", "", "400 Bad Request"), StartsWith("OPTIONS "));
  EXPECT_EQ(talk.reply("", "", "400 Bad Request"), "");
  EXPECT_THAT(talk.stream(10), StartsWith("OPTIONS "));
  EXPECT_THAT(talk.reply("WWW-Authenticate: Basic\r\n", "", "401 No"),
              HasSubstr("Basic bWU6d29yZA=="));
  talk.session.receive("OPTIONS * RTSP/1.0\r\nCSeq: 5\r\n\r\n", talk.now);
  EXPECT_EQ(talk.sent(), "RTSP/1.0 200 OK\r\nCSeq: 5\r\n\r\n");
  EXPECT_EQ(talk.frames, 20);
}

const std::string goodbye = "\x81\xcb\0\1\0\0\0\1"s;

TEST(RtspSession, EndsARecordingAtItsGoodbyeOrWhenAllOfItHasCome) {
  using Ending = std::function<void(Talk&)>;
  const Ending says_so = [](Talk& talk) { talk.interleave(goodbye, 1); };
  const Ending closes = [](Talk& talk) { talk.session.hang_up(); };
  const Ending falls_silent = [](Talk& talk) { talk.session.tick(talk.now + 11s); };
  const auto ends = [](const std::string& range, int frames, const Ending& ending) {
    Talk talk;
    talk.play("a=range:" + range + "\r\n");
    talk.stream(frames);
    try {
      ending(talk);
    } catch (const CameraError&) {
      return false;
    }
    return talk.session.has_ended();
  };
  for (const Ending& ending : {says_so, closes, falls_silent}) {
    EXPECT_TRUE(ends("npt=0-5", 50, ending));
    EXPECT_FALSE(ends("npt=0-", 50, ending));
    EXPECT_FALSE(ends("npt=0-5", 200, ending)) << "it is live, whatever it says";
  }
  EXPECT_TRUE(ends("npt=0-5", 20, says_so));
  EXPECT_FALSE(ends("npt=0-5", 20, closes));
  EXPECT_FALSE(ends("npt=0-5", 20, falls_silent));
}

TEST(RtspSession, SaysWhyNoVideoComes) {
  Talk stray;
  stray.play();
  stray.interleave(write_rtp({.payload_type = 98, .payload = "abc"}), 0);
  EXPECT_THAT(thrown<CameraError>([&] { stray.session.tick(stray.now + 10s); }),
              HasSubstr("payload type 98"));

  Talk refused;
  refused.reply();
  EXPECT_THAT(thrown<CameraError>([&] { refused.reply("", "", "453 Not Enough Bandwidth"); }),
              HasSubstr("DESCRIBE with 453 Not Enough Bandwidth"));

  Talk deaf;
  EXPECT_THAT(thrown<CameraError>([&] { deaf.session.tick(deaf.session.next_tick()); }),
              HasSubstr("open_timeout"));
}

}  // namespace
}  // namespace saccade::video
