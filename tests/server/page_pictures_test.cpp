#include <gtest/gtest.h>

#include <algorithm>

#include <atomic>

#include "server/page/messages.h"
#include "server/page/picture_viewers.h"
#include "server/page_messages.h"
#include "support/thrown.h"

namespace saccade::server::page {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;

class PagePictures : public testing::Test {
 protected:
  ~PagePictures() override { blocked = false; }

  video::Image scale(int size) {
    ++calls;
    eventually([this] { return !blocked; });
    if (size == 99) {
      throw Error("the card is full");
    }
    return {size, size, std::vector<std::uint8_t>(4 * size * size, 128)};
  }

  Client watch(std::vector<std::string> sources, milliseconds interval = hours(1), int size = 16) {
    return Client(viewers.add({std::move(sources), size, interval}, test_format()));
  }

  void write(const std::string& source, std::int64_t index = 0) {
    viewers.write({.source = std::make_shared<result::Source>(result::Source{.name = source}),
                   .token = token,
                   .frame = {.buffer = pixels, .index = index},
                   .objects = {{{{1, 2, 3, 4}, 0.5F, 1}, 7}}});
  }

  // Jobs are done in order, so all that were queued before this one are over.
  void drain() {
    Client last = watch({"last"});
    ASSERT_TRUE(eventually([&] {
      write("last");
      return !last.with("picture").empty();
    }));
    last.stream->disconnect();
  }

  long frames_held() const { return pixels.use_count() - 1; }

  const std::shared_ptr<const Buffer> pixels = std::make_shared<Buffer>();
  const result::InFlightToken token = std::make_shared<int>();
  std::atomic<int> calls = 0;
  std::atomic<bool> blocked = false;
  PictureViewers viewers{[this](const Frame&, int size, const auto&) { return scale(size); }};
};

TEST_F(PagePictures, SendsAJpegWithItsBoxesAndLetsTheFrameGo) {
  Client client = watch({"door"});
  write("door");
  ASSERT_TRUE(client.gets("picture"));
  const Message message = client.with("picture")[0];
  EXPECT_TRUE(message.has(R"("source":"door")"));
  EXPECT_TRUE(message.has(R"("label":"dog")"));
  EXPECT_TRUE(message.header.ends_with(R"("track":7}]}})"));
  EXPECT_TRUE(message.body.starts_with("\xFF\xD8"));
  EXPECT_EQ(frames_held(), 0);
}

TEST_F(PagePictures, MakesNoneForASourceThatNobodyWatches) {
  write("door");
  const Client other = watch({"yard"});
  const Client gone = watch({"door"}, milliseconds(0));
  gone.stream->disconnect();
  write("door");
  EXPECT_EQ(frames_held(), 0);
  drain();
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(eventually([&] { return viewers.count() == 1; }));
}

TEST_F(PagePictures, MakesOneForEachIntervalAndSize) {
  std::vector clients{watch({"door", "door"}), watch({"door"}), watch({"door"}, hours(1), 32)};
  for (int round = 0; round < 3; ++round) {
    write("door");
    drain();
  }
  for (Client& client : clients) {
    EXPECT_EQ(client.with("picture").size(), 1U);
  }
  EXPECT_EQ(viewers.pictures_made(), 2 + 3);
}

TEST_F(PagePictures, MakesNoneForAViewerThatIsBehind) {
  const Client client = watch({"door"}, milliseconds(0));
  client.stream->push(std::string(allowed_backlog + 1, '\0'));
  write("door");
  drain();
  EXPECT_EQ(calls, 1);
}

TEST_F(PagePictures, HoldsFewFramesAndNoSourceWhileScalingIsStuck) {
  std::vector<std::string> names(40);
  std::ranges::generate(names, [next = 0]() mutable { return std::to_string(next++); });
  Client client = watch(names);
  blocked = true;
  write("0");
  ASSERT_TRUE(eventually([&] { return calls == 1; }));
  for (int index = 0; index < 200; ++index) {
    write(names[index % names.size()], index / names.size());
  }
  EXPECT_EQ(frames_held(), 1 + PictureViewers::most_waiting_frames);
  EXPECT_EQ(token.use_count(), 1);
  blocked = false;
  EXPECT_TRUE(client.gets(R"("frame":4)", PictureViewers::most_waiting_frames));
}

TEST_F(PagePictures, AFullQueueMakesRoomForTheSourceThatHasWaitedLongest) {
  Client patient = watch({"late"});
  std::this_thread::sleep_for(milliseconds(1));
  const std::vector<std::string> names{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
  const Client eager = watch(names);
  blocked = true;
  write("0");
  ASSERT_TRUE(eventually([&] { return calls == 1; }));
  for (const std::string& name : names) {
    write(name);
  }
  write("late");
  blocked = false;
  EXPECT_TRUE(patient.gets("picture"));
}

TEST_F(PagePictures, TellsOfAFailureAndGoesOn) {
  Client client = watch({"door"}, hours(1), 99);
  write("door");
  EXPECT_TRUE(client.gets("the card is full"));
  drain();
}

TEST_F(PagePictures, RefusesViewersPastTheLimitAndAfterTheEnd) {
  std::vector<Client> clients;
  while (clients.size() < most_viewers) {
    clients.push_back(watch({"door"}));
  }
  EXPECT_EQ(thrown<HttpError>([&] { watch({"door"}); }),
            "too many viewers: the limit is 32 of pictures");
  clients[0].stream->disconnect();
  const Client next = watch({"door"});
  write("door");
  viewers.close();
  EXPECT_FALSE(next.stream->is_open());
  EXPECT_EQ(frames_held(), 0);
  EXPECT_EQ(thrown<HttpError>([&] { watch({"door"}); }), "the run is ending");
}

}  // namespace
}  // namespace saccade::server::page
