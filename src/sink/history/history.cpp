#include "sink/history/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <ranges>

#include "base/encoding/json.h"
#include "base/error.h"
#include "base/log.h"
#include "base/storage/state_folder.h"
#include "base/threads/task_thread.h"
#include "sink/evidence/evidence_store.h"
#include "sink/health.h"
#include "sink/history/database.h"
#include "sink/history/reader.h"
#include "sink/history/source_follower.h"
#include "sink/history/writer.h"
#include "sink/records/records.h"
#include "tasks/classify/output.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Days = std::chrono::duration<double, std::chrono::days::period>;
using history::Entry;
using history::Kind;

constexpr auto between_writes = 250ms;
constexpr auto between_heartbeats = 5s;
constexpr auto between_heat_writes = 60s;
constexpr auto between_tries = 1s;
constexpr auto trim_time = 100ms;
constexpr auto reader_wait = 1s;
constexpr auto closing_wait = 400ms;
constexpr auto last_task_wait = 20ms;
constexpr std::size_t most_waiting = 50'000;
constexpr std::size_t most_in_transaction = 5000;

Kind kind_of(const result::Event& event) {
  constexpr std::array kinds{Kind::enter,    Kind::exit,  Kind::dwell,
                             Kind::cross_in, Kind::crowd, Kind::clear};
  const Kind kind = kinds.at(static_cast<std::size_t>(event.kind));
  return kind == Kind::cross_in && event.direction == result::Direction::out ? Kind::cross_out
                                                                             : kind;
}

}  // namespace

// Each task shares in owning this, since one that is stuck on the disk outlives the History.
class History::Keeper : public std::enable_shared_from_this<Keeper> {
 public:
  explicit Keeper(const fs::path& state_folder)
      : state_folder_(state_folder), file_(absolute(state_folder / "history" / "history.db")) {}

  const std::string& run() const { return run_; }

  void configure(const HistoryOptions& options, const fs::path& evidence_folder) {
    {
      const std::lock_guard lock(mutex_);
      // What happened while it was off must not reach the disk.
      while (options.enabled && !options_.enabled && !waiting_.empty()) {
        forget_oldest();
      }
      options_ = options;
    }
    disk_.post({[self = shared_from_this()] { self->tick(); }});
    sweeper_.post({std::bind_front(&Keeper::sweep, shared_from_this(), evidence_folder,
                                   Days(options.keep_days))});
  }

  void add(Entry entry) {
    auto shared = std::make_shared<const Entry>(std::move(entry));
    const std::lock_guard lock(mutex_);
    if (!options_.enabled && shared->record.empty()) {
      return;
    }
    waiting_.push_back(std::move(shared));
    while (waiting_.size() > (options_.enabled ? most_waiting : history::least_kept)) {
      forget_oldest();
      drops_.add(options_.enabled ? 1 : 0, "too many events were waiting to be stored");
    }
  }

  template <typename Use>
  void use_heat(const Use& use) {
    const std::lock_guard lock(mutex_);
    if (options_.enabled) {
      use(heat_);
    }
  }

  template <typename Use>
  void use_follower(const Use& use) {
    std::unique_lock lock(mutex_);
    std::optional<Entry> entry = use(follower_);
    lock.unlock();
    if (entry) {
      add(std::move(*entry));
    }
  }

  void hasten_heat() { heat_is_due_ = true; }

  template <typename Ask>
  auto ask(const Ask& question) {
    if (!options().enabled) {
      throw Error(
          "history is off: set history.enabled to true, and name no files on the command line");
    }
    disk_.post({[self = shared_from_this()] { self->store(); }, WhenFull::drop, 1});
    disk_.wait_until_idle(reader_wait);
    if (!readable_) {
      throw Error(trouble_.active() ? trouble_.message() : "history is still being opened");
    }
    return read(question);
  }

  Latest latest(const history::Names& sources, std::size_t limit, std::uint64_t through) {
    Latest found;
    std::uint64_t first_unstored = through + 1;
    std::unique_lock lock(mutex_);
    for (const std::shared_ptr<const Entry>& entry : waiting_ | std::views::reverse) {
      if (!entry->record.empty() && entry->sequence <= through) {
        first_unstored = entry->sequence;
        if (found.events.size() < limit && (sources.empty() || sources.contains(entry->source))) {
          found.events.push_back({run_, entry->sequence, entry->record});
        }
      }
    }
    const std::uint64_t last_stored = last_stored_;
    lock.unlock();
    found.last_forgotten = last_stored;
    try {
      if (readable_) {
        std::ranges::move(read([&](history::Reader& reader) {
                            return reader.latest(sources, limit - found.events.size(), run_,
                                                 first_unstored);
                          }),
                          std::back_inserter(found.events));
        found.last_forgotten = 0;
      }
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
    lock.lock();
    found.last_forgotten = std::max(found.last_forgotten, last_forgotten_);
    return found;
  }

  std::optional<SinkStatus> status() const {
    const std::lock_guard lock(mutex_);
    if (!options_.enabled) {
      return std::nullopt;
    }
    return SinkStatus{"history",      !trouble_.active(),   stored_,
                      drops_.total(), std::ssize(waiting_), file_bytes_};
  }

  void close() {
    if (closed_.exchange(true)) {
      return;
    }
    disk_.post({[self = shared_from_this()] {
      self->next_try_ = {};
      self->hasten_heat();
      self->store();
      self->writer_.reset();
    }});
    disk_.wait_until_idle(closing_wait);
    disk_.abandon(last_task_wait);
    sweeper_.abandon(last_task_wait);
    if (const std::optional<SinkStatus> last = status()) {
      drops_.add(last->waiting, "they could not be stored before the end");
      drops_.report(/*last_chance=*/true);
    }
  }

 private:
  HistoryOptions options() const {
    const std::lock_guard lock(mutex_);
    return options_;
  }

  // With the lock.
  void forget_oldest() {
    last_forgotten_ = std::max(last_forgotten_, waiting_.front()->sequence);
    waiting_.pop_front();
    ++gone_;
  }

  std::string describe(const std::exception& error) const {
    return fmt::format("history: {}: {}", file_.string(), error.what());
  }

  template <typename Ask>
  std::invoke_result_t<Ask, history::Reader&> read(const Ask& question) {
    const int generation = generation_;
    try {
      history::Reader reader(file_);
      return question(reader);
    } catch (const std::exception& error) {
      if (history::is_damage(error)) {
        damaged_generation_ = generation;
      }
      throw Error(describe(error));
    }
  }

  // An alarm that never rings must not keep this alive.
  void set_alarm(TaskThread& thread, Clock::duration delay, std::function<void()> run) {
    thread.set_alarm(Clock::now() + delay, [weak = weak_from_this(), run = std::move(run)] {
      if (const std::shared_ptr<Keeper> self = weak.lock(); self && !self->closed_) {
        run();
      }
    });
  }

  // From here to trim() is for the disk's thread.
  void tick() {
    store();
    if (writer_) {
      guarded([&] { trim(); });
    }
    drops_.report();
    set_alarm(disk_, between_writes, [this] { tick(); });
  }

  template <typename Work>
  void guarded(const Work& work) {
    try {
      work();
    } catch (const std::exception& error) {
      writer_.reset();
      if (history::is_damage(error)) {
        damaged_generation_ = generation_.load();
      } else {
        trouble_.report(describe(error));
        next_try_ = Clock::now() + between_tries;
      }
    }
  }

  void store() {
    if (const HistoryOptions now = options(); !now.enabled) {
      // What was stored earlier still expires.
      if (std::error_code absent; now.keep_days == 0 || !fs::exists(file_, absent)) {
        writer_.reset();
      } else if (Clock::now() >= next_try_) {
        guarded([&] { open(); });
      }
      readable_ = false;
      return;
    }
    // The second try is for a file that the first found damaged.
    for (int tries = 0; tries < 2 && Clock::now() >= next_try_; ++tries) {
      guarded([&] {
        open();
        while (write_some()) {
        }
        write_heat();
      });
    }
  }

  void open() {
    if (damaged_generation_ == generation_) {
      readable_ = false;
      writer_.reset();
      log::error("history: {} is damaged. It is kept as {}, and a new history begins",
                 file_.string(), history::set_aside(file_).filename().string());
      ++generation_;
      const std::lock_guard lock(mutex_);
      last_forgotten_ = std::max(last_forgotten_, last_stored_);
    }
    if (!writer_) {
      std::ignore = make_state_folder(state_folder_, "history");
      fs::create_directory(file_.parent_path());
      writer_.emplace(file_, run_, WallTime::clock::now());
    }
    readable_ = options().enabled;
  }

  // Whether more is waiting than it took.
  bool write_some() {
    std::unique_lock lock(mutex_);
    if (!options_.enabled) {
      return false;
    }
    const std::size_t first = gone_;
    const std::vector batch(
        waiting_.begin(),
        waiting_.begin() + std::min<std::ptrdiff_t>(std::ssize(waiting_), most_in_transaction));
    lock.unlock();
    if (batch.empty() && Clock::now() < next_heartbeat_) {
      return false;
    }
    writer_->write(batch, WallTime::clock::now());
    next_heartbeat_ = Clock::now() + between_heartbeats;
    const std::size_t bytes = writer_->file_bytes();
    trouble_.clear();
    lock.lock();
    for (; gone_ < first + batch.size(); ++gone_) {
      last_stored_ = std::max(last_stored_, waiting_.front()->sequence);
      stored_ += waiting_.front()->read_since ? 0 : 1;
      waiting_.pop_front();
    }
    file_bytes_ = bytes;
    return batch.size() == most_in_transaction;
  }

  // Seldom, since it touches some pages for every camera.
  void write_heat() {
    if (heat_is_due_.exchange(false) || Clock::now() >= next_heat_write_) {
      next_heat_write_ = Clock::now() + between_heat_writes;
      history::HeatGatherer::Maps maps;
      use_heat([&](history::HeatGatherer& heat) { maps = heat.take(); });
      writer_->write(maps);
    }
  }

  void trim() {
    const Clock::time_point deadline = Clock::now() + trim_time;
    for (bool has_more = true; has_more && Clock::now() < deadline;) {
      const history::Writer::Trimmed trimmed = writer_->trim(options(), WallTime::clock::now());
      has_more = trimmed.has_more;
      const std::lock_guard lock(mutex_);
      last_forgotten_ = std::max(last_forgotten_, trimmed.last_sequence);
    }
  }

  // On a thread of its own, since a large folder takes seconds.
  void sweep(const fs::path& evidence_folder, Days age) {
    if (age > Days::zero()) {
      delete_old_evidence(evidence_folder, std::chrono::ceil<std::chrono::seconds>(age));
    }
    const Days pause = age > Days::zero() ? std::clamp<Days>(age / 100, 1s, 1h) : Days(1);
    set_alarm(sweeper_, std::chrono::ceil<std::chrono::seconds>(pause),
              [this, evidence_folder, age] { sweep(evidence_folder, age); });
  }

  const fs::path state_folder_;
  const fs::path file_;
  const std::string run_ = make_run_id().substr(0, 8);
  Trouble trouble_{"history"};
  Drops drops_{"history"};
  std::atomic<bool> readable_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> heat_is_due_ = false;
  // Counts the files that were set aside, so that a slow reader of one does not condemn the next.
  std::atomic<int> generation_ = 0;
  std::atomic<int> damaged_generation_ = -1;

  mutable std::mutex mutex_;
  HistoryOptions options_{.enabled = false};
  std::deque<std::shared_ptr<const Entry>> waiting_;
  std::size_t gone_ = 0;  // How many have left `waiting_`.
  std::uint64_t last_stored_ = 0;
  std::uint64_t last_forgotten_ = 0;
  std::int64_t stored_ = 0;
  std::size_t file_bytes_ = 0;
  history::HeatGatherer heat_;
  history::SourceFollower follower_;

  std::optional<history::Writer> writer_;
  Clock::time_point next_try_;
  Clock::time_point next_heartbeat_;
  Clock::time_point next_heat_write_;
  TaskThread disk_{last_task_wait, /*most_urgent_cost=*/4};
  TaskThread sweeper_{last_task_wait};
};

History::History(const fs::path& state_folder) : keeper_(std::make_shared<Keeper>(state_folder)) {}

History::~History() {
  keeper_->close();
}

void History::configure(const HistoryOptions& options, const fs::path& evidence_folder) {
  keeper_->configure(options, evidence_folder);
}

const std::string& History::run() const {
  return keeper_->run();
}

void History::add(const Source& source, const result::Event& event, bool has_recorded_time,
                  std::uint64_t sequence, std::string record) {
  Entry entry{.sequence = sequence,
              .source = valid_utf8(source.name),
              .time_zone = source.rules.active.timezone,
              .rule = event.rule,
              .label = event.label,
              .kind = kind_of(event),
              .time = history::microseconds_of(event.time),
              .source_id = static_cast<std::int64_t>(source.id),
              .track = event.track,
              .is_from_file = source.when_full == WhenFull::wait,
              .record = std::move(record)};
  if (has_recorded_time) {
    entry.recording_start = entry.time - std::llround(event.pts * history::second);
  }
  for (const result::Attribute& attribute : event.attributes) {
    std::ranges::copy(tasks::words_of(attribute), std::back_inserter(entry.attributes));
  }
  keeper_->add(std::move(entry));
}

void History::follow(const result::FrameResult& result, std::span<const std::string> labels) {
  keeper_->use_follower([&](history::SourceFollower& follower) { return follower.follow(result); });
  keeper_->use_heat([&](history::HeatGatherer& heat) { heat.add(result, labels); });
}

void History::end(const result::SourceEnd& end) {
  keeper_->use_follower([&](history::SourceFollower& follower) { return follower.end(end); });
  keeper_->use_heat([&](history::HeatGatherer& heat) { heat.forget(*end.source); });
}

history::HeatMap History::heat_map(const std::string& source, const history::Query& range) {
  keeper_->hasten_heat();
  return keeper_->ask([&](history::Reader& reader) { return reader.heat_map(source, range); });
}

history::EventPage History::events(const history::Query& query) {
  return keeper_->ask([&](history::Reader& reader) { return reader.events(query); });
}

history::CountPage History::counts(const history::Query& query, history::Period period) {
  return keeper_->ask([&](history::Reader& reader) { return reader.counts(query, period); });
}

History::Latest History::latest(const history::Names& sources, std::size_t limit,
                                std::uint64_t through) {
  return keeper_->latest(sources, limit, through);
}

std::optional<SinkStatus> History::status() const {
  return keeper_->status();
}

void History::close() {
  keeper_->close();
}

}  // namespace saccade::sink
