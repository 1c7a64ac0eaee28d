#include "base/storage/state_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/log.h"

namespace saccade {
namespace {

namespace fs = std::filesystem;

// Nothing for what is absent, is no folder, or is another user's.
std::optional<mode_t> mode_of_own_folder(const fs::path& folder) {
  struct stat facts{};
  const bool is_own =
      stat(folder.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
  return is_own ? std::optional(facts.st_mode) : std::nullopt;
}

bool is_shard(const fs::path& folder) {
  return folder.filename().string().starts_with("shard-");
}

// People keep their records there too, as the packaged service does. A new volume has lost+found.
bool belongs_in_state_folder(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  const auto holds = [&](const char* part) { return name.find(part) != name.npos; };
  return name == "token" || name == "spools" || name == "evidence" || name == "history" ||
         name == "lost+found" || (name.starts_with("sources") && holds(".json")) ||
         holds(".jsonl") || holds(".csv") || (is_shard(entry) && mode_of_own_folder(entry));
}

bool is_shared(const fs::path& folder, mode_t mode) {
  constexpr mode_t for_a_team = S_ISGID | S_IWGRP;
  std::error_code unknown;
  const char* home = std::getenv("HOME");
  return (mode & S_ISVTX) != 0 || (mode & for_a_team) == for_a_team ||
         fs::canonical(folder, unknown).parent_path() == "/" ||
         (home != nullptr && fs::equivalent(folder, home, unknown)) ||
         !std::all_of(fs::directory_iterator(folder, unknown), {}, belongs_in_state_folder);
}

// One that only its group may enter was set up so, as by the service's unit, and stays.
void close_if_open(const fs::path& folder) {
  const std::optional<mode_t> mode = mode_of_own_folder(folder);
  if (mode && (*mode & S_IRWXO) != 0 && chmod(folder.c_str(), S_IRWXU) != 0) {
    const std::string cause = system_message(errno);
    log::warning("{}: cannot close it to other users: {}", folder.string(), cause);
  }
}

bool is_open(const fs::path& folder) {
  std::error_code absent;
  return (fs::status(folder, absent).permissions() & fs::perms::others_all) != fs::perms::none;
}

void close_unless_shared(const fs::path& folder) {
  const std::optional<mode_t> mode = mode_of_own_folder(folder);
  if (mode && is_open(folder) && !is_shared(folder, *mode)) {
    close_if_open(folder);
  }
}

}  // namespace

void close_state_folder(const fs::path& folder) {
  close_unless_shared(folder);
  // It is inside the folder that the config names.
  if (is_shard(folder)) {
    close_unless_shared(folder.parent_path());
  }
  if (is_open(folder)) {
    for (const char* own : {"spools", "evidence", "history"}) {
      close_if_open(folder / own);
    }
  }
}

std::error_code make_state_folder(const fs::path& folder, const char* inside) {
  // The parent of "state/" is "state".
  const fs::path whole = folder.has_filename() ? folder : folder.parent_path();
  std::error_code fault;
  if (whole.has_parent_path()) {
    fs::create_directories(whole.parent_path(), fault);
  }
  if (!fault && !whole.empty() && mkdir(whole.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    fault.assign(errno, std::generic_category());
  }
  close_state_folder(whole);
  if (inside != nullptr && is_open(whole)) {
    mkdir((whole / inside).c_str(), S_IRWXU);
  }
  return fault;
}

void make_state_folder_if_it_holds(const fs::path& folder, const fs::path& output) {
  std::error_code unknown;
  const auto resolve = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, unknown), unknown);
  };
  const fs::path named = is_shard(folder) ? folder.parent_path() : folder;
  const fs::path inside = resolve(output).lexically_relative(resolve(named));
  if (!output.empty() && !inside.empty() && *inside.begin() != ".." &&
      !fs::exists(named, unknown)) {
    // Writing the output reports any fault.
    unknown = make_state_folder(named);
  }
}

}  // namespace saccade
