#include "video/decode/fallback_decoder.h"

#include <gtest/gtest.h>

#include "support/temporary_folder.h"
#include "video/clips.h"
#include "video/file/demuxer.h"
#include "video/libav/codec.h"

namespace saccade::video {
namespace {

using Stamps = std::vector<std::int64_t>;

// Stands in for the card: it decodes so many packets and then throws.
template <typename Refusal>
class FailingDecoder final : public Decoder {
 public:
  FailingDecoder(std::unique_ptr<Decoder> inner, int packets)
      : inner_(std::move(inner)), packets_(packets) {}

  void send(AVPacket* packet) override {
    if (packets_-- == 0) {
      throw Refusal("no more");
    }
    inner_->send(packet);
  }
  const AVFrame* receive() override { return inner_->receive(); }
  Frame keep() override { return inner_->keep(); }
  bool met_damage() const override { return inner_->met_damage(); }

 private:
  std::unique_ptr<Decoder> inner_;
  int packets_;
};

std::unique_ptr<Decoder> cpu_decoder(const Demuxer& demuxer, int threads = 1) {
  return make_cpu_decoder(demuxer.stream(), cpu_resources().host_pool, threads);
}

// The numbers of the frames that come out with the right picture.
Stamps decode_all(Demuxer& demuxer, Decoder& decoder) {
  Stamps numbers;
  for (bool more = true; more;) {
    AVPacket* packet = demuxer.read();
    more = packet != nullptr;
    decoder.send(packet);
    while (const AVFrame* frame = decoder.receive()) {
      const std::int64_t number = av_rescale_q(frame->pts, demuxer.stream().time_base, {1, 25});
      numbers.push_back(pattern_error(decoder.keep().picture, number) < 3 ? number : -1);
    }
  }
  return numbers;
}

Stamps first(int count) {
  Stamps numbers(count);
  std::generate(numbers.begin(), numbers.end(), [next = 0]() mutable { return next++; });
  return numbers;
}

class FallbackTest : public testing::Test {
 protected:
  void expect_no_loss_wherever_the_card_stops(const Clip& clip) {
    const std::string path = write_clip(folder_.path() / "a.mkv", clip);
    for (int packets = 0; packets <= clip.frames; ++packets) {
      Demuxer demuxer(path, {});
      int fallbacks = 0;
      const auto decoder =
          make_fallback_decoder({.on_card =
                                     [&](Surfaces) {
                                       return std::make_unique<FailingDecoder<CardRefusal>>(
                                           cpu_decoder(demuxer), packets);
                                     },
                                 .on_cpu =
                                     [&](const std::string&) {
                                       ++fallbacks;
                                       return cpu_decoder(demuxer, 1 + packets % 3);
                                     }});
      ASSERT_EQ(decode_all(demuxer, *decoder), first(clip.frames)) << "stopped at " << packets;
      EXPECT_EQ(fallbacks, 1);
    }
  }

  TemporaryFolder folder_;
};

TEST_F(FallbackTest, GivesEachFrameOnceWhereverTheCardStops) {
  expect_no_loss_wherever_the_card_stops({.frames = 36, .keyframe_interval = 9, .b_frames = 2});
  expect_no_loss_wherever_the_card_stops(
      {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .frames = 5});
}

TEST_F(FallbackTest, GivesEachH264FrameOnceWithOpenGroupsOrRecoveryPoints) {
  if (!has_encoder("libx264")) {
    GTEST_SKIP() << "no libx264";
  }
  expect_no_loss_wherever_the_card_stops(
      {.encoder = "libx264", .frames = 36, .b_frames = 3, .x264_options = "open-gop=1:b-adapt=0"});
  expect_no_loss_wherever_the_card_stops(
      {.encoder = "libx264", .frames = 36, .x264_options = "intra-refresh=1:ref=1"});
}

TEST_F(FallbackTest, AsksTheCardForMoreSurfacesBeforeGivingUpOnIt) {
  for (const bool enough : {true, false}) {
    Demuxer demuxer(write_clip(folder_.path() / "a.mkv", {.b_frames = 2}), {});
    std::vector<Surfaces> asked;
    std::string cause;
    const auto on_card = [&](Surfaces surfaces) {
      asked.push_back(surfaces);
      const int packets = surfaces == Surfaces::most && enough ? -1 : 15;
      return std::make_unique<FailingDecoder<OutOfSurfaces>>(cpu_decoder(demuxer), packets);
    };
    const auto on_cpu = [&](const std::string& why) {
      cause = why;
      return cpu_decoder(demuxer);
    };
    EXPECT_EQ(decode_all(demuxer, *make_fallback_decoder({on_card, on_cpu})), first(30));
    EXPECT_EQ(asked, (std::vector{Surfaces::as_stated, Surfaces::most}));
    EXPECT_EQ(cause, enough ? "" : "no more");
  }
}

TEST_F(FallbackTest, UsesTheCpuWhenTheCardsDecoderCannotBeMade) {
  Demuxer demuxer(write_clip(folder_.path() / "a.mkv"), {});
  const auto decoder = make_fallback_decoder(
      {.on_card = [](Surfaces) -> std::unique_ptr<Decoder> { throw CardRefusal("no memory"); },
       .on_cpu = [&](const std::string&) { return cpu_decoder(demuxer); }});
  EXPECT_EQ(decode_all(demuxer, *decoder), first(30));
}

TEST_F(FallbackTest, DecodingAheadDelaysFramesButChangesNone) {
  if (!has_encoder("libx264")) {
    GTEST_SKIP() << "no libx264";
  }
  Demuxer demuxer(write_clip(folder_.path() / "a.mp4", {.encoder = "libx264"}), {});
  const AvCodecContext context =
      make_decoder_context(*avcodec_find_decoder(AV_CODEC_ID_H264), demuxer.stream());
  ASSERT_EQ(avcodec_open2(context.get(), nullptr, nullptr), 0);
  const AvFrame frame = make_frame();
  Stamps numbers;
  for (int sent = 1; sent <= 31; ++sent) {
    const AVPacket* packet = demuxer.read();
    if (sent == 1) {
      decode_ahead(*context, *packet, 2);
    }
    ASSERT_EQ(send_packet(*context, packet), 0);
    while (avcodec_receive_frame(context.get(), frame.get()) == 0) {
      numbers.push_back(av_rescale_q(frame->pts, demuxer.stream().time_base, {1, 25}));
    }
    EXPECT_EQ(numbers, first(packet == nullptr ? 30 : std::max(sent - 2, 0)));
  }
}

}  // namespace
}  // namespace saccade::video
