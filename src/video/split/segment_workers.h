#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "video/decode/decoder_choice.h"
#include "video/split/decode_capacity.h"
#include "video/split/segment.h"

namespace saccade::video {

// What is known of a file's decoded frames, at first from its header.
struct FrameKind {
  bool on_card = false;
  std::size_t bytes = 0;
};

// Threads that decode one file's segments side by side, each with a decoder of its own. There is
// one at first, and more for as long as the owner has to wait and there is capacity. The owner's
// thread adds segments, and takes their frames in order.
//
// A segment starts before its turn only once memory is set aside for all its picked frames. So the
// first segment, which is taken as it is decoded, never waits for a later one.
class SegmentWorkers {
 public:
  struct Setup {
    const VideoStream& stream;
    const DecodeResources& resources;
    FallbackNotice on_fallback;
    std::function<bool()> interrupted;
    FrameKind kind;
  };

  explicit SegmentWorkers(Setup setup);
  ~SegmentWorkers();
  SegmentWorkers(const SegmentWorkers&) = delete;
  SegmentWorkers& operator=(const SegmentWorkers&) = delete;

  // The plan must stay as it is until its segment is finished, or this object has gone.
  void add(std::shared_ptr<const Segment> segment, std::shared_ptr<const SegmentPlan> plan);

  // Whether reading ahead is more use now than waiting for that frame of the first segment.
  bool needs_segments(std::size_t place) const;

  // Waits for that frame of the first segment. False when the source is interrupted, or a decoder
  // has failed, met damage, or given another frame than the plan says.
  bool wait_for(std::size_t place);

  // The first segment's next picked frame, which has been waited for.
  Frame take();

  void finish_first();

 private:
  struct Job;
  struct Worker;
  using Lock = std::unique_lock<std::mutex>;

  void add_worker(bool on_spare_core);
  void grow();
  void work(Worker& worker);
  std::shared_ptr<Job> next_job(Worker& worker);
  std::shared_ptr<Job> try_start(const Worker& worker);
  void send(Worker& worker, AVPacket* packet);
  void accept(Worker& worker, const AVFrame& decoded);
  void end_stream(Worker& worker);
  bool is_surplus(const Worker& worker) const;

  Setup setup_;
  DecodeCapacity& capacity_;
  mutable std::mutex mutex_;
  std::condition_variable decoded_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> jobs_;
  std::deque<std::shared_ptr<Job>> unstarted_;
  std::size_t started_ = 0;  // Among the jobs that need a decoder.
  std::list<Worker> workers_;
  int own_workers_ = 0;  // Those that are not on spare cores.
  int idle_workers_ = 0;
  int opening_workers_ = 0;                       // They have yet to give a frame.
  std::chrono::steady_clock::duration waited_{};  // Since the last worker was added.
  bool stopping_ = false;
};

// libav gives the orientation in one frame's header to the later frames too.
bool states_orientation(const AVFrame& frame, const VideoStream& stream);

}  // namespace saccade::video
