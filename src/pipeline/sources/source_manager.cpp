#include "pipeline/sources/source_manager.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "pipeline/sources/file_source.h"
#include "pipeline/sources/recording.h"

namespace saccade::pipeline {
namespace {

using result::SourceState;

// Of the sources that have ended, and of the files that wait.
constexpr std::size_t most_listed = 1000;

void add_frames(SourceCounts& counts, const SourceRun& run) {
  const result::FrameCounts frames = run.counts();
  counts.camera_frames.received += frames.received;
  counts.camera_frames.analysed += frames.analysed;
  counts.camera_frames.skipped += frames.skipped;
  counts.camera_frames.dropped += frames.dropped;
  counts.camera_frames.undecoded += frames.undecoded;
  counts.lagged += run.lagged();
}

bool needs_restart(SourceOptions before, const SourceOptions& after, bool is_connected_camera) {
  before.rules = after.rules;
  before.tags = after.tags;
  before.hide = after.hide;
  if (is_connected_camera) {
    before.model = after.model;
  }
  return before != after;
}

// A run that is about to end may be of another view than its successor, so it keeps what it hid.
void change_hidden_areas(SourceRun& run, const result::Polygons& hide, bool is_ending) {
  result::Privacy privacy = run.privacy()->get();
  if (!is_ending) {
    privacy.hide.clear();
  }
  for (const std::vector<result::Point>& polygon : hide) {
    if (std::ranges::count(privacy.hide, polygon) == 0) {
      privacy.hide.push_back(polygon);
    }
  }
  run.privacy()->set(std::move(privacy));
}

}  // namespace

SourceManager::SourceManager(Shared shared, DeviceContexts contexts, const SourceSettings& settings)
    : shared_(std::move(shared)), contexts_(std::move(contexts)), settings_(settings) {}

SourceManager::~SourceManager() = default;

bool SourceManager::set_sources(std::span<const SourceOptions> sources) {
  const std::lock_guard lock(mutex_);
  if (halted_) {
    return false;
  }
  ++listings_;
  bool changed = false;
  for (const SourceOptions& options : sources) {
    changed = want(entries_.try_emplace(options.name).first, options) || changed;
  }
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    changed = (entry->second.listed_in != listings_ && drop(entry)) || changed;
  }
  add_readers();
  idled_.notify_all();
  return changed;
}

bool SourceManager::change_sources(std::span<const std::string> gone,
                                   std::span<const SourceOptions> sources) {
  const std::lock_guard lock(mutex_);
  if (halted_) {
    return false;
  }
  bool changed = false;
  for (const std::string& name : gone) {
    const auto entry = entries_.find(name);
    changed = (entry != entries_.end() && drop(entry)) || changed;
  }
  for (const SourceOptions& options : sources) {
    changed = want(entries_.try_emplace(options.name).first, options) || changed;
  }
  add_readers();
  idled_.notify_all();
  return changed;
}

bool SourceManager::drop(Entries::iterator entry) {
  Entry& source = entry->second;
  if (!source.wanted) {
    return false;
  }
  if (source.due) {
    waiting_.erase(*std::exchange(source.due, std::nullopt));
  }
  source.wanted.reset();
  if (source.active) {
    // It may be going because its clips are refused under the new default, and some are still open.
    if (source.predates_default_hide) {
      change_hidden_areas(*source.run, settings_.default_hide, true);
    }
    stop(source, {SourceState::stopped, "removed"});
  } else {
    entries_.erase(entry);
  }
  return true;
}

bool SourceManager::want(Entries::iterator entry, const SourceOptions& options) {
  Entry& source = entry->second;
  source.listed_in = listings_;
  if (source.wanted && *source.wanted == options) {
    return false;
  }
  const bool restarts =
      !source.wanted || source.due ||
      needs_restart(*source.wanted, options, source.camera && !source.run->halted());
  source.wanted = std::make_shared<const SourceOptions>(options);
  source.predates_default_hide = false;
  if (source.run) {
    change_hidden_areas(*source.run, options.hide, restarts);
  }
  if (restarts) {
    restart(entry, "its settings changed");
  } else if (source.run) {
    source.run->edit(source.wanted);
    shared_.dispatcher.note_edit(source.run->id());
  }
  return true;
}

void SourceManager::retry_failed() {
  const std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end() && !halted_; ++entry) {
    const Entry& source = entry->second;
    if (source.run && !source.active && source.run->state() == SourceState::failed &&
        (source.run->is_camera() || source.run->counts().analysed == 0)) {
      restart(entry, "");
    }
  }
  add_readers();
}

void SourceManager::configure(DeviceContexts contexts, const SourceSettings& settings) {
  const std::lock_guard lock(mutex_);
  const bool restarts = contexts != contexts_ || settings.tracker != settings_.tracker;
  contexts_ = std::move(contexts);
  change_privacy(settings);
  settings_ = settings;
  for (const auto& [id, entry] : active_) {
    if (Entry& source = entry->second; source.camera) {
      source.camera->set_max_lag(settings.max_lag);
      if (restarts && source.wanted && !halted_) {
        restart(entry, "the pipeline's settings changed");
      }
    }
  }
  add_readers();
}

void SourceManager::change_privacy(const SourceSettings& settings) {
  const bool hides_anew = settings.default_hide != settings_.default_hide;
  if (!hides_anew && settings.blur == settings_.blur) {
    return;
  }
  for (auto& [name, source] : entries_) {
    source.predates_default_hide = source.predates_default_hide || hides_anew;
    if (source.run) {
      source.run->privacy()->set({source.run->privacy()->get().hide, settings.blur});
    }
  }
}

void SourceManager::restart(Entries::iterator entry, const std::string& cause) {
  Entry& source = entry->second;
  if (source.due) {
    waiting_.erase(*source.due);
  } else {
    source.due = counts_.sources++;
  }
  if (source.active) {
    stop(source, {SourceState::stopped, cause});
  } else {
    start(entry);
  }
}

void SourceManager::start(Entries::iterator entry) {
  Entry& source = entry->second;
  if (!video::is_camera(source.wanted->url, source.wanted->camera)) {
    source.run.reset();
    waiting_.emplace(*source.due, entry);
    return;
  }
  ++counts_.cameras;
  Destination destination = begin_run(source);
  active_.emplace(destination.run->id(), entry);
  source.camera =
      std::make_shared<CameraSource>(std::move(destination), shared_.decoded, settings_.max_lag);
}

void SourceManager::stop(Entry& entry, const Halt& reason) {
  entry.camera ? entry.camera->stop(reason) : entry.run->halt(reason);
}

Destination SourceManager::begin_run(Entry& entry) {
  const int device_index = least_loaded(video::is_camera(entry.wanted->url, entry.wanted->camera));
  entry.run = std::make_shared<SourceRun>(*std::exchange(entry.due, std::nullopt), entry.wanted,
                                          settings_.tracker, device_index);
  entry.run->privacy()->set({*entry.wanted->hide, settings_.blur});
  entry.active = true;
  return {entry.run, contexts_[device_index], shared_.dispatcher};
}

// A file takes all the speed that it can get, so files are spread by their number.
int SourceManager::least_loaded(bool for_camera) const {
  if (contexts_.size() == 1) {
    return 0;
  }
  std::vector<std::pair<double, double>> loads(contexts_.size());
  for (const auto& [id, entry] : active_) {
    const SourceRun& run = *entry->second.run;
    if (!run.halted() && std::cmp_less(run.device_index(), loads.size())) {
      auto& [of_its_kind, of_the_other] = loads[run.device_index()];
      (run.is_camera() == for_camera ? of_its_kind : of_the_other) +=
          run.is_camera() ? run.load() : 1;
    }
  }
  return static_cast<int>(std::ranges::min_element(loads) - loads.begin());
}

void SourceManager::add_readers() {
  readers_.remove_if([](const Reader& reader) { return reader.finished; });
  for (std::size_t added = 0;
       added < waiting_.size() && std::cmp_less(readers_.size(), settings_.open_files); ++added) {
    Reader& reader = readers_.emplace_back();
    try {
      auto account = std::make_unique<InFlightLimiter::Account>(shared_.limiter);
      reader.thread = std::jthread([this, &reader, owned = std::move(account)]() mutable {
        read_files(reader, *owned);
        owned.reset();
      });
    } catch (const std::system_error& error) {
      readers_.pop_back();
      log::error("cannot start another thread to read files: {}", error.what());
      break;
    }
  }
  counts_.most_files_open = std::max(counts_.most_files_open, readers_.size());
}

void SourceManager::read_files(Reader& reader, InFlightLimiter::Account& account) {
  while (const std::optional<Destination> destination = next_file(reader)) {
    if (auto answer = read_file_source(
            *destination, {account, reader.progress, shared_.decoded, shared_.recorder})) {
      make_camera(*destination, std::move(answer));
      continue;
    }
    {
      const std::lock_guard lock(mutex_);
      reader.progress = 0;
      ++counts_.files_read;
    }
    // A sink that takes pictures has an encoder for each source, which counts as open too.
    if (shared_.dispatcher.writer().needs_pictures()) {
      account.wait_until_settled();
    }
  }
}

// The run has posted nothing yet, so a camera's can take its place and its id.
void SourceManager::make_camera(Destination file, std::shared_ptr<video::HttpAnswer> answer) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<SourceRun> before = file.run;
  Entry& source = active_.at(before->id())->second;
  source.run = file.run = std::make_shared<SourceRun>(
      before->id(), std::make_shared<const SourceOptions>(as_camera(before->options())),
      settings_.tracker, before->device_index());
  source.run->edit(before->latest_options());
  source.run->privacy()->set(before->privacy()->get());
  file.answer = std::move(answer);
  ++counts_.cameras;
  source.camera =
      std::make_shared<CameraSource>(std::move(file), shared_.decoded, settings_.max_lag);
  if (const std::optional<Halt> reason = before->halt_reason()) {
    stop(source, *reason);
  }
}

std::optional<Destination> SourceManager::next_file(Reader& reader) {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) {
    reader.finished = true;
    return std::nullopt;
  }
  const auto entry = waiting_.extract(waiting_.begin()).mapped();
  Destination destination = begin_run(entry->second);
  active_.emplace(destination.run->id(), entry);
  return destination;
}

void SourceManager::halt(const Halt& reason) {
  const std::lock_guard lock(mutex_);
  halted_ = true;
  waiting_.clear();
  for (const auto& [id, entry] : active_) {
    stop(entry->second, reason);
  }
  idled_.notify_all();
}

void SourceManager::satisfy(const SourceRun& run) {
  const std::lock_guard lock(mutex_);
  stop(active_.at(run.id())->second, {SourceState::done, ""});
}

void SourceManager::conclude(const SourceRun& run) {
  const std::lock_guard lock(mutex_);
  const auto entry = active_.extract(run.id()).mapped();
  Entry& source = entry->second;
  source.active = false;
  if (source.camera) {
    add_frames(counts_, run);
    destroyer_.post({.run = [] {}, .token = std::move(source.camera)});
  }
  if (!source.wanted) {
    entries_.erase(entry);
  } else if (source.due && !halted_) {
    start(entry);
    add_readers();
  } else if (!run.is_camera()) {
    remember_end(run);
  }
  idled_.notify_all();
}

void SourceManager::remember_end(const SourceRun& run) {
  ended_.emplace_back(run.options().name, run.id());
  if (ended_.size() > most_listed) {
    const auto& [name, id] = ended_.front();
    if (const auto entry = entries_.find(name);
        entry != entries_.end() && entry->second.run && entry->second.run->id() == id) {
      entry->second.run.reset();
    }
    ended_.pop_front();
  }
}

bool SourceManager::wait_until_idle(std::chrono::milliseconds timeout, bool until_halted) {
  std::unique_lock lock(mutex_);
  return idled_.wait_for(lock, timeout, [&] {
    return active_.empty() && waiting_.empty() && (halted_ || !until_halted);
  });
}

std::vector<SourceStatus> SourceManager::statuses(const std::optional<std::string>& name) const {
  const std::lock_guard lock(mutex_);
  std::vector<SourceStatus> statuses;
  std::size_t waiting = 0;
  const auto [first, last] =
      name ? entries_.equal_range(*name) : std::pair(entries_.begin(), entries_.end());
  for (auto entry = first; entry != last; ++entry) {
    const Entry& source = entry->second;
    if (!source.wanted) {
      continue;
    }
    if (source.due) {
      if (source.active || waiting++ < most_listed) {
        statuses.push_back(
            {.options = *source.wanted,
             .is_camera = video::is_camera(source.wanted->url, source.wanted->camera),
             .since = std::chrono::system_clock::now(),
             .is_private =
                 result::Privacy{*source.wanted->hide, settings_.blur}.conceals_anything()});
      }
    } else if (source.camera) {
      source.camera->refresh();
      statuses.emplace_back(source.run->status()).packets = source.camera->packets();
    } else if (source.run) {
      statuses.push_back(source.run->status());
    }
  }
  return statuses;
}

SourceCounts SourceManager::counts() const {
  const std::lock_guard lock(mutex_);
  SourceCounts counts = counts_;
  for (const Reader& reader : readers_) {
    counts.files_read += reader.progress;
  }
  for (const auto& [id, entry] : active_) {
    if (const Entry& source = entry->second; source.camera) {
      source.camera->refresh();
      add_frames(counts, *source.run);
      counts.cameras_running += source.run->state() == SourceState::running ? 1 : 0;
    }
  }
  return counts;
}

}  // namespace saccade::pipeline
