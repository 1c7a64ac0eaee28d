#include "video/network/network_access.h"

#include <fmt/core.h>

#include <thread>
#include <utility>

#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

constexpr double farewell_seconds = 0.1;
constexpr std::chrono::milliseconds poll_interval(50);

// None of these names a file or a port of its own, as concat, DASH and SDP can. The sound and
// subtitle formats are for HLS, which opens every rendition.
constexpr const char* http_formats =
    "hls,mpegts,flv,live_flv,mpjpeg,mjpeg,h264,hevc,m4v,mpeg,mpegvideo,mov,matroska,avi,asf,ogg,"
    "ivf,mxf,gif,apng,image2,jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe,gif_pipe,"
    "aac,ac3,eac3,mp3,webvtt";

const char* protocols_of(const StreamUrl& url) {
  switch (url.protocol) {
    case Protocol::http:
      return url.encrypted ? "https,tls,tcp,httpproxy,crypto,data"
                           : "http,https,tls,tcp,httpproxy,crypto,data";
    case Protocol::rtmp:
      return url.encrypted ? "rtmps,tls,tcp,httpproxy" : "rtmp,tcp";
    default:
      break;
  }
  return "srt";
}

bool is_connection_fault(int status) {
  return status == AVERROR(ECONNREFUSED) || status == AVERROR(EHOSTUNREACH) ||
         status == AVERROR(ENETUNREACH) || status == AVERROR(ETIMEDOUT);
}

}  // namespace

NetworkAccess::NetworkAccess(const std::string& url, CameraOptions options,
                             std::function<bool()> interrupted)
    : options_(std::move(options)),
      url_(parse_stream_url(url, options_)),
      interrupted_(std::move(interrupted)) {
  route_libav_log();
  if (url_.encrypted) {
    check_ca_file(options_);
  }
}

AVIOInterruptCB NetworkAccess::callback() {
  const auto poll = [](void* opaque) noexcept {
    auto& self = *static_cast<NetworkAccess*>(opaque);
    try {
      return self.should_end() ? 1 : 0;
    } catch (...) {
      return 1;
    }
  };
  return {poll, this};
}

void NetworkAccess::set_options(AVDictionary** options) const {
  av_dict_set(options, "protocol_whitelist", protocols_of(url_), 0);
  av_dict_set(options, "tls_verify", options_.tls_verify ? "1" : "0", 0);
  if (options_.tls_verify && !options_.ca_file.empty()) {
    av_dict_set(options, "ca_file", options_.ca_file.c_str(), 0);
  }
  if (!url_.passphrase.empty()) {
    av_dict_set(options, "passphrase", url_.passphrase.reveal().c_str(), 0);
  }
}

const char* NetworkAccess::formats() {
  return http_formats;
}

void NetworkAccess::await(Phase phase, double seconds) {
  phase_ = phase;
  deadline_ = Clock::now() +
              std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

void NetworkAccess::await_answer() {
  await(Phase::answer, options_.open_timeout);
}

void NetworkAccess::await_description() {
  await(Phase::description, options_.probe_timeout);
}

void NetworkAccess::await_video() {
  await(Phase::video, options_.stall_timeout);
}

void NetworkAccess::await_farewell() {
  await(Phase::farewell, farewell_seconds);
}

void NetworkAccess::give_up(const CameraError& fault) {
  if (!fault_) {
    fault_ = fault;
  }
}

bool NetworkAccess::pause(double seconds) {
  const Clock::time_point start = Clock::now();
  while (!should_end() && Clock::now() - start < std::chrono::duration<double>(seconds)) {
    std::this_thread::sleep_for(poll_interval);
  }
  return !fault_;
}

bool NetworkAccess::should_end() {
  const bool late = Clock::now() > deadline_;
  if (phase_ == Phase::farewell) {
    return late;
  }
  if (late) {
    give_up(timeout());
  } else if (interrupted_ && interrupted_()) {
    give_up({CameraFault::unreachable, "interrupted"});
  }
  return fault_.has_value();
}

CameraError NetworkAccess::timeout() const {
  if (phase_ == Phase::answer) {
    return no_answer(options_);
  }
  if (phase_ == Phase::description) {
    return {CameraFault::no_video,
            fmt::format("no video was found within {} s (probe_timeout)", options_.probe_timeout)};
  }
  return stalled(options_);
}

CameraError NetworkAccess::explain(int status, const LoggedErrors& errors) const {
  if (fault_) {
    return *fault_;
  }
  const std::string logged = redact(errors.first_or(libav_message(status)));
  if (status == AVERROR_HTTP_UNAUTHORIZED || status == AVERROR_HTTP_FORBIDDEN ||
      errors.mention("authentication") || errors.mention("credentials") ||
      errors.mention("passphrase") || errors.mention("Password required")) {
    return login_refused(url_.has_credentials);
  }
  if (status == AVERROR_HTTP_NOT_FOUND || errors.mention("not found") ||
      errors.mention("No such stream")) {
    return no_such_stream();
  }
  if (errors.mention("Failed to resolve hostname")) {
    return unknown_host();
  }
  if (errors.mention("certificate")) {
    return untrusted_certificate(logged);
  }
  if (is_connection_fault(status)) {
    return cannot_connect(libav_message(status));
  }
  if (errors.mention("not on whitelist") || errors.mention("on blacklist")) {
    return forbidden_target();
  }
  if (status == AVERROR_INVALIDDATA) {
    return not_video();
  }
  const bool closed = status == AVERROR_EOF || errors.mention("ends prematurely") ||
                      (status == AVERROR(EIO) && errors.first_or("").empty());
  return closed ? connection_closed() : connection_failed(logged);
}

}  // namespace saccade::video
