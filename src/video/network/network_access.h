#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "video/camera/camera_error.h"
#include "video/libav/libav.h"
#include "video/network/stream_url.h"

namespace saccade::video {

// The terms on which libav reaches one URL: its credentials, the protocols and formats that it may
// use, its certificates and its deadlines. It must outlive whatever libav opens with it.
class NetworkAccess : public std::enable_shared_from_this<NetworkAccess> {
 public:
  // Throws CameraError.
  NetworkAccess(const std::string& url, CameraOptions options, std::function<bool()> interrupted);

  const StreamUrl& url() const { return url_; }
  const CameraOptions& options() const { return options_; }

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

  bool should_end();
  const std::optional<CameraError>& fault() const { return fault_; }

  // What libav's failure means to the user.
  CameraError explain(int status, const LoggedErrors& errors) const;

  // Does not wait past the deadline for a name look-up. It needs a shared_ptr to own this.
  AvFile open_file();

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
  // While another thread is in libav, it reads these two and nothing else that changes.
  std::atomic<bool> opening_elsewhere_ = false;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace saccade::video
