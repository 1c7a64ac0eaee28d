#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/threads/task_thread.h"
#include "pipeline/sources/camera_source.h"

namespace saccade::pipeline {

// What the sources of a pipeline share, and a reload can change.
struct SourceSettings {
  int open_files = 1;
  Clock::duration max_lag = std::chrono::milliseconds(500);
  track::TrackerOptions tracker;
  std::vector<std::string> blur;  // As in result::Privacy.
  result::Polygons default_hide;  // That of `source_defaults`.
};

struct SourceCounts {
  std::size_t sources = 0;  // That were ever listed.
  std::size_t cameras = 0;  // Likewise.
  std::size_t cameras_running = 0;
  std::size_t most_files_open = 0;
  double files_read = 0;  // With fractions for those that are open.
  result::FrameCounts camera_frames;
  std::int64_t lagged = 0;  // As in SourceRun.
};

// Keeps the wanted sources running, each on the device context with the least to do: every camera
// at once, and files a few at a time in the order given. Safe on any thread, and no call waits for
// a source.
class SourceManager {
 public:
  using DeviceContexts = std::vector<std::shared_ptr<DeviceContext>>;

  struct Shared {
    ResultDispatcher& dispatcher;
    std::shared_ptr<InFlightLimiter> limiter;
    DecodeCounts& decoded;
    Recorder* recorder;
  };

  SourceManager(Shared shared, DeviceContexts contexts, const SourceSettings& settings);
  ~SourceManager();  // Halt it and wait until it is idle first.

  // Starts the new ones, stops those that are gone, and restarts those that differ in more than
  // their rules, their tags, `hide` and a camera's model. A source's next run begins once its last
  // has been concluded. Returns whether anything changed.
  bool set_sources(std::span<const SourceOptions> sources);

  // The same for these alone. One that is both gone and among the sources starts afresh.
  bool change_sources(std::span<const std::string> gone, std::span<const SourceOptions> sources);

  // Starts failed sources again, except for files whose records that would repeat.
  void retry_failed();

  // Cameras restart if the device contexts or the tracker differ. Open files finish as they began.
  void configure(DeviceContexts contexts, const SourceSettings& settings);

  // Stops every source, and starts no more.
  void halt(const Halt& reason);

  // For the dispatcher's thread.
  void satisfy(const SourceRun& run);
  void conclude(const SourceRun& run);

  // Whether, within that time, no source is left. With `until_halted`, also none can come.
  bool wait_until_idle(std::chrono::milliseconds timeout, bool until_halted);

  // Of all the sources, or of the one with that name.
  std::vector<SourceStatus> statuses(const std::optional<std::string>& name = {}) const;
  SourceCounts counts() const;

 private:
  struct Entry {
    std::shared_ptr<const SourceOptions> wanted;  // Null once it is removed.
    std::shared_ptr<SourceRun> run;               // The latest, unless that ended long ago.
    std::shared_ptr<CameraSource> camera;
    std::optional<std::size_t> due;  // The id of a run that is still to start.
    bool active = false;
    bool predates_default_hide = false;  // It was wanted before that last changed.
    std::uint64_t listed_in = 0;         // The latest call of set_sources() that named it.
  };

  using Entries = std::map<std::string, Entry>;

  struct Reader {
    std::atomic<double> progress = 0;
    bool finished = false;
    std::jthread thread;
  };

  bool want(Entries::iterator entry, const SourceOptions& options);
  bool drop(Entries::iterator entry);
  void change_privacy(const SourceSettings& settings);
  void restart(Entries::iterator entry, const std::string& cause);
  void start(Entries::iterator entry);
  void stop(Entry& entry, const Halt& reason);
  Destination begin_run(Entry& entry);
  int least_loaded(bool for_camera) const;
  void add_readers();
  void read_files(Reader& reader, InFlightLimiter::Account& account);
  std::optional<Destination> next_file(Reader& reader);
  void make_camera(Destination file, std::shared_ptr<video::HttpAnswer> answer);
  void remember_end(const SourceRun& run);

  const Shared shared_;
  mutable std::mutex mutex_;
  std::condition_variable idled_;
  DeviceContexts contexts_;
  SourceSettings settings_;
  Entries entries_;
  std::map<std::size_t, Entries::iterator> active_;  // By id, as are the next.
  std::map<std::size_t, Entries::iterator> waiting_;
  std::deque<std::pair<std::string, std::size_t>> ended_;  // Names and ids, the oldest first.
  std::uint64_t listings_ = 0;
  bool halted_ = false;
  SourceCounts counts_;  // With only the concluded sources' frames.
  std::list<Reader> readers_;
  // Destroying a decoder is slow, so it has a thread of its own.
  TaskThread destroyer_;
};

}  // namespace saccade::pipeline
