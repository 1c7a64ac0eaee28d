#include "video/camera/camera.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/http_server.h"
#include "support/temporary_folder.h"
#include "video/packets/packet.h"
#include "video/packets/packet_feed.h"
#include "video/watched_camera.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using enum CameraState;

const CameraOptions eager{.reconnect_min = 0.001, .reconnect_max = 0.001};

bool mentions(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

std::string endless(const std::string& body, const std::string& type = "video/mp2t") {
  return "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: " + type + "\r\n\r\n" + body;
}

class CameraTest : public testing::Test {
 protected:
  fs::path clip(const std::string& name, const Clip& options = {}) const {
    return write_clip(folder_.path() / name, options);
  }

  static CameraProbe probe(const std::string& url, const CameraOptions& camera = {}) {
    return probe_camera({.name = "door", .url = url, .camera = camera}, cpu_resources());
  }

  TemporaryFolder folder_;
};

TEST_F(CameraTest, TellsCamerasFromRecordings) {
  for (const char* url : {"rtsp://host/a.mp4", "http://host/live.m3u8", "http://host/a?x=b.mp4",
                          "https://host/video.mjpg", "nonsense://host"}) {
    EXPECT_TRUE(is_camera(url, {})) << url;
  }
  for (const char* url : {"a.mp4", "HTTP://u:p@host/A.MP4?token=1", "https://host/b/c.jpg#d"}) {
    EXPECT_FALSE(is_camera(url, {})) << url;
    EXPECT_TRUE(is_camera(url, {.loop = true})) << url;
    EXPECT_TRUE(is_camera(url, {.realtime = true})) << url;
  }
}

TEST_F(CameraTest, LoopsAFileAndLosesNothingWhenItNeedNotBeRealTime) {
  WatchedCamera camera(
      {.url = clip("a.mp4"), .camera = {.loop = true, .realtime = false}}, cpu_resources(),
      [](std::size_t seen) { std::this_thread::sleep_for(seen == 5 ? 600ms : 0ms); });
  camera.wait_for_frames(100);
  const auto seen = camera.finish();
  EXPECT_EQ(seen.states, (std::vector{connecting, running, stopped}));
  EXPECT_EQ(seen.could_wait, seen.frames.size());
  for (int number = 0; number < 100; ++number) {
    EXPECT_NEAR(seen.frames[number].pts, number / 25.0, 1e-6);
    EXPECT_LT(pattern_error(seen.frames[number].picture, number % 30), 3);
  }
  EXPECT_EQ(camera.status().codec, "mpeg4");
  EXPECT_EQ(camera.status().frame_rate, 25);
  EXPECT_EQ(camera.status().reconnects, 0);
}

TEST_F(CameraTest, PlaysAFileAtItsOwnRateAndEnds) {
  const auto start = std::chrono::steady_clock::now();
  WatchedCamera camera({.url = clip("a.mp4", {.frames = 8}), .camera = {.realtime = true}});
  camera.wait_for(done);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 280ms);
  const auto seen = camera.finish();
  EXPECT_EQ(camera.status().received, 8);
  EXPECT_TRUE(seen.frames.at(0).time);
  EXPECT_GE(seen.frames[0].decoded_at, seen.frames[0].arrived_at);
}

TEST_F(CameraTest, SkipsToAKeyframeWhenDecodingLags) {
  WatchedCamera camera(
      {.url = clip("a.mp4"), .camera = {.loop = true}}, cpu_resources(),
      [](std::size_t seen) { std::this_thread::sleep_for(seen == 1 ? 900ms : 0ms); });
  camera.wait_for_frames(5);
  const auto seen = camera.finish();
  EXPECT_GT(camera.status().undecoded, 0);
  for (const Frame& frame : seen.frames) {
    EXPECT_LT(pattern_error(frame.picture, std::lround(frame.position.stamp * 25)), 3);
  }
}

TEST_F(CameraTest, FeedsEveryPacketWithThePositionsOfItsFrames) {
  for (const bool as_camera : {false, true}) {
    const ReaderOptions options{
        .url = clip("a.ts", {.b_frames = 2}), .fps = 5, .packets = std::make_shared<PacketFeed>()};
    std::vector<double> stamps;
    int ends = 0;
    const auto subscription = options.packets->subscribe([&](const SharedPacket& packet) {
      packet ? stamps.push_back(packet->stamp.value()) : static_cast<void>(++ends);
    });
    std::vector<Frame> frames;
    if (as_camera) {
      frames = WatchedCamera(options).wait_for(done).frames;
    } else {
      const auto reader = open_reader(options, cpu_resources());
      while (std::optional<Frame> frame = reader->next()) {
        frames.push_back(*frame);
      }
      EXPECT_EQ(reader->skipped(), 24);
    }
    EXPECT_EQ(stamps.size(), 30);
    EXPECT_EQ(ends, 1);
    ASSERT_EQ(frames.size(), 6);
    for (const Frame& frame : frames) {
      EXPECT_TRUE(std::ranges::any_of(
          stamps, [&](double stamp) { return std::abs(stamp - frame.position.stamp) < 1e-6; }));
    }
  }
}

TEST_F(CameraTest, FailsOnAMissingFileOrABadUrl) {
  for (const std::string& url : {(folder_.path() / "none.mp4").string(),
                                 std::string("gopher://127.0.0.1/"), std::string("rtsp:///a")}) {
    WatchedCamera camera({.url = url, .camera = {.loop = true}});
    EXPECT_NE(camera.wait_for(failed).cause, "");
    EXPECT_EQ(camera.finish().states, (std::vector{connecting, failed}));
  }
}

TEST_F(CameraTest, ReconnectsForEverAndSaysSoOnceForEachKindOfFault) {
  const std::string video = bytes_of(clip("a.ts"));
  int requests = 0;
  const HttpServer server([&](const std::string&) {
    ++requests;
    return requests == 30 || requests == 33 ? endless(video)
                                            : HttpServer::reply(requests % 2 == 0 ? 404 : 503, "");
  });
  WatchedCamera camera({.url = server.url("/live"), .camera = eager});
  camera.wait_until([](const auto& seen) { return seen.states.size() == 9; });
  const auto seen = camera.finish();
  EXPECT_EQ(seen.states, (std::vector{connecting, reconnecting, reconnecting, running, reconnecting,
                                      reconnecting, running, reconnecting, reconnecting, stopped}));
  EXPECT_GE(camera.status().reconnects, 33);
  EXPECT_EQ(seen.frames.back().position.stream, 1);
}

TEST_F(CameraTest, DoesNotRepeatARefusedPasswordWhileItRetriesOtherFaults) {
  const HttpServer server([](const std::string&) { return HttpServer::reply(401, ""); });
  CameraOptions with_password = eager;
  with_password.username = "viewer";
  with_password.password = Secret("wrong");
  WatchedCamera refused({.url = server.url("/a"), .camera = with_password});
  refused.wait_for(reconnecting);
  // One that gives no password can lock no account.
  WatchedCamera anonymous({.url = server.url("/b"), .camera = eager});
  anonymous.wait_for(reconnecting);
  for (int round = 0; round < 6000 && anonymous.status().reconnects < 20; ++round) {
    std::this_thread::sleep_for(10ms);
  }
  EXPECT_GE(anonymous.status().reconnects, 20);
  EXPECT_EQ(refused.status().reconnects, 0);
  EXPECT_EQ(refused.finish().states.back(), stopped);
}

TEST_F(CameraTest, NeverGivesAFrameThatWasCutShort) {
  const std::string video = bytes_of(clip("a.ts"));
  std::size_t requests = 0;
  const HttpServer server([&](const std::string&) {
    return endless(video.substr(0, video.size() / 2 + 188 * (requests++ % 20)));
  });
  WatchedCamera camera({.url = server.url("/live"), .camera = eager});
  const auto seen = camera.wait_until(
      [](const auto& so_far) { return std::ranges::count(so_far.states, running) > 20; });
  for (const Frame& frame : camera.finish().frames) {
    const double seconds = frame.position.stamp - seen.frames[0].position.stamp;
    EXPECT_LT(pattern_error(frame.picture, std::lround(seconds * 25)), 3);
  }
}

TEST_F(CameraTest, ReadsMotionJpegOverHttp) {
  const std::string picture =
      bytes_of(clip("a.jpg", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .frames = 1}));
  std::string body;
  for (int part = 0; part < 10; ++part) {
    body +=
        "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: " + std::to_string(picture.size()) +
        "\r\n\r\n" + picture + "\r\n";
  }
  const HttpServer server([&](const std::string&) {
    return endless(body, "multipart/x-mixed-replace;boundary=frame");
  });
  WatchedCamera camera({.url = server.url("/video.mjpg")});
  EXPECT_GE(camera.wait_for(reconnecting).frames.size(), 1);
  camera.finish();
  EXPECT_EQ(camera.status().received % 10, 0);
  EXPECT_EQ(camera.status().codec, "mjpeg");
}

TEST_F(CameraTest, ReadsAFiniteStreamToItsEndThoughItsConnectionBreaks) {
  const std::string video = bytes_of(clip("a.ts", {.frames = 120, .b_frames = 2}));
  std::vector<std::string> parts;
  std::string playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n";
  for (std::size_t part = 0, size = (video.size() / 188 / 4 + 1) * 188; part < 4; ++part) {
    parts.push_back(video.substr(part * size, size));
    playlist += "#EXTINF:1.2,\n" + std::to_string(part) + ".ts\n";
  }
  int failures = 2;
  const HttpServer server([&](const std::string& target) {
    if (target == "/a.m3u8") {
      return HttpServer::reply(200, playlist + "#EXT-X-ENDLIST\n");
    }
    return target == "/3.ts" && failures-- > 0 ? HttpServer::reply(503, "")
                                               : HttpServer::reply(200, parts.at(target[1] - '0'));
  });
  WatchedCamera camera({.url = server.url("/a.m3u8"), .camera = eager});
  camera.wait_for(done);
  const auto seen = camera.finish();
  EXPECT_GE(camera.status().reconnects, 1);
  ASSERT_EQ(seen.frames.size(), 120);
  EXPECT_EQ(seen.could_wait, 120);
  EXPECT_NEAR(seen.frames.back().pts, 119 / 25.0, 1e-6);
}

TEST_F(CameraTest, OpensNoLocalFileThatAServerNames) {
  const std::string local = clip("local.ts").string();
  const HttpServer server([&](const std::string& target) {
    if (target.starts_with("/moved")) {
      return HttpServer::reply(302, "", "Location: file:" + local + "\r\n");
    }
    return HttpServer::reply(200, target.starts_with("/list")
                                      ? "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\nfile:" +
                                            local + "\n#EXT-X-ENDLIST\n"
                                      : "ffconcat version 1.0\nfile 'file:" + local + "'\n");
  });
  for (const char* path :
       {"/list.m3u8", "/list.mp4", "/join", "/join.mp4", "/moved", "/moved.mp4"}) {
    const CameraProbe found = probe(server.url(path));
    EXPECT_TRUE(found.fault) << path;
    EXPECT_EQ(found.codec, "") << path;
  }
}

TEST_F(CameraTest, ReadsARecordingOverHttpAsAFile) {
  const std::string video = bytes_of(clip("a.mp4"));
  const HttpServer server([&](const std::string& target) {
    const std::string whole = HttpServer::reply(200, video);
    return target == "/a.mp4"     ? whole
           : target == "/cut.mp4" ? whole.substr(0, whole.size() * 2 / 3)
                                  : HttpServer::reply(404, "");
  });
  const Reading reading = read_all(server.url("/a.mp4"));
  EXPECT_EQ(reading.frames.size(), 30);
  EXPECT_EQ(reading.fault, "");
  EXPECT_NE(read_all(server.url("/cut.mp4")).fault, "");
  EXPECT_TRUE(mentions(read_all(server.url("/none.mp4")).fault, "no stream at this path"));
}

TEST_F(CameraTest, ProbesTellTheFaultsApart) {
  const std::string video = bytes_of(clip("a.ts"));
  const HttpServer server([&](const std::string& target) {
    return target == "/live"               ? endless(video)
           : target == "/locked"           ? HttpServer::reply(401, "")
           : target == "/page"             ? HttpServer::reply(200, "<html>Log in</html>")
           : target.starts_with("/silent") ? ""
                                           : HttpServer::reply(404, "");
  });
  for (const std::string& url : {server.url("/live"), clip("a.mp4").string()}) {
    const CameraProbe found = probe(url);
    EXPECT_FALSE(found.fault) << found.cause;
    EXPECT_EQ(std::tie(found.codec, found.width, found.height, found.frame_rate, found.decoder),
              std::tuple("mpeg4", 160, 96, 25, "the CPU"));
  }
  EXPECT_EQ(probe(server.url("/locked")).fault, CameraFault::unauthorized);
  EXPECT_EQ(probe(server.url("/other")).fault, CameraFault::not_found);
  EXPECT_EQ(probe(server.url("/page")).fault, CameraFault::no_video);
  for (const char* path : {"/silent", "/silent.mp4"}) {
    const CameraProbe found = probe(server.url(path), {.open_timeout = 0.1});
    EXPECT_EQ(found.fault, CameraFault::unreachable);
    EXPECT_TRUE(mentions(found.cause, "open_timeout")) << found.cause;
  }
  EXPECT_EQ(probe("ftp://127.0.0.1/a").fault, CameraFault::bad_url);
  EXPECT_EQ(probe(folder_.path() / "none.mp4").fault, CameraFault::not_found);
  EXPECT_EQ(probe(folder_.write("notes.mp4", "words")).fault, CameraFault::no_video);
}

}  // namespace
}  // namespace saccade::video
