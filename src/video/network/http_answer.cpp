#include "video/network/http_answer.h"

#include <chrono>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "video/libav/stream_choice.h"
#include "video/network/network_faults.h"
#include "video/network/stream_pace.h"
#include "video/timeline.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace saccade::video {
namespace {

using Kind = HttpAnswer::Kind;
using End = HttpAnswer::End;

// Some servers give an endless stream a length, such as 10^9 or 2^31 - 1.
constexpr std::int64_t longest_plain_length = std::int64_t{64} << 20;

constexpr std::int64_t most_examined = HttpBody::most_kept / 4 * 3;

// Phones append depth and gain maps to a photo.
constexpr int most_pictures_in_photo = 3;

// Whether it is an MP4 with one index of all its frames, and so not in fragments.
bool has_whole_index(HttpBody& body) {
  constexpr std::int64_t header_bytes = 8;
  for (std::int64_t at = 0;;) {
    const std::string header(body.peek(at, header_bytes));
    if (header.size() < header_bytes || header.ends_with("moof")) {
      return false;
    }
    const std::int64_t size = AV_RB32(header.data());
    if (header.ends_with("mdat") || header.ends_with("moov")) {
      return header.ends_with("mdat") || body.peek(at, size).find("mvex") == std::string_view::npos;
    }
    if (size < header_bytes) {
      return false;
    }
    at += size;
  }
}

// Null when none fits.
const AVInputFormat* find_format(HttpBody& body) {
  const AVInputFormat* format = nullptr;
  av_probe_input_buffer2(body.open().get(), &format, "", nullptr, 0, 0);
  return format;
}

bool is_named(const AVInputFormat* format, std::string_view name) {
  return format != nullptr && std::string_view(format->name).starts_with(name);
}

struct Trial {
  std::optional<Speed> speed;  // Nothing when the body ended or broke first.
  PaceTrial pace;
  bool states_duration = false;
  int packets = 0;
};

// Demuxes the beginning as fast as it comes, with no model to wait for.
Trial try_pace(HttpBody& body, const AVInputFormat& format, bool only_if_it_states_duration) {
  const CustomIo bytes = body.open();
  AvOptions options;
  options.set("protocol_whitelist", "none");
  options.set("format_whitelist", NetworkAccess::formats());
  AVFormatContext* opened = allocated(avformat_alloc_context());
  opened->pb = bytes.get();
  opened->interrupt_callback = body.access().callback();
  const int status = avformat_open_input(&opened, "", &format, options.address());
  const AvInput input(opened);
  Trial trial{.states_duration = status >= 0 && input->duration > 0};
  if (status < 0 || (only_if_it_states_duration && !trial.states_duration)) {
    return trial;
  }
  const bool has_stamps = (format.flags & AVFMT_NOTIMESTAMPS) == 0 && !is_named(&format, "mjpeg") &&
                          !is_named(&format, "h264") && !is_named(&format, "hevc");
  const AvPacket packet = make_packet();
  const AVStream* video = nullptr;
  for (; !trial.speed && av_read_frame(input.get(), packet.get()) >= 0;
       av_packet_unref(packet.get())) {
    const AVStream* owner = input->streams[packet->stream_index];
    video = video == nullptr && owner->codecpar->codec_type == AVMEDIA_TYPE_VIDEO ? owner : video;
    if (body.received() > most_examined) {
      trial.speed = Speed::faster;
    } else if (owner == video) {
      body.access().await_video();
      ++trial.packets;
      const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
      trial.speed = trial.pace.add(
          has_stamps ? stamp_of(*packet, video->time_base).shown : std::nullopt, now.count());
    }
  }
  return trial;
}

// For a body that neither its headers nor its format give away.
void judge_by_pace(HttpAnswer& answer, const ReaderOptions& options) {
  HttpHistory& history = answer.history;
  HttpBody& body = *answer.body;
  const HttpHeaders& headers = body.headers();
  // Without either, its end cannot be told from a broken connection.
  const bool is_framed = headers.is_chunked || headers.length;
  const bool is_named_so = headers.is_attachment || is_recording_url(options.url);
  const bool is_jpeg = is_named(answer.format, "mjpeg");
  const Trial trial = try_pace(body, *answer.format, !is_framed && !is_named_so && !is_jpeg);
  const bool is_photo = is_jpeg && trial.packets <= most_pictures_in_photo;
  const bool promises_end = is_named_so || trial.states_duration || is_photo;
  if (!is_framed && !promises_end) {
    return;
  }
  bool is_recording = false;
  if (trial.speed) {
    is_recording = trial.speed == Speed::faster || (trial.speed == Speed::slower && promises_end);
  } else if (body.has_ended()) {
    is_recording = is_framed || is_photo || !trial.pace.was_real_time();
  } else {
    is_recording = !trial.pace.was_real_time() && !std::exchange(history.broke_early, true);
  }
  history.kept_real_time = trial.speed == Speed::real_time;
  history.comes_in_bursts = history.kept_real_time && trial.pace.comes_in_bursts();
  answer.held_up = std::chrono::duration<double>(trial.pace.elapsed());
  answer.kind = is_recording && !history.was_live ? Kind::recording : Kind::live;
  if (is_framed) {
    const bool must_end =
        is_recording || headers.length || headers.is_attachment || trial.states_duration;
    answer.end = must_end ? End::done : End::done_unless_real_time;
  }
}

}  // namespace

bool has_true_length(const HttpHeaders& headers) {
  const std::int64_t bytes = headers.length.value_or(-1);
  const bool all_ones = (bytes & (static_cast<std::uint64_t>(bytes) + 1)) == 0;
  return bytes >= 0 && (bytes <= longest_plain_length ||
                        (headers.is_partial && !all_ones && bytes < (std::int64_t{1} << 40)));
}

bool is_http_url(const std::string& url) {
  const std::string scheme = lower_case(url.substr(0, url.find("://")));
  return is_url(url) && (scheme == "http" || scheme == "https");
}

HttpAnswer ask_http(const ReaderOptions& options, HttpHistory history) {
  // This saves a request, and is no more than a guess: libav reads whatever is there.
  if (lower_case(options.url.substr(0, options.url.find_first_of("?#"))).ends_with(".m3u8")) {
    return {};
  }
  try {
    return examine(std::make_shared<HttpBody>(options.url, options.camera, options.interrupted),
                   options, history);
  } catch (const MalformedAnswer&) {
    return {};
  }
}

HttpAnswer examine(const std::shared_ptr<HttpBody>& body, const ReaderOptions& options,
                   HttpHistory history) {
  constexpr std::string_view playlist_signature = "#EXTM3U";
  body->access().await_description();
  if (body->peek(0, playlist_signature.size()) == playlist_signature) {
    return {};
  }
  HttpAnswer answer{
      .kind = Kind::live, .body = body, .format = find_format(*body), .history = history};
  // Unlike the other, this reader needs no size to find where a picture ends.
  if (is_named(answer.format, "jpeg_pipe")) {
    answer.format = av_find_input_format("mjpeg");
  }
  // A busy camera may send a page in place of its snapshot.
  if (answer.format == nullptr && options.camera.loop) {
    throw body->fault().value_or(not_video());
  }
  const bool is_mp4 = is_named(answer.format, "mov,");
  const bool is_picture = answer.format != nullptr && is_picture_format(answer.format->name);
  const bool wants_part = options.start > 0 || std::isfinite(options.end);
  if (is_named(answer.format, "mpjpeg")) {
    answer.kind = Kind::live;
  } else if (has_true_length(body->headers()) || (is_mp4 && has_whole_index(*body)) || wants_part) {
    answer.kind = Kind::recording;
  } else if (is_picture || answer.format == nullptr) {
    // libav finds the end of a picture by its size.
    body->peek(0, is_picture ? most_examined : 0);
    if (!body->has_ended()) {
      throw body->fault().value_or(not_video());
    }
    answer.kind = Kind::recording;
  } else if (!history.kept_real_time) {
    judge_by_pace(answer, options);
  }
  if (const std::optional<CameraError>& fault = body->access().fault()) {
    throw CameraError(*fault);
  }
  if (answer.kind == Kind::live) {
    answer.history.was_live = true;
    body->treat_as_stream();
  } else {
    body->treat_as_file(is_mp4);
  }
  return answer;
}

}  // namespace saccade::video
