#pragma once

#include <gtest/gtest.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "video/camera/camera.h"
#include "video/clips.h"

namespace saccade::video {

// A camera, and all that it has told its listener.
class WatchedCamera final : public CameraListener {
 public:
  struct Seen {
    std::vector<Frame> frames;
    std::vector<CameraState> states;
    std::string cause;  // Of the last change that had one.
    std::size_t could_wait = 0;

    bool has(CameraState state) const { return std::ranges::count(states, state) > 0; }
    bool has_ended() const {
      return has(CameraState::done) || has(CameraState::failed) || has(CameraState::stopped);
    }
  };

  // `before_frame` runs on the camera's thread, with the number of frames seen so far.
  explicit WatchedCamera(const ReaderOptions& options,
                         const DecodeResources& resources = cpu_resources(),
                         std::function<void(std::size_t)> before_frame = {})
      : before_frame_(std::move(before_frame)),
        camera_(open_camera(options, resources, *this, nullptr)) {}

  Seen wait_until(const std::function<bool(const Seen&)>& condition) {
    std::unique_lock lock(mutex_);
    const bool met = changed_.wait_for(lock, std::chrono::seconds(60),
                                       [&] { return condition(seen_) || seen_.has_ended(); });
    EXPECT_TRUE(met && condition(seen_)) << seen_.frames.size() << " frames; " << seen_.cause;
    return seen_;
  }

  Seen wait_for_frames(std::size_t count) {
    return wait_until([&](const Seen& seen) { return seen.frames.size() >= count; });
  }

  Seen wait_for(CameraState state) {
    return wait_until([&](const Seen& seen) { return seen.has(state); });
  }

  // Also checks what holds for every camera.
  Seen finish() {
    camera_->stop();
    Seen seen = wait_until(&Seen::has_ended);
    const CameraStatus counts = status();
    EXPECT_EQ(counts.received, std::ssize(seen.frames) + counts.skipped + counts.undecoded);
    EXPECT_EQ(seen.states.front(), CameraState::connecting);
    for (std::size_t at = 1; at < seen.frames.size(); ++at) {
      EXPECT_GT(seen.frames[at].index, seen.frames[at - 1].index);
      EXPECT_GT(seen.frames[at].pts, seen.frames[at - 1].pts);
    }
    return seen;
  }

  CameraStatus status() const { return camera_->status(); }

 private:
  void on_frame(Frame frame, WhenFull when_full) override {
    if (before_frame_) {
      before_frame_(frames_++);
    }
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(seen_.states.back(), CameraState::running);
    seen_.frames.push_back(std::move(frame));
    seen_.could_wait += when_full == WhenFull::wait ? 1 : 0;
    changed_.notify_all();
  }

  void on_change(CameraState state, const std::string& cause) override {
    const std::lock_guard lock(mutex_);
    EXPECT_FALSE(seen_.has_ended());
    seen_.states.push_back(state);
    seen_.cause = cause.empty() ? seen_.cause : cause;
    changed_.notify_all();
  }

  std::function<void(std::size_t)> before_frame_;
  std::size_t frames_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  Seen seen_;
  std::unique_ptr<Camera> camera_;
};

}  // namespace saccade::video
