#include "video/decode/reusing_decoder.h"

#include <gtest/gtest.h>

#include <random>

#include "base/log.h"
#include "support/temporary_folder.h"
#include "video/clips.h"
#include "video/file/demuxer.h"
#include "video/libav/codec.h"

namespace saccade::video {
namespace {

class FakeDecoder final : public Decoder {
 public:
  explicit FakeDecoder(int& alive) : alive_(alive) { ++alive_; }
  ~FakeDecoder() override { --alive_; }
  void send(AVPacket* /*packet*/) override { throw CardRefusal("no"); }
  const AVFrame* receive() override { return nullptr; }
  Frame keep() override { return {}; }
  bool met_damage() const override { return false; }
  bool rest() override { return true; }

 private:
  int& alive_;
};

class DecoderCacheTest : public testing::Test {
 protected:
  std::unique_ptr<DecoderCache::Place> take(const std::string& key) {
    auto place = std::make_unique<DecoderCache::Place>(cache_, key);
    if (!place->decoder()) {
      place->decoder() = std::make_unique<FakeDecoder>(alive_);
    }
    place->cache_afterwards();
    return place;
  }

  int alive_ = 0;
  std::shared_ptr<DecoderCache> cache_ = make_decoder_cache();
};

TEST_F(DecoderCacheTest, EvictsTheOldestIdleDecoder) {
  auto a = take("a");
  auto b = take("b");
  a.reset();
  b.reset();
  take("c");
  take("b");
  EXPECT_EQ(cache_->counts().reused, 1);
  take("a");
  EXPECT_EQ(cache_->counts().reused, 1);
}

TEST_F(DecoderCacheTest, OfAFixedSizeKeepsSeveralKindsAndThenRefusesOthers) {
  cache_ = std::make_shared<DecoderCache>(2);
  take("a");
  take("b");
  EXPECT_THROW(take("c"), CardRefusal);
  take("a");
  take("b");
  EXPECT_EQ(cache_->counts().reused, 2);
  EXPECT_EQ(cache_->counts().active, 0);
}

TEST_F(DecoderCacheTest, NeverHoldsMoreDecodersThanWereActiveAtOnce) {
  std::mt19937 random(1);
  std::vector<std::unique_ptr<DecoderCache::Place>> places;
  int most = 0;
  for (int step = 0; step < 500; ++step) {
    if (places.empty() || random() % 5 < 2) {
      places.push_back(take(std::to_string(random() % 4)));
    } else {
      places.erase(places.begin() + random() % places.size());
    }
    most = std::max<int>(most, places.size());
    ASSERT_EQ(alive_, most);
    ASSERT_EQ(cache_->counts().active + cache_->counts().idle, alive_);
  }
}

// Each frame's time, description and a hash of its luma.
using Seen = std::vector<std::tuple<std::int64_t, int, int, bool, std::size_t>>;

Seen decode(Demuxer& demuxer, Decoder& decoder, std::size_t most) {
  Seen seen;
  for (bool more = true; more;) {
    AVPacket* packet = demuxer.read();
    more = packet != nullptr;
    decoder.send(packet);
    while (const AVFrame* decoded = decoder.receive()) {
      const std::int64_t time = decoded->best_effort_timestamp;
      const Frame frame = decoder.keep();
      const Picture& picture = frame.picture;
      std::string luma;
      for (int y = 0; y < picture.height; ++y) {
        luma.append(
            reinterpret_cast<const char*>(picture.planes[0].data) + y * picture.planes[0].pitch,
            picture.width);
      }
      seen.emplace_back(time, picture.display_width, static_cast<int>(picture.matrix),
                        picture.full_range, std::hash<std::string>()(luma));
      if (seen.size() == most) {
        return seen;
      }
    }
  }
  return seen;
}

class ReuseTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!has_encoder(GetParam())) {
      GTEST_SKIP() << "no " << GetParam();
    }
  }

  std::string clip(const std::string& name, Clip options) const {
    options.encoder = GetParam();
    return write_clip(folder_.path() / name, options);
  }

  std::string raw_extension() const {
    return GetParam() == std::string("libx264") ? "h264" : "hevc";
  }

  void expect_same_as_new(const std::string& path, std::size_t most = 1000) {
    Demuxer fresh(path, {});
    const Seen expected = decode(fresh, *make_cpu_decoder(fresh.stream(), pool_, 1), most);
    ASSERT_FALSE(expected.empty());
    Demuxer demuxer(path, {});
    const auto make = [&] { return make_cpu_decoder(demuxer.stream(), pool_, 1); };
    const auto decoder = make_reusing_decoder(demuxer.stream(), {cache_, make, ""});
    EXPECT_EQ(decode(demuxer, *decoder, most), expected) << path << ", at most " << most;
  }

  TemporaryFolder folder_;
  std::shared_ptr<gpu::BufferPool> pool_ = cpu_resources().host_pool;
  std::shared_ptr<DecoderCache> cache_ = make_decoder_cache();
};

TEST_P(ReuseTest, GivesTheFramesOfANewDecoderWhereverTheLastStreamStopped) {
  for (const std::string& extension : {std::string("mp4"), std::string("ts"), raw_extension()}) {
    for (const int b_frames : {0, 3}) {
      const Clip longer{.frames = 14, .b_frames = b_frames, .x264_options = "b-adapt=0"};
      Clip shorter = longer;
      shorter.frames = 7;
      shorter.first_pts = extension == "mp4" ? -3 : 0;
      const std::string first = clip("long." + extension, longer);
      const std::string second = clip("short." + extension, shorter);
      const std::int64_t before = cache_->counts().reused;
      for (std::size_t most : {1, 2, 3, 6, 10, 11, 13, 14, 15}) {
        expect_same_as_new(first, most);
        expect_same_as_new(second);
      }
      EXPECT_EQ(cache_->counts().reused - before, 17) << extension << ' ' << b_frames;
    }
  }
}

TEST_P(ReuseTest, DropsADecoderWhoseStreamChangedSize) {
  const std::string plain = clip("plain." + raw_extension(), {.frames = 12});
  const std::string other = clip("other." + raw_extension(), {.width = 192, .frames = 12});
  const std::string joined =
      folder_.write("joined." + raw_extension(), bytes_of(plain) + bytes_of(other));
  expect_same_as_new(plain);
  expect_same_as_new(joined);
  EXPECT_EQ(cache_->counts().idle, 0);
  expect_same_as_new(plain);
  EXPECT_EQ(cache_->counts().idle, 1);
}

TEST_P(ReuseTest, DropsADecoderThatRefused) {
  Demuxer demuxer(clip("a.mp4", {.frames = 2}), {});
  int alive = 0;
  const auto make = [&] { return std::make_unique<FakeDecoder>(alive); };
  EXPECT_THROW(make_reusing_decoder(demuxer.stream(), {cache_, make, ""})->send(demuxer.read()),
               CardRefusal);
  EXPECT_EQ(alive, 0);
  EXPECT_EQ(cache_->counts().active, 0);
}

INSTANTIATE_TEST_SUITE_P(Encoders, ReuseTest, testing::Values("libx264", "libx265"));

TEST(Reuse, ChoosesAnH264FormatOnlyOnce) {
  if (!has_encoder("libx264")) {
    GTEST_SKIP() << "no libx264";
  }
  const TemporaryFolder folder;
  const DecodeResources resources = cpu_resources();
  const std::string path =
      write_clip(folder.path() / "a.mp4",
                 {.encoder = "libx264", .b_frames = 2, .x264_options = "colormatrix=bt709"});
  log::set_level(log::Level::debug);
  testing::internal::CaptureStderr();
  for (int round = 0; round < 3; ++round) {
    Demuxer demuxer(path, {});
    const auto make = [&] { return make_cpu_decoder(demuxer.stream(), resources.host_pool, 1); };
    const auto decoder = make_reusing_decoder(demuxer.stream(), {resources.cache, make, ""});
    EXPECT_EQ(decode(demuxer, *decoder, 1000).size(), 30);
  }
  const std::string text = testing::internal::GetCapturedStderr();
  log::set_level(log::Level::info);
  // libav logs this whenever it would replace its hardware decoder.
  EXPECT_NE(text.find("Reinit context"), std::string::npos);
  EXPECT_EQ(text.find("Reinit context"), text.rfind("Reinit context")) << text;
}

TEST(CardLimits, NamesTheFormatInPlaceOfAGenericError) {
  EXPECT_EQ(format_refusal("decode_slice_header error"), unsupported_format);
  EXPECT_EQ(format_refusal(""), unsupported_format);
  EXPECT_EQ(format_refusal("Video width 16 not within range"), "Video width 16 not within range");
}

TEST(CardLimits, LeavesMotionJpegToTheCpu) {
  const TemporaryFolder folder;
  const std::string path =
      write_clip(folder.path() / "a.mkv", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P});
  DecodeResources resources = cpu_resources();
  resources.device = gpu::Device{};
  resources.device_pool = resources.host_pool;
  resources.decoder = DecoderChoice::automatic;
  EXPECT_EQ(read_all(path, resources).frames.size(), 30);
  resources.decoder = DecoderChoice::gpu;
  EXPECT_TRUE(read_all(path, resources).fault.starts_with("NVDEC cannot decode JPEG"));
}

TEST(CardLimits, TheCpuDecodesMpeg4ThatShrinks) {
  const TemporaryFolder folder;
  const Reading reading = read_all(write_shrinking_clip(folder.path()));
  ASSERT_EQ(reading.frames.size(), 40) << reading.fault;
  EXPECT_EQ(reading.frames[19].picture.width, 160);
  EXPECT_EQ(reading.frames[20].picture.width, 16);
}

}  // namespace
}  // namespace saccade::video
