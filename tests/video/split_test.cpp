#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "support/temporary_folder.h"
#include "video/decode/frame_picker.h"
#include "video/split/decode_capacity.h"
#include "video/split/segment.h"
#include "video/split_clips.h"

namespace saccade::video {
namespace {

namespace fs = std::filesystem;

constexpr double never = std::numeric_limits<double>::infinity();

struct Seen {
  std::int64_t index = 0;
  double pts = 0;
  std::size_t pixels = 0;  // A hash.
};

struct Viewing {
  std::vector<Seen> frames;
  bool damaged = false;
  std::string fault;
};

std::size_t hash_of(const Picture& picture) {
  std::size_t hash = picture.width;
  for (int plane = 0; plane < 3; ++plane) {
    const Plane& from = picture.planes[plane];
    for (int y = 0; y < rows_of(picture, plane); ++y) {
      const auto* row = reinterpret_cast<const char*>(from.data) + std::ptrdiff_t{y} * from.pitch;
      hash = hash * 31 + std::hash<std::string_view>()({row, row + columns_of(picture, plane)});
    }
  }
  return hash;
}

// The frames are hashed afterwards, so that the decoders are what is slow.
Viewing view(const fs::path& path, const DecodeResources& resources,
             const Sampling& sampling = {}) {
  Viewing viewing;
  std::vector<Frame> frames;
  try {
    const auto reader = open_reader({.name = "clip",
                                     .url = path,
                                     .fps = sampling.fps,
                                     .start = sampling.start,
                                     .end = sampling.end},
                                    resources);
    while (std::optional<Frame> frame = reader->next()) {
      frames.push_back(std::move(*frame));
    }
    viewing.damaged = reader->met_damage();
  } catch (const Error& error) {
    viewing.fault = error.what();
  }
  for (const Frame& frame : frames) {
    viewing.frames.push_back({frame.index, frame.pts, hash_of(frame.picture)});
  }
  return viewing;
}

std::vector<Seen> picked_from(std::vector<Seen> frames, const Sampling& sampling) {
  RateLimit limit(sampling.fps);
  std::erase_if(frames, [&](const Seen& frame) {
    return !limit.admit(frame.pts) || frame.pts < sampling.start - 1e-7 ||
           frame.pts >= sampling.end - 1e-7;
  });
  return frames;
}

std::string differences(const std::vector<Seen>& found, const std::vector<Seen>& expected) {
  std::string text = found.size() == expected.size() ? "" : "another number of frames; ";
  for (std::size_t at = 0; at < std::min(found.size(), expected.size()); ++at) {
    if (found[at].index != expected[at].index || found[at].pts != expected[at].pts) {
      return text + fmt::format("frame {} at {} for {} at {}", found[at].index, found[at].pts,
                                expected[at].index, expected[at].pts);
    }
    text += found[at].pixels == expected[at].pixels ? "" : fmt::format("{} ", found[at].index);
  }
  return text;
}

class Splitting : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_encoder("libx264") || !has_encoder("libx265")) {
      GTEST_SKIP() << "no encoder";
    }
  }

  static DecodeResources with_decoders(std::size_t bytes = 1 << 30) {
    DecodeResources resources = cpu_resources();
    resources.capacity = make_decode_capacity({.cpu_decoders = 4, .host_bytes = bytes});
    return resources;
  }

  // Returns what one decoder gives.
  Viewing expect_the_same_when_split(const fs::path& path) {
    SCOPED_TRACE(path.filename().string());
    Viewing whole = view(path, cpu_resources());
    EXPECT_FALSE(whole.frames.empty());
    const Viewing split = view(path, resources);
    EXPECT_EQ(differences(split.frames, whole.frames), "");
    EXPECT_EQ(split.damaged, whole.damaged);
    EXPECT_EQ(split.fault, whole.fault);
    return whole;
  }

  void expect_the_same_picks(const fs::path& path, const Viewing& whole) {
    const double length = whole.frames.back().pts;
    const auto between = [&](double least, double most) {
      return std::uniform_real_distribution(least, most)(random);
    };
    for (const Sampling& sampling :
         {Sampling{1}, Sampling{between(0.1, 0.6)}, Sampling{between(2, 24)},
          Sampling{0, between(0.5, 0.95) * length}, Sampling{0, 2, 3},
          Sampling{between(0.5, 4), between(0.5, 0.7) * length, between(0.7, 1) * length}}) {
      SCOPED_TRACE(testing::Message() << path.filename() << " at " << sampling.fps << " from "
                                      << sampling.start << " to " << sampling.end);
      const Viewing sampled = view(path, random() % 2 == 0 ? resources : cpu_resources(), sampling);
      EXPECT_EQ(differences(sampled.frames, picked_from(whole.frames, sampling)), "");
      EXPECT_FALSE(sampled.damaged);
      EXPECT_EQ(sampled.fault, "");
    }
  }

  TemporaryFolder folder;
  DecodeResources resources = with_decoders();
  std::mt19937 random{17};
};

TEST_F(Splitting, GivesTheFramesOfOneDecoderAndPicksTheSameAmongThem) {
  for (const fs::path& path : write_clips_to_split(folder.path())) {
    const Viewing whole = expect_the_same_when_split(path);
    EXPECT_FALSE(whole.damaged) << path;
    expect_the_same_picks(path, whole);
  }
  EXPECT_TRUE(resources.capacity->has_split());
}

TEST_F(Splitting, PicksTheSameFramesInOtherCodecs) {
  for (const auto& [name, clip] : std::vector<std::pair<std::string, Clip>>{
           {"mjpeg.avi", {.encoder = "mjpeg", .format = AV_PIX_FMT_YUVJ420P, .frames = 200}},
           {"vp9.webm", {.encoder = "libvpx-vp9", .width = 64, .height = 64, .frames = 130}},
           {"mpeg4.mp4", {.frames = 200, .b_frames = 2}}}) {
    if (has_encoder(clip.encoder.c_str())) {
      const fs::path path = write_clip(folder.path() / name, clip);
      expect_the_same_picks(path, expect_the_same_when_split(path));
    }
  }
}

TEST_F(Splitting, HidesDamageAsOneDecoderDoes) {
  // In direct mode a B-frame takes its motion from another, and libav leaves a lost one's
  // undefined.
  // x264's vector code writes other bytes from run to run.
  for (const char* name : {"a.mp4", "a.mkv", "a.ts"}) {
    const std::string whole =
        bytes_of(write_clip(folder.path() / name, {.encoder = "libx264",
                                                   .width = 96,
                                                   .height = 64,
                                                   .frames = 300,
                                                   .keyframe_interval = 25,
                                                   .b_frames = 2,
                                                   .x264_options = "direct=none:asm=0"}));
    int damaged = 0;
    for (int round = 0; round < 8; ++round) {
      std::string bytes = whole;
      for (int hole = 0; hole <= round % 3; ++hole) {
        const std::size_t size = 20 + random() % 300;
        bytes.replace(whole.size() / 5 + random() % (whole.size() * 3 / 4), size, size, '\0');
      }
      damaged += expect_the_same_when_split(folder.write(name, bytes)).damaged ? 1 : 0;
    }
    EXPECT_GT(damaged, 2) << name;
    EXPECT_NE(
        expect_the_same_when_split(folder.write(name, whole.substr(0, whole.size() * 2 / 3 + 7)))
            .fault,
        "");
  }
}

TEST_F(Splitting, KeepsFewFramesWaitingWhenLittleMemoryIsSetAside) {
  constexpr std::size_t frame_bytes = 160 * 96 * 2;  // With libav's padding.
  const fs::path path = write_clip(folder.path() / "a.mp4",
                                   {.encoder = "libx264", .frames = 400, .keyframe_interval = 100});
  resources = with_decoders(50 * frame_bytes);
  const auto reader = open_reader({.name = "clip", .url = path}, resources);
  std::int64_t count = 0;
  while (const std::optional<Frame> frame = reader->next()) {
    EXPECT_EQ(frame->index, count++);
  }
  EXPECT_EQ(count, 400);
  EXPECT_LT(resources.host_pool->usage().peak, 80 * frame_bytes);
  EXPECT_EQ(resources.capacity->frame_bytes(false).left(), 50 * frame_bytes);
}

TEST_F(Splitting, EndsAnywhereAndGivesBackWhatItTook) {
  const fs::path path = write_clip(folder.path() / "a.mp4", {.encoder = "libx264", .frames = 400});
  for (int round = 0; round < 10; ++round) {
    std::atomic<bool> interrupted = false;
    auto reader = open_reader({.name = "clip",
                               .url = path,
                               .fps = round % 2 * 20.0,
                               .interrupted = [&] { return interrupted.load(); }},
                              resources);
    for (int frames = static_cast<int>(random() % 300); frames > 0; --frames) {
      ASSERT_TRUE(reader->next());
    }
    interrupted = round % 3 == 0;
    EXPECT_EQ(reader->next().has_value(), !interrupted);
    reader.reset();
    EXPECT_EQ(resources.capacity->frame_bytes(false).left(), 1 << 30);
    EXPECT_EQ(resources.capacity->decoders_for_file(false, 1), 4);
  }
}

TEST_F(Splitting, SaysWhenAFileEndsBeforeItsStart) {
  const fs::path path = write_clip(folder.path() / "a.mp4", {.encoder = "libx264", .frames = 251});
  EXPECT_EQ(view(path, resources, {0, 60, never}).fault,
            "its last frame is at 10.000 s, before `start`");
}

TEST(DecodeCapacity, IsSharedEquallyAmongFilesAndLeftToCameras) {
  const auto capacity = make_decode_capacity(
      {.cpu_decoders = 8, .card_decoders = 30, .card_decoder_bytes = 64'000, .spare_cores = 2});
  const std::array files{capacity->count_file(), capacity->count_file()};
  EXPECT_EQ(capacity->decoders_for_file(false, 10), 4);
  EXPECT_EQ(capacity->decoders_for_file(true, 10), 15);
  EXPECT_EQ(capacity->decoders_for_file(true, 300), 3);
  EXPECT_TRUE(capacity->has_spare_core(15));
  const auto camera = capacity->count_camera();
  EXPECT_EQ(capacity->decoders_for_file(true, 10), 1);
  EXPECT_FALSE(capacity->has_spare_core(1));
}

TEST(SegmentPlan, LeavesOutWhatNoPickedFrameNeeds) {
  // Two groups in the order of decoding. Nothing refers to those with odd stamps.
  Segment segment;
  for (const int stamp : {0, 2, 1, 4, 3, 6, 5, 10, 12, 11, 14, 13}) {
    segment.frames.push_back({make_packet(), stamp % 10 == 0, stamp % 2 == 0});
    segment.frames.back().packet->pts = stamp;
  }
  const auto sent_for = [&](const std::vector<std::int64_t>& picked) {
    std::vector<bool> picks;
    for (const std::int64_t stamp : segment.stamps()) {
      picks.push_back(std::ranges::count(picked, stamp) > 0);
    }
    std::vector<std::int64_t> sent;
    for (const CodedFrame* frame : plan_segment(segment, picks).sent) {
      sent.push_back(frame->packet->pts);
    }
    return sent;
  };
  using Stamps = std::vector<std::int64_t>;
  EXPECT_EQ(sent_for({}), Stamps{});
  EXPECT_EQ(sent_for({0, 10}), (Stamps{0, 10}));
  EXPECT_EQ(sent_for({3}), (Stamps{0, 2, 4, 3}));
  EXPECT_EQ(sent_for({14}), (Stamps{10, 12, 14}));
}

}  // namespace
}  // namespace saccade::video
