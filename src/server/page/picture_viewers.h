#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/threads/task_thread.h"
#include "server/http/http.h"
#include "sink/records/records.h"
#include "video/image/snapshot.h"

namespace saccade::server::page {

// In messages a picture comes with its record. The other two have its boxes and rules drawn on it,
// and end when their source does.
enum class PictureForm { messages, motion_jpeg, one_jpeg };

struct PictureRequest {
  std::vector<std::string> sources;  // One that gives no frames gives no pictures.
  int size = 0;                      // Of the longer side, at most.
  std::chrono::milliseconds interval{0};
  PictureForm form = PictureForm::messages;
};

// Sends each viewer JPEGs of some cameras with their boxes, made on a thread of its own, and only
// as fast as the viewer takes them. Safe on any thread.
class PictureViewers {
 public:
  // The most frames that are kept from their pool, beside the one being scaled.
  static constexpr std::size_t most_waiting_frames = 8;

  // As Snapshotter::take. It is called and destroyed on that thread.
  using Scale = std::function<video::Image(const Frame&, int, std::optional<int>)>;

  explicit PictureViewers(Scale scale);
  ~PictureViewers();

  // Throws HttpError when there are too many, or after close().
  std::shared_ptr<Stream> add(const PictureRequest& request, sink::RecordFormat format);

  void write(const result::FrameResult& result);
  void end(const result::Source& source);

  // Ends every stream, waits for the thread, and lets go of every frame.
  void close();

  std::size_t count() const { return count_; }
  std::int64_t pictures_made() const { return pictures_made_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Viewer {
    std::shared_ptr<Stream> stream;
    sink::RecordFormat format;
    int size = 0;
    Clock::duration interval;
    PictureForm form = PictureForm::messages;

    bool wants_drawing() const { return form != PictureForm::messages; }
    void send(const result::FrameResult& boxes, const std::string& jpeg) const;
    void report(const std::string& source, std::string_view cause) const;
  };

  using Viewers = std::vector<std::shared_ptr<const Viewer>>;

  struct Watch {
    std::shared_ptr<const Viewer> viewer;
    Clock::time_point due;

    bool wants_picture(Clock::time_point now) const;
  };

  struct Job {
    result::FrameResult boxes;
    Frame frame;
    Clock::time_point due;  // The earliest of its watches'.
    Viewers viewers;        // Chosen when its turn comes.
  };

  void enqueue(const result::FrameResult& result, Clock::time_point due);
  void forget_closed();
  Viewers claim_viewers(const std::string& source);
  std::optional<Job> take_job();
  void look_again_soon();
  void send(Job& job);
  void serve() noexcept;

  std::atomic<std::size_t> count_ = 0;
  std::atomic<std::int64_t> pictures_made_ = 0;
  std::mutex mutex_;
  Viewers viewers_;
  std::unordered_multimap<std::string, Watch> watches_;  // By source.
  std::deque<Job> jobs_;                                 // At most one for each source.
  bool closed_ = false;
  Scale scale_;  // Used only by the thread.
  TaskThread thread_;
};

}  // namespace saccade::server::page
