#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "pipeline/sources/in_flight_limiter.h"
#include "pipeline/sources/scene_watch.h"
#include "pipeline/sources/source_status.h"
#include "video/camera/camera.h"

namespace saccade::pipeline {

// Why a source ended early, as its last record reports it.
struct Halt {
  result::SourceState state = result::SourceState::stopped;
  std::string cause;
};

// One source from its start to its end: what its reader, the dispatcher's thread and whoever asks
// for its status all share. Safe on any thread.
class SourceRun {
 public:
  SourceRun(std::size_t id, std::shared_ptr<const SourceOptions> options,
            const track::TrackerOptions& tracker, int device_index);

  std::size_t id() const { return id_; }
  const SourceOptions& options() const { return *options_; }
  const track::TrackerOptions& tracker() const { return tracker_; }
  bool is_camera() const { return is_camera_; }
  int device_index() const { return device_index_; }
  SceneWatch& scene() { return scene_; }
  const std::shared_ptr<result::CurrentPrivacy>& privacy() const { return privacy_; }

  // Its rules, its tags and a camera's model can change while it runs, which options() does not
  // show.
  std::shared_ptr<const SourceOptions> latest_options() const;
  void edit(std::shared_ptr<const SourceOptions> options);

  // The latest. Null when it sets no key.
  std::shared_ptr<const SourceModel> model() const;

  // The first reason stands.
  void halt(const Halt& reason);
  bool halted() const { return halted_; }
  std::optional<Halt> halt_reason() const;

  void set_state(result::SourceState state, std::string cause);
  void set_rule_counts(std::vector<result::RuleCounts> counts);
  void count_analysed(const Frame& frame, bool still);
  void count_dropped();
  void count_surplus();  // Analysed past `max_frames`, and so skipped.
  void count_decoded(bool on_nvdec);

  // What only the reader knows. A file gives `skipped` alone.
  void update(const video::CameraStatus& reader);

  result::SourceState state() const;
  result::FrameCounts counts() const;

  // Left undecoded while it was running, rather than on the way to a first keyframe.
  std::int64_t lagged() const;

  SourceStatus status() const;

  // Its cost to a device, where a 1080p camera with 30 frames a second analysed is 2.
  double load() const;

 private:
  result::FrameCounts counts_locked() const;

  const std::size_t id_;
  const std::shared_ptr<const SourceOptions> options_;
  const track::TrackerOptions tracker_;
  const bool is_camera_;
  const int device_index_;
  std::atomic<bool> halted_ = false;
  SceneWatch scene_;
  const std::shared_ptr<result::CurrentPrivacy> privacy_ =
      std::make_shared<result::CurrentPrivacy>();

  mutable std::mutex mutex_;
  std::optional<Halt> halt_;
  std::shared_ptr<const SourceOptions> latest_;
  std::shared_ptr<const SourceModel> model_;
  SourceStatus status_;  // Without its options.
  video::CameraStatus reader_;
  std::int64_t decoded_ = 0;
  std::int64_t lagged_ = 0;
  // The rate is of the frames since the earlier of two marks, which move on every few seconds.
  struct Mark {
    Clock::time_point time = Clock::now();
    std::int64_t analysed = 0;
  };
  Mark earlier_;
  Mark later_;
};

}  // namespace saccade::pipeline
