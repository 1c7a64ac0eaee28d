#include "sink/remote/stranded_spools.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "sink/health.h"
#include "sink/remote/spool_files.h"
#include "sink/remote/spool_handover.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

StrandedSpool measure(const fs::path& folder) {
  std::error_code fault;
  StrandedSpool spool{.folder = folder,
                      .changed = fs::last_write_time(spool_files::cursor_path(folder), fault)};
  for (fs::directory_iterator entry(folder, fault), end; entry != end; entry.increment(fault)) {
    const std::uintmax_t size = entry->path().extension() == ".spool" ? entry->file_size(fault) : 0;
    spool.bytes += fault ? 0 : size;
  }
  return spool;
}

std::optional<StrandedSpool> inspect(const fs::path& folder, std::span<const StrandedSpool> known) {
  StrandedSpool spool = measure(folder);
  const auto same = std::ranges::find(known, folder, &StrandedSpool::folder);
  if (same != known.end() && same->bytes == spool.bytes && same->changed == spool.changed) {
    return *same;
  }
  try {
    for (const spool_files::Segment& segment : spool_files::read_contents(folder).segments) {
      spool.records += segment.messages;
    }
  } catch (const Error&) {
    return spool;
  }
  return spool.records > 0 ? std::optional(spool) : std::nullopt;
}

}  // namespace

std::string StrandedSpool::describe() const {
  return fmt::format(
      "{} holds {} that no sink will deliver: give a sink `name: {}`, or delete the folder",
      folder.string(), records > 0 ? count_records(records) : "records",
      spool_files::owner_of(folder));
}

std::vector<StrandedSpool> find_stranded_spools(std::span<const SinkOptions> sinks,
                                                const fs::path& state_folder,
                                                std::span<const StrandedSpool> known) {
  std::vector<StrandedSpool> found;
  const std::set<fs::path> folders = spool_files::list_folders(spools_folder(state_folder));
  // An annex may be a link to a spool that is being handed over.
  std::set<fs::path> seen;
  std::error_code unknown;
  for (const fs::path& folder : folders) {
    const auto owns = [&](const SinkOptions& sink) {
      return sink.is_remote() && sink_name(sink) == spool_files::owner_of(folder);
    };
    if (std::ranges::any_of(sinks, owns)) {
      seen.insert(fs::canonical(folder, unknown));
    }
  }
  for (const fs::path& folder : folders) {
    if (!seen.insert(fs::canonical(folder, unknown)).second || spool_files::is_in_use(folder)) {
      continue;
    }
    if (std::optional<StrandedSpool> spool = inspect(folder, known)) {
      found.push_back(std::move(*spool));
    }
  }
  return found;
}

void warn_of_stranded_spools(std::span<const SinkOptions> sinks, const fs::path& state_folder) {
  for (const StrandedSpool& spool : find_stranded_spools(sinks, state_folder)) {
    log::warning("{}", spool.describe());
  }
}

std::vector<StrandedSpool> StrandedSpoolWatch::look(const std::vector<SinkOptions>& sinks,
                                                    const fs::path& state_folder) {
  const std::lock_guard lock(mutex_);
  if (!worker_) {
    coming_ = std::make_shared<std::vector<StrandedSpool>>(latest_);
    worker_.emplace(std::chrono::milliseconds(0)).post({[found = coming_, sinks, state_folder] {
      *found = find_stranded_spools(sinks, state_folder, *found);
    }});
  }
  if (worker_->wait_until_idle(std::chrono::milliseconds(500))) {
    worker_.reset();
    latest_ = *coming_;
  }
  return latest_;
}

}  // namespace saccade::sink
