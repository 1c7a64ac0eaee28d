#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "video/camera/camera_error.h"
#include "video/libav/libav.h"
#include "video/network/stream_url.h"

namespace saccade::video {

// The terms on which one URL is reached: its credentials, the protocols and formats that it may
// use, its certificates and its deadlines. It must outlive whatever libav opens with it.
class NetworkAccess {
 public:
  // Throws CameraError.
  NetworkAccess(const std::string& url, CameraOptions options, std::function<bool()> interrupted);

  const StreamUrl& url() const { return url_; }
  const CameraOptions& options() const { return options_; }

  void set_interrupted(std::function<bool()> interrupted) { interrupted_ = std::move(interrupted); }
  AVIOInterruptCB callback();

  // For the URL itself, and for any that it leads to.
  void set_options(AVDictionary** options) const;
  static const char* formats();

  // Each starts a deadline.
  void await_answer();
  void await_description();
  void await_video();

  // Ends libav's work at once, as a deadline does.
  void give_up(const CameraError& fault);

  // Lets libav say goodbye to the server, though the work has been given up or interrupted.
  void await_farewell();

  // False when the work should end instead.
  bool pause(double seconds);

  bool should_end();
  const std::optional<CameraError>& fault() const { return fault_; }

  // What libav's failure means to the user.
  CameraError explain(int status, const LoggedErrors& errors) const;

 private:
  using Clock = std::chrono::steady_clock;

  enum class Phase { answer, description, video, farewell };

  void await(Phase phase, double seconds);
  CameraError timeout() const;

  CameraOptions options_;
  StreamUrl url_;
  std::function<bool()> interrupted_;
  Phase phase_ = Phase::answer;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::optional<CameraError> fault_;
};

}  // namespace saccade::video
