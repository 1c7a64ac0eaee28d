#include "video/clip_writer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "video/mp4_track.h"

namespace saccade::video {
namespace {

struct Times {
  std::int64_t shown = 0;
  std::int64_t decoded = 0;
  std::int64_t duration = 0;
};

// The source's decoding times may be missing or wrong. These are the times of showing in rising
// order, made just early enough that no frame is shown before it is decoded.
std::vector<Times> plan_times(std::span<const SharedPacket> packets) {
  std::vector<std::size_t> order(packets.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t first, std::size_t second) {
    return packets[first]->time < packets[second]->time;
  });
  std::vector<Times> times(packets.size());
  std::int64_t last = -1;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const double seconds = packets[order[rank]]->time - packets.front()->time;
    last = std::max<std::int64_t>(std::llround(seconds * mp4_ticks_per_second), last + 1);
    times[order[rank]].shown = last;
    times[rank].decoded = last;
  }
  std::int64_t lead = 0;
  std::int64_t duration = std::llround(packets.front()->duration * mp4_ticks_per_second);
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
