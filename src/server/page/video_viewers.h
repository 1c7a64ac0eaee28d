#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/threads/task_thread.h"
#include "server/http/http.h"
#include "sink/records/records.h"

namespace saccade::server::page {

// Sends each viewer one camera's own packets, remuxed, and its results on the same clock. It uses
// no pixels, and does its work on a thread of its own. Safe on any thread.
class VideoViewers {
 public:
  // A viewer that has been behind for longer than `max_wait` gets no video until it has caught
  // up.
  explicit VideoViewers(std::chrono::milliseconds max_wait = std::chrono::seconds(2));
  ~VideoViewers();

  // The stream ends when the source does, or when its privacy comes to conceal anything. Throws
  // HttpError when there are too many, or after close().
  std::shared_ptr<Stream> add(const std::shared_ptr<video::PacketFeed>& feed, std::string source,
                              sink::RecordFormat format,
                              std::shared_ptr<const result::CurrentPrivacy> privacy = nullptr);

  void write(const result::FrameResult& result);
  void end(const result::Source& source);

  // Ends every stream, and waits for the thread.
  void close();

  std::size_t count() const { return count_; }

 private:
  class Viewer;
  using Viewers = std::vector<std::shared_ptr<Viewer>>;

  void wake();
  void serve() noexcept;
  Viewers take_viewers();

  const std::chrono::milliseconds max_wait_;
  std::atomic<std::size_t> count_ = 0;
  std::atomic<bool> woken_ = false;
  // Feeds call us with their own lock held, so no subscription may begin or end under this one.
  std::mutex mutex_;
  Viewers viewers_;
  bool closed_ = false;
  TaskThread thread_;
};

}  // namespace saccade::server::page
