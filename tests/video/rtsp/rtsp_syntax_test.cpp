#include <gmock/gmock.h>

#include <random>

#include "support/thrown.h"
#include "video/camera/camera_error.h"
#include "video/rtsp/reorder_queue.h"
#include "video/rtsp/rtsp_login.h"
#include "video/rtsp/sdp.h"

namespace saccade::video {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> parts_of(std::string_view bytes, std::mt19937& random) {
  std::vector<std::string> parts;
  RtspParser parser({.message =
                         [&](const RtspMessage& one) {
                           parts.push_back(std::to_string(one.status) + '|' + one.text + '|' +
                                           std::string(one.header("cseq")) + '|' + one.body);
                         },
                     .packet =
                         [&](int channel, std::string_view packet) {
                           parts.push_back(std::to_string(channel).append(packet));
                         }});
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, 1 + random() % (bytes.size() > 500 ? 900 : 40));
    parser.feed(piece);
    bytes.remove_prefix(piece.size());
  }
  return parts;
}

TEST(RtspParser, FindsTheSamePartsHoweverTheBytesAreCut) {
  const std::string bytes =
      "RTSP/1.0 200 OK\r\nCSeq: 1\r\ncontent-LENGTH:3\r\n\r\nv=0\r\n"
      "$\2\0\3\x80$\n"
      "\0\0JUNK$\1\7\7\0"
      "RTSP/1.0 400 Bad Request\nCSeq :  2\n\n"
      "OPTIONS * RTSP/1.0\r\nCSeq: 9\r\n\r\n"
      "$\0\0\2\x80R"s;
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    ASSERT_THAT(
        parts_of(bytes, random),
        ElementsAre("200|OK|1|v=0", "2\x80$\n", "400|Bad Request|2|", "0|OPTIONS|9|", "0\x80R"));
  }
}

TEST(RtspParser, RefusesAnotherProtocolAndRepliesPastTheLimit) {
  std::mt19937 random(1);
  const auto refusal = [&](const std::string& bytes) {
    return thrown<CameraError>([&] { parts_of(bytes, random); });
  };
  EXPECT_THAT(refusal("HTTP/1.1 400 Bad Request\r\n\r\n"), HasSubstr("scheme and port"));
  EXPECT_THAT(refusal("RTSP/1.0 200 OK\r\nContent-Length: 70000\r\n\r\n"), HasSubstr("limit"));
  EXPECT_THAT(refusal("RTSP/1.0 200 OK\r\nA: " + std::string(20000, 'a')), HasSubstr("limit"));
}

RtspMessage challenge(const std::vector<std::string>& offers) {
  RtspMessage refusal{.status = 401};
  for (const std::string& offer : offers) {
    refusal.headers.emplace_back("www-authenticate", offer);
  }
  return refusal;
}

TEST(RtspLogin, TakesTheStrongestOfferInAnyOrder) {
  std::vector<std::string> offers{R"(Basic realm="a, Digest b")", "Digest realm=a, nonce=1",
                                  "Digest realm=a, nonce=2, algorithm=SHA-256",
                                  "Digest realm=a, nonce=3, algorithm=SHA-1", "NTLM"};
  do {
    std::string in_one;
    for (const std::string& offer : offers) {
      in_one += offer + ", ";
    }
    for (const RtspMessage& refusal : {challenge(offers), challenge({in_one})}) {
      RtspLogin login("me", Secret("word"));
      ASSERT_TRUE(login.challenge(refusal));
      ASSERT_THAT(login.authorization("PLAY", "u"), HasSubstr("nonce=\"2\""));
    }
  } while (std::ranges::next_permutation(offers).found);
}

TEST(RtspLogin, SendsAWrongPasswordOnlyOnce) {
  const RtspMessage refusal = challenge({"Digest realm=a, nonce=1"});
  RtspLogin wrong("me", Secret("word"));
  EXPECT_TRUE(wrong.challenge(refusal));
  EXPECT_FALSE(wrong.challenge(refusal));

  RtspLogin expired("me", Secret("word"));
  expired.challenge(refusal);
  expired.note_accepted();
  EXPECT_TRUE(expired.challenge(refusal));
  EXPECT_FALSE(expired.challenge(refusal));

  const RtspMessage stale = challenge({"Digest realm=a, nonce=2, stale=TRUE"});
  RtspLogin late("me", Secret("word"));
  EXPECT_TRUE(late.challenge(refusal));
  EXPECT_TRUE(late.challenge(stale));
  EXPECT_FALSE(late.challenge(stale));

  EXPECT_FALSE(RtspLogin("", Secret()).challenge(refusal));
  EXPECT_THAT(thrown<CameraError>([&] { wrong.challenge(challenge({"Negotiate"})); }),
              HasSubstr("by negotiate"));
}

TEST(Sdp, FindsTheVideoAmongOtherMedia) {
  const Sdp sdp = parse_sdp(
      "a=control:*\nm=audio 0 RTP/AVP 96\na=rtpmap:96 L16/8000\na=control:sound\n"
      "m=video 0 RTP/AVP 26\na=control:small\n"
      "m=video  0 RTP/AVP 97 98\na=rtpmap:98 rtx/1\na=rtpmap:97 h264/90000\na=control: big \n"
      "a=fmtp:97 a=b; Sprop-Parameter-Sets=Z0I=,aM4\nm=application 0 RTP/AVP 107\na=control:x\n");
  EXPECT_EQ(sdp.video.payload_type, 97);
  EXPECT_EQ(sdp.video.encoding, "h264");
  EXPECT_EQ(sdp.video.control, "big");
  EXPECT_EQ(parameter_sets_of(sdp.video), "\0\0\0\1\x67\x42\0\0\0\1\x68\xce"s);
  EXPECT_FALSE(sdp.length);
  EXPECT_THROW(parse_sdp("v=0\nm=audio 0 RTP/AVP 0\n"), CameraError);
}

TEST(Sdp, TellsARecordingsRangeFromALiveOne) {
  EXPECT_EQ(range_length("npt=0-2"), 2);
  EXPECT_EQ(range_length("npt=0:01:00.5 - 0:02:00;time=1"), 59.5);
  EXPECT_EQ(range_length("clock=20260504T135930Z-20260504T140100.5Z"), 90.5);
  for (const char* live : {"", "npt=0-", "npt=now-", "npt=0-0", "npt=0.000-2147483647",
                           "clock=20260504T135930Z-", "npt=now-10", "smpte=0:0:0-0:1:0"}) {
    EXPECT_FALSE(range_length(live)) << live;
  }
}

TEST(Rtp, PassesOverContributorsExtensionsAndPadding) {
  const std::string bytes = "\xb1\xe0\1\2\0\0\0\3\0\0\0\4CSRC\xbe\xde\0\1EXT.video\0\0\3"s;
  const RtpPacket packet = parse_rtp(bytes).value();
  EXPECT_EQ(packet.payload, "video");
  EXPECT_EQ(write_rtp(packet), "\x80\xe0\1\2\0\0\0\3\0\0\0\4video"s);
  EXPECT_FALSE(parse_rtp(bytes.substr(0, 22)));
  EXPECT_FALSE(parse_rtp(receiver_report(1)));
  EXPECT_FALSE(is_goodbye(receiver_report(1)));
  EXPECT_TRUE(is_goodbye(receiver_report(1) + "\x81\xcb\0\1\0\0\0\1"s));
}

TEST(ReorderQueue, RestoresTheOrderAndGivesUpOnWhatIsLost) {
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    std::vector<int> expected{0};
    std::vector<std::pair<int, int>> arrivals{{-1, 0}};  // In milliseconds, with the number.
    for (int number = 1; number < 300; ++number) {
      const unsigned copies = random() % 20 == 0 ? random() % 3 : 1;
      expected.resize(expected.size() + std::min(copies, 1U), number);
      for (unsigned copy = 0; copy < copies; ++copy) {
        arrivals.emplace_back(number + random() % 40, number);
      }
    }
    std::ranges::sort(arrivals);
    std::vector<int> given;
    ReorderQueue queue(
        [&](const RtpPacket& one) { given.push_back(std::stoi(std::string(one.payload))); });
    for (const auto& [time, number] : arrivals) {
      const std::string payload = std::to_string(number);
      queue.push({.sequence = static_cast<std::uint16_t>(65400 + number),
                  .timestamp = static_cast<std::uint32_t>(number / 4),
                  .payload = payload},
                 TimePoint(time * 1ms));
    }
    queue.expire(TimePoint(440ms));
    ASSERT_EQ(given, expected);
  }
}

}  // namespace
}  // namespace saccade::video
