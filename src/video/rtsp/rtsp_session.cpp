#include "video/rtsp/rtsp_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/text.h"
#include "saccade/version.h"
#include "video/camera/camera_timing.h"
#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

constexpr int unauthorized = 401;
constexpr int forbidden = 403;
constexpr int not_found = 404;
constexpr int unsupported_transport = 461;

constexpr std::size_t most_unsent = 1 << 18;
constexpr int usual_session_seconds = 60;

// How far a recording's video may fall short of its stated length, and how far it may pass it.
constexpr double shortfall_seconds = 1;
constexpr double overrun_seconds = 10;

// What a server wrote, fit to stand in a request's line.
std::string as_uri(std::string_view text) {
  std::string uri;
  for (const unsigned char letter : text) {
    uri += letter <= ' ' ? fmt::format("%{:02X}", letter) : std::string(1, char(letter));
  }
  return uri;
}

// A header's URL, which may be a path alone. Empty if it is neither.
std::string absolute(std::string_view url, std::string_view written) {
  if (written.starts_with('/')) {
    const std::size_t path = url.find_first_of("/?", url.find("://") + 3);
    return std::string(url.substr(0, path)).append(written);
  }
  return is_url(written) ? std::string(written) : "";
}

// The second number of "2-3".
int second_of_pair(std::string_view pair, int otherwise) {
  take_field(pair, '-');
  return leading_number(pair, otherwise);
}

}  // namespace

RtspSession::RtspSession(const StreamUrl& url, CameraOptions options, int udp_port, Hooks hooks,
                         TimePoint connecting_since)
    : url_(url.text),
      has_credentials_(url.has_credentials),
      options_(std::move(options)),
      udp_port_(udp_port),
      hooks_(std::move(hooks)),
      parser_({.message = [this](const RtspMessage& message) { on_message(message); },
               .packet =
                   [this](int channel, std::string_view packet) {
                     if (channel == channel_ ||
                         (channel == control_channel_ && is_goodbye(packet))) {
                       on_packet(packet);
                     }
                   }}),
      login_(url.username, url.password),
      now_(connecting_since),
      deadline_(later(now_, Seconds(options_.open_timeout))) {
  send_step();
}

void RtspSession::send_step() {
  switch (step_) {
    case Step::options:
      return send("OPTIONS", url_);
    case Step::describe:
      return send("DESCRIBE", url_, "Accept: application/sdp\r\n");
    case Step::setup:
      return send("SETUP", video_url_,
                  udp_port_ == 0 ? "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                                 : fmt::format("Transport: RTP/AVP;unicast;client_port={}-{}\r\n",
                                               udp_port_, udp_port_ + 1));
    case Step::play:
      return send("PLAY", session_url_, "Range: npt=0.000-\r\n");
    case Step::playing:
      return send(takes_get_parameter_ ? "GET_PARAMETER" : "OPTIONS", session_url_);
  }
}

void RtspSession::send(std::string_view method, std::string_view uri, std::string_view headers) {
  outgoing_ += fmt::format("{} {} RTSP/1.0\r\n{}CSeq: {}\r\nUser-Agent: Saccade/{}\r\n", method,
                           uri, headers, ++sequence_, version());
  if (!session_.empty()) {
    outgoing_ += fmt::format("Session: {}\r\n", session_);
  }
  if (const std::string login = login_.authorization(method, uri); !login.empty()) {
    outgoing_ += fmt::format("Authorization: {}\r\n", login);
  }
  outgoing_ += "\r\n";
}

void RtspSession::receive(std::string_view bytes, TimePoint now) {
  now_ = now;
  parser_.feed(bytes);
}

void RtspSession::receive_datagram(std::string_view bytes, TimePoint now) {
  now_ = now;
  on_packet(bytes);
}

void RtspSession::on_message(const RtspMessage& message) {
  if (outgoing_.size() > most_unsent) {
    throw connection_failed("the server reads nothing that it is sent");
  }
  if (has_ended_ || !redirect_.empty()) {
    return;
  }
  if (message.status == 0) {
    answer(message);
  } else if (message.status == unauthorized && login_.challenge(message)) {
    send_step();
  } else if (step_ == Step::playing) {
    on_keep_alive_reply(message);
  } else {
    on_reply(message);
  }
}

void RtspSession::answer(const RtspMessage& request) {
  const bool is_ping = request.text == "OPTIONS" || request.text == "GET_PARAMETER";
  outgoing_ +=
      fmt::format("RTSP/1.0 {}\r\nCSeq: {}\r\n\r\n", is_ping ? "200 OK" : "501 Not Implemented",
                  leading_number(request.header("cseq"), 0));
}

// Video goes on whatever the answer. If the session is gone, the stall will tell.
void RtspSession::on_keep_alive_reply(const RtspMessage& reply) {
  if (reply.status != unauthorized) {
    login_.note_accepted();
  }
  if (reply.status / 100 != 2 && std::exchange(takes_get_parameter_, false)) {
    send_step();
  }
}

void RtspSession::on_reply(const RtspMessage& reply) {
  if (reply.status / 100 == 3) {
    redirect_ = absolute(url_, reply.header("location"));
    if (!redirect_.empty()) {
      return;
    }
  }
  if (reply.status / 100 != 2 && (step_ != Step::options || reply.status == unauthorized)) {
    refuse(reply);
  }
  login_.note_accepted();
  if (step_ == Step::options) {
    takes_get_parameter_ = reply.header("public").find("GET_PARAMETER") != std::string_view::npos;
  } else if (step_ == Step::describe) {
    read_description(reply);
  } else if (step_ == Step::setup) {
    read_transport(reply);
  } else {
    length_ = length_ || is_playing_ ? length_ : range_length(reply.header("range"));
    start_playing();
    keep_alive_at_ = later(now_, keep_alive_interval_);
  }
  step_ = static_cast<Step>(static_cast<int>(step_) + 1);
  if (step_ != Step::playing) {
    send_step();
  }
}

void RtspSession::refuse(const RtspMessage& reply) const {
  if (reply.status == unauthorized || reply.status == forbidden) {
    throw login_refused(has_credentials_);
  }
  if (reply.status == not_found) {
    throw no_such_stream();
  }
  if (reply.status == unsupported_transport) {
    throw connection_failed(udp_port_ == 0
                                ? "the server sends no video over TCP; set transport: udp"
                                : "the server sends no video over UDP; set transport: tcp");
  }
  constexpr std::array methods{"OPTIONS", "DESCRIBE", "SETUP", "PLAY"};
  throw connection_failed(fmt::format("the server answered {} with {} {}",
                                      methods.at(static_cast<std::size_t>(step_)), reply.status,
                                      printable(redact(reply.text).substr(0, 80))));
}

void RtspSession::read_description(const RtspMessage& reply) {
  const Sdp sdp = parse_sdp(reply.body);
  std::string base = absolute(url_, reply.header("content-base"));
  base = is_url(sdp.control) ? sdp.control : base.empty() ? url_ : base;
  session_url_ = as_uri(base);
  video_url_ = as_uri(resolve_control(base, sdp.video.control));
  length_ = sdp.length;
  // Recorders take the range in the URL, and not all repeat it.
  if (!length_ && lower_case(url_).find("endtime=") != std::string::npos) {
    length_ = std::numeric_limits<double>::infinity();
  }
  video_.emplace(sdp.video, udp_port_ == 0 ? Transport::tcp : Transport::udp,
                 [this](AVPacket& frame, const VideoStream& stream) {
                   excuse_silence(now_);
                   hooks_.frame(frame, stream);
                 });
}

void RtspSession::read_transport(const RtspMessage& reply) {
  const std::string_view transport = reply.header("transport");
  const std::string_view channels = find_parameter(transport, "interleaved");
  channel_ = leading_number(channels, 0) % 256;
  control_channel_ = second_of_pair(channels, channel_ + 1);
  server_port_ = std::clamp(leading_number(find_parameter(transport, "server_port"), 0), 0, 65534);

  std::string_view session = reply.header("session");
  session_ = printable(take_field(session, ';'));
  const int timeout = leading_number(find_parameter(session, "timeout"), 0);
  keep_alive_interval_ =
      Seconds(std::min(timeout > 0 ? timeout : usual_session_seconds, usual_session_seconds) * 0.4);
}

void RtspSession::start_playing() {
  if (!std::exchange(is_playing_, true)) {
    excuse_silence(now_);
    hooks_.playing();
  }
}

// Some servers send video before their answer to PLAY, or in place of one.
void RtspSession::on_packet(std::string_view packet) {
  if (step_ < Step::play || has_ended_) {
    return;
  }
  start_playing();
  if (!is_goodbye(packet)) {
    video_->receive(packet, now_);
    return;
  }
  video_->finish(true);
  if (!is_recording()) {
    throw CameraError(CameraFault::unreachable, "the server ended the stream");
  }
  has_ended_ = true;
}

bool RtspSession::is_recording() const {
  return length_ && video_->seconds() < *length_ + overrun_seconds;
}

void RtspSession::hang_up() {
  if (!has_ended_ && redirect_.empty()) {
    end(connection_closed());
  }
}

void RtspSession::end(const CameraError& unless_complete) {
  const bool is_complete = is_playing_ && is_recording() && video_->seconds() > 0 &&
                           video_->seconds() >= *length_ - shortfall_seconds;
  if (is_playing_) {
    video_->finish(is_complete);
  }
  if (!is_complete) {
    throw CameraError(unless_complete);
  }
  has_ended_ = true;
}

TimePoint RtspSession::next_tick() const {
  return std::min({deadline_, keep_alive_at_, video_ ? video_->deadline() : TimePoint::max()});
}

void RtspSession::tick(TimePoint now) {
  now_ = now;
  if (video_) {
    video_->expire(now);
  }
  if (now >= deadline_) {
    end(is_playing_ ? stall() : no_answer(options_));
  } else if (now >= keep_alive_at_) {
    keep_alive_at_ = later(now, keep_alive_interval_);
    if (outgoing_.empty()) {
      send_step();
    }
  }
}

CameraError RtspSession::stall() const {
  const std::string cause = video_->explain_silence();
  return stalled(options_, cause.empty() && udp_port_ != 0
                               ? "if a firewall is in the way, set transport: tcp"
                               : cause);
}

void RtspSession::excuse_silence(TimePoint now) {
  deadline_ = later(now, Seconds(options_.stall_timeout));
}

void RtspSession::tear_down() {
  if (step_ >= Step::play) {
    send("TEARDOWN", session_url_);
  }
}

}  // namespace saccade::video
