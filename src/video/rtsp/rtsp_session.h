#pragma once

#include <functional>
#include <optional>
#include <string>

#include "video/camera/camera_error.h"
#include "video/camera/camera_packet.h"
#include "video/network/stream_url.h"
#include "video/rtsp/rtp_video.h"
#include "video/rtsp/rtsp_login.h"

namespace saccade::video {

// The client's side of one RTSP connection, from OPTIONS to TEARDOWN. It has no socket, thread or
// clock. Every fault is a CameraError, after which only tear_down() and outgoing() are of use.
class RtspSession {
 public:
  struct Hooks {
    // Comes once, before the first frame.
    std::function<void()> playing;
    FrameHandler frame;
  };

  // With a `udp_port`, video is to come there and RTCP to the next, and else on the connection.
  RtspSession(const StreamUrl& url, CameraOptions options, int udp_port, Hooks hooks,
              TimePoint connecting_since);

  // What is to be sent. The caller erases what it has.
  std::string& outgoing() { return outgoing_; }

  void receive(std::string_view bytes, TimePoint now);
  void receive_datagram(std::string_view bytes, TimePoint now);

  // The server has closed the connection.
  void hang_up();

  // Call tick() at that time, which any other call may bring forward.
  TimePoint next_tick() const;
  void tick(TimePoint now);

  // The caller is not reading, so it is no stall that nothing arrives.
  void excuse_silence(TimePoint now);

  void tear_down();

  // A recorder's playback, which has an end. This may turn false, if video goes on long past that.
  bool is_recording() const;
  bool has_ended() const { return has_ended_; }

  // Where the server says to go instead. Empty unless it does.
  const std::string& redirect() const { return redirect_; }

  // Where the server's RTP comes from over UDP, or 0.
  int server_port() const { return server_port_; }

 private:
  enum class Step { options, describe, setup, play, playing };

  void send_step();
  void send(std::string_view method, std::string_view uri, std::string_view headers = {});
  void on_message(const RtspMessage& message);
  void answer(const RtspMessage& request);
  void on_reply(const RtspMessage& reply);
  void on_keep_alive_reply(const RtspMessage& reply);
  [[noreturn]] void refuse(const RtspMessage& reply) const;
  void read_description(const RtspMessage& reply);
  void read_transport(const RtspMessage& reply);
  void start_playing();
  void on_packet(std::string_view packet);
  void end(const CameraError& unless_complete);
  CameraError stall() const;

  std::string url_;
  bool has_credentials_;
  CameraOptions options_;
  int udp_port_;
  Hooks hooks_;
  RtspParser parser_;
  RtspLogin login_;
  std::string outgoing_;

  Step step_ = Step::options;
  int sequence_ = 0;
  std::string session_;
  std::string session_url_;
  std::string video_url_;
  std::string redirect_;
  bool takes_get_parameter_ = false;
  int channel_ = 0;
  int control_channel_ = 1;
  int server_port_ = 0;
  std::optional<RtpVideo> video_;
  std::optional<double> length_;  // Infinite for a recording that states none.
  bool is_playing_ = false;
  bool has_ended_ = false;

  TimePoint now_;
  TimePoint deadline_;  // For the replies, and then for each frame.
  Seconds keep_alive_interval_{30};
  TimePoint keep_alive_at_ = TimePoint::max();
};

}  // namespace saccade::video
