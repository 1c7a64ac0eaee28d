#include "video/rtsp/rtp_video.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/camera/camera_error.h"
#include "video/packets/access_unit.h"
#include "video/packets/nal_units.h"
#include "video/recorded_stream.h"

namespace saccade::video {
namespace {

using namespace std::string_literals;

constexpr std::string_view start_code("\0\0\0\1", 4);
constexpr std::size_t largest_piece = 150;

struct Encoded {
  std::vector<std::string> units;
  std::int64_t stamp = 0;
  bool is_key = false;
  bool is_reference = false;

  std::string bytes() const {
    std::string all;
    for (const std::string& unit : units) {
      all.append(start_code).append(unit);
    }
    return all;
  }
};

struct Sent {
  std::size_t frame = 0;
  std::string payload;
  RtpPacket header;
};

struct Given {
  std::string bytes;
  bool is_key = false;
  bool is_corrupt = false;
  std::size_t sending = 0;  // The frame whose packet let it out.
};

const std::map<std::string, Clip> clips{
    {"H264", {.encoder = "libx264"}},
    {"H264Slices", {.encoder = "libx264", .x264_options = "slices=3:cqm=jvt"}},
    {"H264BFrames", {.encoder = "libx264", .b_frames = 3, .x264_options = "b-adapt=0"}},
    {"Hevc", {.encoder = "libx265", .x265_options = "open-gop=0:info=0"}},
    {"HevcSlices",
     {.encoder = "libx265", .x265_options = "open-gop=0:info=0:ctu=16:slices=2:pools=1:wpp=1"}},
    {"HevcBFrames",
     {.encoder = "libx265", .b_frames = 3, .x265_options = "open-gop=0:info=0:b-adapt=0"}}};

class RtpVideoTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    Clip clip = clips.at(GetParam());
    clip.frames = 60;
    clip.x264_options += ":scenecut=0";
    if (!has_encoder(clip.encoder.c_str())) {
      GTEST_SKIP() << "needs " << clip.encoder;
    }
    is_hevc_ = clip.encoder == "libx265";
    const TemporaryFolder folder;
    const RecordedStream recorded(write_clip(folder.path() / "clip.ts", clip));
    for (const AvPacket& packet : recorded.packets) {
      const AccessUnit unit = inspect_access_unit(*packet, *recorded.parameters);
      frames_.push_back({units_of(bytes_of(*packet)), packet->pts, unit.is_idr, unit.is_reference});
    }
  }

  // Without the delimiter that a transport stream adds.
  static std::vector<std::string> units_of(std::string_view frame) {
    std::string with_lengths;
    append_with_lengths(with_lengths, frame);
    std::vector<std::string> units;
    for (std::string_view rest = with_lengths; !rest.empty();) {
      units.emplace_back(rest.substr(4, big_endian(rest.substr(0, 4))));
      rest.remove_prefix(4 + units.back().size());
    }
    return {units.begin() + 1, units.end()};
  }

  std::vector<std::string> pieces_of(const std::string& unit) const {
    if (unit.size() <= largest_piece) {
      return {unit};
    }
    const std::string header =
        is_hevc_ ? "\x62"s + unit[1] : std::string(1, char((unit[0] & 0xe0) | 28));
    const int type = is_hevc_ ? unit[0] >> 1 & 63 : unit[0] & 31;
    std::vector<std::string> pieces;
    for (std::size_t at = header.size(); at < unit.size(); at += largest_piece) {
      const int edges =
          (pieces.empty() ? 0x80 : 0) | (at + largest_piece >= unit.size() ? 0x40 : 0);
      pieces.push_back(header + char(edges | type) + unit.substr(at, largest_piece));
    }
    return pieces;
  }

  std::vector<Sent> packets() const {
    std::vector<Sent> all;
    for (std::size_t frame = 0; frame < frames_.size(); ++frame) {
      for (const std::string& unit : frames_[frame].units) {
        for (const std::string& piece : pieces_of(unit)) {
          all.push_back({frame,
                         piece,
                         {.payload_type = 96,
                          .sequence = static_cast<std::uint16_t>(65500 + all.size()),
                          .timestamp = static_cast<std::uint32_t>(frames_[frame].stamp - 50000)}});
        }
      }
      all.back().header.marker = true;
    }
    return all;
  }

  std::vector<Given> receive(const std::vector<Sent>& packets, Transport transport = Transport::tcp,
                             bool names_rightly = true) const {
    std::vector<Given> given;
    std::size_t sending = 0;
    RtpVideo video(
        {.payload_type = 96, .encoding = is_hevc_ == names_rightly ? "h265" : "h264"}, transport,
        [&](AVPacket& frame, const VideoStream& /*stream*/) {
          given.push_back({std::string(bytes_of(frame)), (frame.flags & AV_PKT_FLAG_KEY) != 0,
                           (frame.flags & AV_PKT_FLAG_CORRUPT) != 0, sending});
        });
    for (const Sent& packet : packets) {
      RtpPacket whole = packet.header;
      whole.payload = packet.payload;
      sending = packet.frame;
      video.receive(write_rtp(whole), TimePoint());
    }
    video.finish(true);
    return given;
  }

  // The frames that a CameraDecoder would decode. One that was never sent fails the test.
  std::vector<std::size_t> decoded(const std::vector<Given>& given) const {
    std::vector<std::size_t> numbers;
    bool has_start = false;
    for (const Given& one : given) {
      has_start = !one.is_corrupt && (has_start || one.is_key);
      const auto found = std::ranges::find_if(frames_, [&](const Encoded& frame) {
        return slices_of(frame.bytes()) == slices_of(one.bytes);
      });
      if (has_start) {
        EXPECT_NE(found, frames_.end()) << "a broken frame, near " << one.sending;
        numbers.push_back(found - frames_.begin());
      }
    }
    return numbers;
  }

  std::string_view slices_of(std::string_view frame) const {
    return inspect_annex_b(frame, is_hevc_ ? AV_CODEC_ID_HEVC : AV_CODEC_ID_H264).first_slice;
  }

  void expect_all(const std::vector<Sent>& packets, Transport transport = Transport::tcp) const {
    EXPECT_EQ(decoded(receive(packets, transport)).size(), frames_.size());
  }

  void expect_no_smear(const std::vector<std::size_t>& numbers) const {
    for (const std::size_t number : numbers) {
      for (std::size_t earlier = number; earlier < frames_.size() && !frames_[earlier].is_key;) {
        --earlier;
        ASSERT_TRUE(!frames_[earlier].is_reference || std::ranges::count(numbers, earlier) == 1)
            << number << " lacks " << earlier;
      }
    }
  }

  bool is_hevc_ = false;
  std::vector<Encoded> frames_;
};

TEST_P(RtpVideoTest, GivesEachFrameWithItsLastPacket) {
  const std::vector<Given> given = receive(packets());
  ASSERT_EQ(given.size(), frames_.size());
  for (std::size_t at = 0; at < given.size(); ++at) {
    EXPECT_EQ(given[at].bytes, frames_[at].bytes());
    EXPECT_EQ(given[at].is_key, frames_[at].is_key);
    EXPECT_FALSE(given[at].is_corrupt);
    EXPECT_EQ(given[at].sending, std::max<std::size_t>(at, 1));
  }
}

TEST_P(RtpVideoTest, NeedsNeitherRightMarkersNorRightTimestamps) {
  for (const bool marker : {false, true}) {
    std::vector<Sent> sent = packets();
    for (Sent& packet : sent) {
      packet.header.marker = marker;
    }
    expect_all(sent);
    for (Sent& packet : sent) {
      packet.header.timestamp = 0;
    }
    expect_all(sent);
  }
}

TEST_P(RtpVideoTest, TakesNoSkipInTheNumbersForALoss) {
  using Change = std::function<void(Sent&)>;
  for (const Change& change : std::vector<Change>{
           [](Sent& packet) { packet.header.sequence += 2 * packet.frame; },
           [](Sent& packet) { packet.header.sequence -= packet.frame >= 25 ? 300 : 0; },
           [](Sent& packet) { packet.header.sequence += packet.frame >= 25 ? 9000 : 0; },
           [](Sent& packet) { packet.header.sequence = 0; },
           [](Sent& packet) {
             if (packet.frame >= 25) {
               packet.header.source = 7;
               packet.header.sequence += 500;
               packet.header.timestamp += 400'000;
             }
           }}) {
    std::vector<Sent> sent = packets();
    std::ranges::for_each(sent, change);
    expect_all(sent);
  }
}

TEST_P(RtpVideoTest, LearnsThatSoundTakesNumbersInsideFramesToo) {
  std::vector<Sent> sent = packets();
  int taken = 0;
  for (std::size_t at = 1; at < sent.size(); ++at) {
    taken += sent[at].frame != sent[at - 1].frame || sent[at].frame > 5 ? 1 : 0;
    sent[at].header.sequence += taken;
  }
  expect_all(sent);
}

TEST_P(RtpVideoTest, PassesOverStrayAndRepeatedPackets) {
  std::mt19937 random(3);
  std::vector<Sent> sent;
  int taken = 0;
  for (Sent packet : packets()) {
    packet.header.sequence += taken;
    sent.resize(sent.size() + (random() % 5 == 0 ? 2 : 1), packet);
    if (const unsigned kind = random() % 8; kind < 2) {
      packet.header.payload_type = 8;
      packet.header.sequence += kind == 0 ? 1 : 4000;
      taken += kind == 0 ? 1 : 0;
      sent.push_back(packet);
    }
  }
  expect_all(sent);
  expect_all(sent, Transport::udp);
}

TEST_P(RtpVideoTest, TakesAggregatesAndStartCodesInsideAUnit) {
  const std::vector<Encoded> plain = frames_;
  for (const std::string_view lead : {std::string_view(), start_code}) {
    for (Encoded& frame : frames_) {
      const std::string whole = frame.bytes().substr(start_code.size());
      frame.units = {whole.size() <= largest_piece - lead.size() ? std::string(lead) + whole
                                                                 : whole};
    }
    const std::vector<Sent> sent = packets();
    frames_ = plain;
    expect_all(sent);
  }
  std::vector<Sent> sent;
  for (const Sent& packet : packets()) {
    if (sent.size() == packet.frame) {
      sent.push_back({packet.frame, is_hevc_ ? "\x60\x01" : "\x18", packet.header});
      sent.back().header.sequence = packet.frame;
      for (const std::string& unit : frames_[packet.frame].units) {
        sent.back().payload += std::string{char(unit.size() >> 8), char(unit.size())} + unit;
      }
    }
  }
  expect_all(sent);
}

TEST_P(RtpVideoTest, PlaysTheOtherCodecThanTheSdpNames) {
  EXPECT_EQ(decoded(receive(packets(), Transport::tcp, false)).size(), frames_.size());
}

TEST_P(RtpVideoTest, GoesOnWhenARelayDropsFramesThatNothingNeeds) {
  std::vector<Sent> sent = packets();
  std::erase_if(sent, [&](const Sent& one) { return !frames_[one.frame].is_reference; });
  EXPECT_EQ(std::ssize(decoded(receive(sent))),
            std::ranges::count_if(frames_, &Encoded::is_reference));
}

TEST_P(RtpVideoTest, LetsNoSmearedPictureThroughWhateverIsLost) {
  std::mt19937 random(4);
  const std::vector<Sent> all = packets();
  for (int round = 0; round < 150; ++round) {
    std::vector<Sent> sent = all;
    const std::size_t first = 11 + random() % 19;
    if (round % 3 == 0) {
      const std::size_t end = first + 1 + random() % 20;
      std::erase_if(sent, [&](const Sent& one) { return one.frame >= first && one.frame < end; });
    } else {
      const auto start = std::ranges::find(sent, first, &Sent::frame) + random() % 12;
      sent.erase(start, start + 1 + random() % 3);
    }
    for (Sent& packet : sent) {
      packet.header.marker = round % 2 == 0 && packet.header.marker;
    }
    SCOPED_TRACE(round);
    const std::vector<std::size_t> numbers =
        decoded(receive(sent, round % 5 == 0 ? Transport::udp : Transport::tcp));
    expect_no_smear(numbers);
    ASSERT_EQ(numbers.back(), frames_.size() - 1);
  }
}

TEST_P(RtpVideoTest, NoticesAMissingReferenceThoughARelayNumbersAfresh) {
  std::vector<Sent> sent = packets();
  std::erase_if(sent, [](const Sent& one) { return one.frame >= 22 && one.frame < 28; });
  for (std::size_t at = 0; at < sent.size(); ++at) {
    sent[at].header.sequence = at;
  }
  expect_no_smear(decoded(receive(sent)));
}

INSTANTIATE_TEST_SUITE_P(, RtpVideoTest,
                         testing::Values("H264", "H264Slices", "H264BFrames", "Hevc", "HevcSlices",
                                         "HevcBFrames"),
                         [](const auto& one) { return one.param; });

TEST(RtpVideo, RefusesAFrameWithoutEndAndACodecThatNothingReads) {
  for (const char* encoding : {"h264", "vp8"}) {
    RtpVideo video({.payload_type = 96, .encoding = encoding}, Transport::tcp, {});
    const auto flood = [&] {
      for (std::uint16_t count = 0; count < 20'000; ++count) {
        const std::string payload =
            (count == 0 ? "\x7c\x85" : "\x7c\x05") + std::string(1400, '\x88');
        video.receive(write_rtp({.payload_type = 96, .sequence = count, .payload = payload}), {});
      }
    };
    EXPECT_THAT(thrown<CameraError>(flood), testing::HasSubstr("16 MiB"));
  }
  const auto open = [] { RtpVideo({.payload_type = 96, .encoding = "svac"}, Transport::tcp, {}); };
  EXPECT_THAT(thrown<CameraError>(open), testing::HasSubstr("(svac)"));
}

}  // namespace
}  // namespace saccade::video
