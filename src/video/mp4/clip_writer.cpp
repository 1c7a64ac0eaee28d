#include "video/mp4/clip_writer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "video/mp4/mp4_track.h"
#include "video/packets/frame_parser.h"

namespace saccade::video {
namespace {

struct Times {
  std::int64_t shown = 0;
  std::int64_t decoded = 0;
  std::int64_t duration = 0;
};

// Also sets the durations. A lone frame lasts `frame_time`.
std::vector<Times> decode_in_time(std::vector<Times> times, double frame_time) {
  std::int64_t lead = 0;
  std::int64_t duration = std::llround(frame_time * mp4_ticks_per_second);
  for (std::size_t index = 0; index < times.size(); ++index) {
    lead = std::max(lead, times[index].decoded - times[index].shown);
    if (index + 1 < times.size()) {
      duration = times[index + 1].decoded - times[index].decoded;
    }
    times[index].duration = duration;
  }
  for (Times& frame : times) {
    frame.decoded -= lead;
  }
  return times;
}

// By the numbers in H.264's and HEVC's own headers, which may start again at each keyframe.
void sort_by_picture_number(std::span<const SharedPacket> packets,
                            std::vector<std::size_t>& order) {
  FrameParser parser(*packets.front()->format->parameters);
  std::vector<std::pair<int, int>> places;
  int keyframes = 0;
  for (const SharedPacket& packet : packets) {
    const AVCodecParserContext* found = parser.parse(*packet->load());
    keyframes += packet->key ? 1 : 0;
    places.emplace_back(keyframes, found == nullptr ? 0 : found->output_picture_number);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return places[index]; });
}

// The source's decoding times may be missing or wrong. These are the times of showing in rising
// order, made just early enough that no frame is shown before it is decoded.
std::vector<Times> plan_times(std::span<const SharedPacket> packets) {
  std::vector<std::size_t> order(packets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return packets[index]->time; });
  std::vector<Times> times(packets.size());
  std::int64_t last = -1;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const double seconds = packets[order[rank]]->time - packets.front()->time;
    last = std::max<std::int64_t>(std::llround(seconds * mp4_ticks_per_second), last + 1);
    times[rank].decoded = last;
  }
  if (std::ranges::none_of(packets, &Packet::has_pts)) {
    sort_by_picture_number(packets, order);
  }
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    times[order[rank]].shown = times[rank].decoded;
  }
  return decode_in_time(std::move(times), packets.front()->duration);
}

}  // namespace

void write_clip_file(const std::filesystem::path& path, std::span<const SharedPacket> packets) {
  const std::string url = file_url(path);
  const AvOutput muxer = make_mp4_muxer(*packets.front(), url);
  check_libav(avio_open(&muxer->pb, url.c_str(), AVIO_FLAG_WRITE), "create the file");
  AvFile file(muxer->pb);
  AvOptions options;
  options.set("movflags", "+faststart");
  check_libav(avformat_write_header(muxer.get(), options.address()), "write the file");

  const std::vector<Times> times = plan_times(packets);
  for (std::size_t index = 0; index < packets.size(); ++index) {
    const AvPacket packet = packets[index]->load();
    packet->pts = times[index].shown;
    packet->dts = times[index].decoded;
    packet->duration = times[index].duration;
    packet->flags = packets[index]->key ? AV_PKT_FLAG_KEY : 0;
    check_libav(av_write_frame(muxer.get(), packet.get()), "write the file");
    check_libav(file->error, "write the file");
  }
  check_libav(av_write_trailer(muxer.get()), "write the file");
  avio_flush(file.get());
  check_libav(file->error, "write the file");
  muxer->pb = nullptr;
  check_libav(avio_close(file.release()), "close the file");
}

}  // namespace saccade::video
