#include "sink/evidence/evidence_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/shutdown.h"
#include "sink/evidence/evidence_paths.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::string_view partial_suffix = ".partial";
constexpr std::size_t most_listed = 20000;
// Another process may share the folder, and still be writing a newer one.
constexpr std::chrono::minutes abandoned_after(10);
constexpr std::chrono::minutes shortest_survey_life(1);
constexpr int survey_life_to_cost = 200;
// Spools and records often share the disk, and matter more.
constexpr std::uintmax_t reserve_bytes = 1'000'000'000;

// Links are left out, so that nothing outside the folder is reached. So is what cannot be read.
template <typename Visit>
void for_each_in(const fs::path& folder, fs::file_type type, const Visit& visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code gone;
    if (entry->symlink_status(gone).type() == type) {
      visit(*entry, entry->path().filename().string());
    }
  }
}

bool is_date(std::string_view name) {
  return name.size() == 10 && name.find_first_not_of("0123456789-") == std::string_view::npos;
}

// Calls visit(file, path), with a path like those of evidence_path().
template <typename Visit>
void for_each_file(const fs::path& folder, const Visit& visit) {
  for_each_in(folder, fs::file_type::directory, [&](const auto& day, const std::string& date) {
    if (!is_date(date)) {
      return;
    }
    for_each_in(day, fs::file_type::directory, [&](const auto& place, const std::string& source) {
      for_each_in(place, fs::file_type::regular, [&](const auto& file, const std::string& name) {
        visit(file, fmt::format("{}/{}/{}", date, source, name));
      });
    });
  });
}

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

void write_bytes(const fs::path& path, std::string_view bytes) {
  std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fclose(file.release()) != 0) {
    throw Error(system_message(errno));
  }
}

// Against a power cut. At shutdown there is no time for it, and many clips to close.
void sync_to_disk(const fs::path& path) {
  if (shutting_down()) {
    return;
  }
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const int code = descriptor < 0 || fdatasync(descriptor) != 0 ? errno : 0;
  close(descriptor);
  if (code != 0) {
    throw Error(system_message(code));
  }
}

void remove_empty_folders_above(const fs::path& file) {
  if (rmdir(file.parent_path().c_str()) == 0) {
    rmdir(file.parent_path().parent_path().c_str());
  }
}

// Zeros where the disk does not say.
fs::space_info space_at(const fs::path& folder) {
  std::error_code unknown;
  fs::create_directories(folder, unknown);
  const fs::space_info space = fs::space(folder, unknown);
  return unknown ? fs::space_info{} : space;
}

}  // namespace

void delete_old_evidence(const fs::path& folder, std::chrono::seconds age) {
  const fs::file_time_type oldest = fs::file_time_type::clock::now() - age;
  for_each_file(folder, [&](const fs::directory_entry& file, const std::string& path) {
    std::error_code gone;
    if (is_evidence_path(path) && file.last_write_time(gone) < oldest && !gone &&
        unlink(file.path().c_str()) == 0) {
      remove_empty_folders_above(file);
    }
  });
}

EvidenceStore::EvidenceStore(fs::path folder, std::uint64_t budget, Gauge gauge)
    : folder_(std::move(folder)), budget_(budget), gauge_(gauge ? std::move(gauge) : space_at) {}

void EvidenceStore::survey() {
  const Clock::time_point began = Clock::now();
  std::uint64_t total = 0;
  oldest_.clear();
  for_each_file(folder_, [&](const auto& file, const std::string& path) {
    total += survey_file(file, path);
  });
  std::sort(oldest_.rbegin(), oldest_.rend());
  stored_ = total;
  surveyed_ = true;
  const Clock::duration life = (Clock::now() - began) * survey_life_to_cost;
  survey_good_until_ = began + std::max<Clock::duration>(life, shortest_survey_life);
}

// Returns the bytes that count. Meanwhile `oldest_` is a heap with the newest on top.
std::uint64_t EvidenceStore::survey_file(const fs::directory_entry& file, const std::string& path) {
  const bool partial = path.ends_with(partial_suffix);
  if (!is_evidence_path(path.substr(0, path.size() - (partial ? partial_suffix.size() : 0)))) {
    return 0;
  }
  std::error_code no_time;
  std::error_code no_size;
  Entry entry{file.last_write_time(no_time), path, file.file_size(no_size)};
  if (no_time || no_size) {
    return 0;
  }
  if (partial) {
    if (fs::file_time_type::clock::now() - entry.written > abandoned_after) {
      unlink(file.path().c_str());
    }
    return 0;
  }
  const std::uint64_t bytes = entry.bytes;
  oldest_.push_back(std::move(entry));
  std::push_heap(oldest_.begin(), oldest_.end());
  if (oldest_.size() > most_listed) {
    std::pop_heap(oldest_.begin(), oldest_.end());
    oldest_.pop_back();
  }
  return bytes;
}

void EvidenceStore::save(const std::string& path, std::string_view bytes) {
  save(path, bytes.size(), [&](const fs::path& partial) { write_bytes(partial, bytes); });
}

void EvidenceStore::save(const std::string& path, std::uint64_t expected_bytes,
                         const Writer& write) {
  const fs::path whole = folder_ / path;
  const fs::path partial = whole.string() + std::string(partial_suffix);
  const auto fail = [&](const std::string& cause) {
    unlink(partial.c_str());
    remove_empty_folders_above(partial);
    return Error(fmt::format("{}: {}", whole.string(), cause));
  };
  try {
    make_room(expected_bytes);
    keep_reserve(expected_bytes);
    fs::create_directories(whole.parent_path());
    write(partial);
    sync_to_disk(partial);
    const std::uint64_t bytes = fs::file_size(partial);
    make_room(bytes);
    fs::rename(partial, whole);
    stored_ += bytes;
  } catch (const fs::filesystem_error& error) {
    throw fail(error.code().message());
  } catch (const std::exception& error) {
    throw fail(error.what());
  }
}

void EvidenceStore::make_room(std::uint64_t bytes) {
  if (bytes > budget_) {
    throw Error(fmt::format("its {} are more than evidence.max_mb allows", format_bytes(bytes)));
  }
  const auto fits = [&] { return stored_ + bytes <= budget_; };
  // People move and delete files too, so an old count is no ground for deleting.
  if (!surveyed_ || (!fits() && Clock::now() > survey_good_until_)) {
    survey();
  }
  if (!fits() && !std::exchange(budget_reached_, true)) {
    log::info(
        "evidence: {} has reached evidence.max_mb; deleting the oldest files as new ones come",
        folder_.string());
  }
  if (!shrink_to(budget_ - bytes)) {
    throw Error("evidence.max_mb is reached, and older files cannot be deleted");
  }
}

void EvidenceStore::keep_reserve(std::uint64_t bytes) {
  const fs::space_info space = gauge_(folder_);
  const std::uint64_t reserve = std::min(reserve_bytes, space.capacity / 4);
  if (space.capacity == 0 || space.available >= reserve + bytes) {
    return;
  }
  if (Clock::now() > survey_good_until_) {
    survey();
  }
  // When even all of them would not be enough, none is deleted.
  const std::uint64_t lacking = reserve + bytes - space.available;
  if (lacking > stored_ || !shrink_to(stored_ - lacking)) {
    throw Error(fmt::format("the disk is nearly full, and its last {} are left for records",
                            format_bytes(reserve)));
  }
  if (!std::exchange(reserve_reached_, true)) {
    log::warning(
        "evidence: the disk of {} is nearly full; deleting the oldest files to keep {} free",
        folder_.string(), format_bytes(reserve));
  }
}

bool EvidenceStore::shrink_to(std::uint64_t bytes) {
  for (bool progress = true; stored_ > bytes;) {
    if (!oldest_.empty()) {
      progress = delete_oldest() || progress;
    } else if (std::exchange(progress, false)) {
      survey();
    } else {
      return false;
    }
  }
  return true;
}

bool EvidenceStore::delete_oldest() {
  const Entry entry = std::move(oldest_.back());
  oldest_.pop_back();
  const fs::path file = folder_ / entry.path;
  if (unlink(file.c_str()) != 0 && errno != ENOENT) {
    return false;
  }
  remove_empty_folders_above(file);
  stored_ -= entry.bytes;
  return true;
}

}  // namespace saccade::sink
