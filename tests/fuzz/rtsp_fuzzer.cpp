// Whatever an RTSP server sends gives frames or a CameraError. The first byte chooses the size of
// the reads, and the transport.

#include <cstdint>
#include <cstdlib>

#include "base/log.h"
#include "video/rtsp/rtsp_session.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace saccade;
  using namespace saccade::video;
  if (size == 0) {
    return 0;
  }
  log::set_level(log::Level::error);
  static const StreamUrl url = parse_stream_url("rtsp://viewer:secret@camera.invalid/a", {});
  const bool over_udp = data[0] % 2 == 1;
  const std::size_t piece = 1 + data[0] / 2 * 16;
  bool is_playing = false;
  TimePoint now;
  RtspSession session(url, {}, over_udp ? 5000 : 0,
                      {.playing = [&] { is_playing = true; },
                       .frame =
                           [&](AVPacket& frame, const VideoStream& stream) {
                             if (!is_playing || frame.size <= 0 || stream.parameters == nullptr) {
                               std::abort();
                             }
                           }},
                      now);
  try {
    for (std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1); !rest.empty();) {
      now += std::chrono::milliseconds(1);
      session.receive(rest.substr(0, piece), now);
      rest.remove_prefix(std::min(piece, rest.size()));
      session.tick(now);
    }
    session.hang_up();
  } catch (const CameraError&) {
    session.tear_down();
  }
  return 0;
}
