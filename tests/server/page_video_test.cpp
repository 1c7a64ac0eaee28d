#include <gtest/gtest.h>

#include "server/page/messages.h"
#include "server/page/video_viewers.h"
#include "server/page_messages.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/clips.h"
#include "video/file/demuxer.h"

namespace saccade::server::page {
namespace {

// Its clips have 25 frames a second, and a keyframe in every ten.
class PageVideo : public testing::Test {
 protected:
  void SetUp() override {
    if (!video::has_encoder("libx264")) {
      GTEST_SKIP() << "libav has no libx264";
    }
  }

  void connect(const std::string& encoder = "libx264") {
    const video::Clip clip{.encoder = encoder, .x264_options = "scenecut=0"};
    demuxer.emplace(video::write_clip(folder.path() / "clip.mp4", clip), [] { return false; });
    source->packets->begin_stream(0, demuxer->stream());
  }

  void publish(int packets) {
    for (int count = 0; count < packets; ++count) {
      source->packets->publish(*demuxer->read());
    }
  }

  Client watch() { return Client(viewers.add(source->packets, "door", test_format())); }

  static result::FrameResult result_at(std::shared_ptr<const result::Source> of, int frame) {
    return {.source = std::move(of),
            .frame = {.index = frame, .position = {0, frame / 25.0}},
            .objects = {{{{1, 2, 3, 4}, 0.5F, 0}}}};
  }

  static std::shared_ptr<result::Source> make_source() {
    return std::make_shared<result::Source>(
        result::Source{.name = "door", .packets = std::make_shared<video::PacketFeed>()});
  }

  TemporaryFolder folder;
  std::optional<video::Demuxer> demuxer;
  std::shared_ptr<result::Source> source = make_source();
  VideoViewers viewers{std::chrono::milliseconds(0)};
};

TEST_F(PageVideo, StartsAtTheLastKeyframeAndPutsResultsOnItsClock) {
  connect();
  publish(13);
  Client client = watch();
  publish(2);
  result::FrameResult result = result_at(source, 14);
  result.frame.buffer = std::make_shared<Buffer>();
  result.token = std::make_shared<int>();
  viewers.write(result_at(source, 9));
  viewers.write(result_at(make_source(), 13));
  viewers.write(result);
  EXPECT_EQ(result.frame.buffer.use_count(), 1);
  EXPECT_EQ(result.token.use_count(), 1);

  ASSERT_TRUE(client.gets(R"("frame":14)"));
  const std::vector<Message> all = client.with("type");
  ASSERT_EQ(all.size(), 1U + 5 + 1);
  EXPECT_TRUE(all[0].has(R"({"type":"init","mime":"video/mp4; codecs=\"avc1.)"));
  EXPECT_EQ(all[1].header, R"({"type":"fragment","key":true,"stream":0,"time":0.0})");
  EXPECT_EQ(all[5].header, R"({"type":"fragment","key":false,"stream":0,"time":0.16})");
  EXPECT_TRUE(all[6].has(R"({"type":"result","stream":0,"time":0.16,"record":{)"));
}

TEST_F(PageVideo, ASlowViewerSkipsToAKeyframeAndDelaysNoOther) {
  connect();
  Client slow = watch();
  Client quick = watch();
  publish(3);
  ASSERT_TRUE(slow.gets("fragment", 3));
  slow.stream->push(std::string(2 * allowed_backlog, '\0'));
  for (int count = 4; count <= 15; ++count) {
    publish(1);
    ASSERT_TRUE(quick.gets("fragment", count));
  }
  slow.stream->take();
  slow.stream->take();
  publish(7);
  ASSERT_TRUE(quick.gets("fragment", 22));
  ASSERT_TRUE(slow.gets("fragment", 5));
  EXPECT_EQ(slow.with("fragment").size(), 5U);
  EXPECT_EQ(slow.with("fragment")[3].header,
            R"({"type":"fragment","key":true,"stream":0,"time":0.12})");
}

TEST_F(PageVideo, NamesACodecThatCannotBeRemuxed) {
  connect("mpeg4");
  Client client = watch();
  publish(1);
  ASSERT_TRUE(client.gets("failure"));
  EXPECT_TRUE(client.with("failure")[0].has("mpeg4"));
  EXPECT_TRUE(eventually([&] { return viewers.count() == 0; }));
}

TEST_F(PageVideo, EndsWithItsOwnSourceOnly) {
  const Client client = watch();
  viewers.end(*make_source());
  EXPECT_TRUE(client.stream->is_open());
  viewers.end(*source);
  EXPECT_FALSE(client.stream->is_open());

  const Client late = watch();
  source.reset();
  EXPECT_TRUE(eventually([&] { return !late.stream->is_open() && viewers.count() == 0; }));
}

TEST_F(PageVideo, RefusesViewersPastTheLimitAndAfterTheEnd) {
  std::vector<Client> clients;
  while (clients.size() < most_viewers) {
    clients.push_back(watch());
  }
  EXPECT_EQ(thrown<HttpError>([&] { watch(); }), "too many viewers: the limit is 32 of video");
  clients[0].stream->disconnect();
  const Client next = watch();
  viewers.close();
  EXPECT_FALSE(next.stream->is_open());
  EXPECT_EQ(thrown<HttpError>([&] { watch(); }), "the run is ending");
}

TEST_F(PageVideo, ViewersComeAndGoWhilePacketsArrive) {
  connect();
  {
    const std::jthread camera([&] {
      for (int frame = 0; frame < 30; ++frame) {
        publish(1);
        viewers.write(result_at(source, frame));
        std::this_thread::yield();
      }
    });
    for (int visit = 0; visit < 200; ++visit) {
      watch().stream->disconnect();
    }
  }
  EXPECT_TRUE(eventually([&] { return viewers.count() == 0; }));
  EXPECT_TRUE(watch().gets("fragment", 10));
}

}  // namespace
}  // namespace saccade::server::page
