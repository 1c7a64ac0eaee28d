#pragma once

#include <vector>

#include "video/clips.h"
#include "video/file/demuxer.h"

namespace saccade::video {

// As when a raw stream is copied into a container: each frame is stamped in the order of decoding.
inline std::filesystem::path stamp_in_decoding_order(const std::filesystem::path& from,
                                                     const std::filesystem::path& path) {
  Demuxer demuxer(from, nullptr);
  AVFormatContext* muxer = nullptr;
  check_libav(avformat_alloc_output_context2(&muxer, nullptr, nullptr, path.c_str()), "mux");
  const std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> owner(muxer,
                                                                           avformat_free_context);
  AVStream& stream = *allocated(avformat_new_stream(muxer, nullptr));
  check_libav(avcodec_parameters_copy(stream.codecpar, demuxer.stream().parameters), "copy");
  stream.time_base = demuxer.stream().time_base;
  check_libav(avio_open(&muxer->pb, path.c_str(), AVIO_FLAG_WRITE), "create a clip");
  const AvFile file(muxer->pb);
  check_libav(avformat_write_header(muxer, nullptr), "write a header");
  std::int64_t stamp = 0;
  while (AVPacket* packet = demuxer.read()) {
    packet->pts = packet->dts = stamp;
    stamp += packet->duration;
    check_libav(av_write_frame(muxer, packet), "write a packet");
  }
  check_libav(av_write_trailer(muxer), "write a trailer");
  return path;
}

// H.264 and HEVC in the shapes that matter for where a file can be cut.
inline std::vector<std::filesystem::path> write_clips_to_split(
    const std::filesystem::path& folder) {
  const auto clip = [](const char* encoder, int interval, int b_frames, const char* options = "") {
    return Clip{.encoder = encoder,
                .width = 128,
                .height = 64,
                .frames = 200,
                .keyframe_interval = interval,
                .b_frames = b_frames,
                .x264_options = options,
                .x265_options = options};
  };
  Clip trimmed = clip("libx264", 30, 2);
  trimmed.first_pts = -7;
  Clip larger = clip("libx264", 26, 2);
  larger.width = 160;
  larger.frames = 120;
  std::vector<std::filesystem::path> paths;
  for (const auto& [name, each] : std::vector<std::pair<std::string, Clip>>{
           {"plain.mp4", clip("libx264", 25, 0)},
           {"short groups.mkv", clip("libx264", 7, 2)},
           {"all keyframes.mp4", clip("libx264", 1, 0)},
           {"pyramid.mp4", clip("libx264", 40, 5, "b-adapt=0:b-pyramid=normal:ref=4")},
           {"pyramid.ts", clip("libx264", 30, 3, "b-adapt=0:b-pyramid=normal")},
           {"open groups.mp4", clip("libx264", 30, 3, "b-adapt=0:open-gop=1")},
           {"refreshed.mkv", clip("libx264", 30, 0, "intra-refresh=1")},
           {"interlaced.ts", clip("libx264", 30, 2, "interlaced=1")},
           {"edit list.mp4", trimmed},
           {"larger.ts", larger},
           {"closed hevc.mkv",
            clip("libx265", 30, 3, "open-gop=0:radl=2:min-keyint=30:scenecut=0")},
           {"open hevc.mp4", clip("libx265", 30, 3, "open-gop=1:b-adapt=0")},
           {"layered hevc.ts", clip("libx265", 27, 3, "open-gop=1:b-adapt=0:temporal-layers=1")}}) {
    paths.push_back(write_clip(folder / name, each));
  }
  std::ofstream(paths.emplace_back(folder / "joined.ts"), std::ios::binary)
      << bytes_of(folder / "pyramid.ts") << bytes_of(folder / "larger.ts")
      << bytes_of(folder / "pyramid.ts");
  paths.push_back(stamp_in_decoding_order(folder / "pyramid.mp4", folder / "misstamped.mp4"));
  return paths;
}

}  // namespace saccade::video
