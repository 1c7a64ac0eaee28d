#include "video/libav/stream_choice.h"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "base/encoding/time_text.h"
#include "video/libav/describe.h"
#include "video/libav/libav_versions.h"

namespace saccade::video {
namespace {

constexpr double highest_frame_rate = 1000;

// HLS states no sizes until its variants are probed.
long long variant_bit_rate(const AVStream& stream) {
  const AVDictionaryEntry* entry = av_dict_get(stream.metadata, "variant_bitrate", nullptr, 0);
  return entry == nullptr ? 0 : std::strtoll(entry->value, nullptr, 10);
}

double stated_frame_rate(AVFormatContext& input, AVStream& stream) {
  for (const AVRational rate :
       {av_guess_frame_rate(&input, &stream, nullptr), stream.avg_frame_rate}) {
    if (rate.num > 0 && rate.den > 0 && av_q2d(rate) <= highest_frame_rate) {
      return av_q2d(rate);
    }
  }
  return 0;
}

// What is written for an unknown time, or by a device whose clock was never set.
bool is_placeholder(WallTime time) {
  using namespace std::chrono;
  // In any time zone. The second is Matroska's zero, and the third is MP4's with every bit set.
  const auto is_near = [&](sys_days day) { return abs(time - day) < 24h; };
  return time < sys_days(1990y / 1 / 1) || is_near(2000y / 1 / 1) || is_near(2001y / 1 / 1) ||
         is_near(2040y / 2 / 6);
}

// Apple's own key stays that of the filming when a video is exported, and the others do not.
std::optional<WallTime> creation_time(const AVFormatContext& input, const AVStream& stream) {
  for (const auto& [metadata, key] : {std::pair(input.metadata, "com.apple.quicktime.creationdate"),
                                      {input.metadata, "creation_time"},
                                      {stream.metadata, "creation_time"}}) {
    const AVDictionaryEntry* entry = av_dict_get(metadata, key, nullptr, 0);
    const std::optional<WallTime> time = parse_time(entry == nullptr ? "" : entry->value);
    if (time && !is_placeholder(*time)) {
      return time;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_picture_format(std::string_view name) {
  return name == "image2" || name.ends_with("_pipe");
}

bool is_cover(const AVStream* stream) {
  return (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
}

AVStream* best_video(const AVFormatContext& input) {
  const auto rank = [](const AVStream* stream) {
    return std::tuple((stream->disposition & AV_DISPOSITION_DEFAULT) != 0,
                      std::int64_t{stream->codecpar->width} * stream->codecpar->height,
                      variant_bit_rate(*stream));
  };
  AVStream* best = nullptr;
  for (AVStream* stream : std::span(input.streams, input.nb_streams)) {
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && !is_cover(stream) &&
        (best == nullptr || rank(stream) > rank(best))) {
      best = stream;
    }
  }
  return best;
}

void probe_streams(AVFormatContext& input) {
  std::vector<AVDictionary*> options(input.nb_streams);
  for (AVDictionary*& one : options) {
    av_dict_set_int(&one, "max_pixels", most_pixels(is_picture_format(input.iformat->name)), 0);
  }
  avformat_find_stream_info(&input, options.empty() ? nullptr : options.data());
  for (AVDictionary*& one : options) {
    av_dict_free(&one);
  }
}

void keep_only(AVFormatContext& input, const AVStream& video) {
  for (AVStream* stream : std::span(input.streams, input.nb_streams)) {
    stream->discard = stream == &video ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
  }
}

VideoStream describe_stream(AVFormatContext& input, AVStream& stream) {
  const std::int32_t* matrix = display_matrix(stream);
  return {.parameters = stream.codecpar,
          .time_base = stream.time_base,
          .frame_rate = stated_frame_rate(input, stream),
          .pixel_aspect = stream.sample_aspect_ratio,
          .orientation = matrix == nullptr ? Orientation{} : orientation_of(matrix),
          .single_picture = is_picture_format(input.iformat->name) ||
                            (stream.nb_frames == 1 && input.duration < AV_TIME_BASE),
          .clock_may_jump = (input.iformat->flags & AVFMT_TS_DISCONT) != 0,
          .is_picture_file = is_picture_format(input.iformat->name),
          .recorded_at = creation_time(input, stream)};
}

}  // namespace saccade::video
