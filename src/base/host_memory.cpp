#include "base/host_memory.h"

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace saccade {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

// The names that one version of cgroups uses.
struct Hierarchy {
  std::string_view controller;  // As in /proc/self/cgroup.
  std::string_view limit;
  std::string_view usage;
  std::string_view prefix;  // Of the statistics that count the groups below too.
};

constexpr Hierarchy version_1{"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr Hierarchy version_2{"", "memory.max", "memory.current", ""};

// From a file of lines that each start with a key and a number.
std::optional<std::size_t> number_listed(const fs::path& path, const std::string& wanted) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string key;
    std::size_t number = 0;
    if (std::istringstream(line) >> key >> number && key == wanted) {
      return number;
    }
  }
  return std::nullopt;
}

std::size_t room_in_group(const fs::path& group, const Hierarchy& names) {
  std::size_t limit = 0;
  // Without a limit the file is absent, or holds "max".
  if (!(std::ifstream(group / names.limit) >> limit)) {
    return unlimited;
  }
  std::size_t used = 0;
  std::ifstream(group / names.usage) >> used;
  // The kernel drops cached files before it kills anything.
  for (const char* cache : {"active_file", "inactive_file"}) {
    const std::string key = std::string(names.prefix) + cache;
    used -= std::min(used, number_listed(group / "memory.stat", key).value_or(0));
  }
  return limit - std::min(limit, used);
}

fs::path own_group(const fs::path& root, const Hierarchy& names) {
  const std::string marker = ":" + std::string(names.controller) + ":/";
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (const std::size_t found = line.find(marker); found != std::string::npos) {
      return line.substr(found + marker.size());
    }
  }
  return {};
}

// A container may see its own group as the top one, whatever path it is told.
std::size_t room_in_hierarchy(const fs::path& root, const Hierarchy& names) {
  fs::path group = root / "sys/fs/cgroup" / names.controller;
  std::size_t room = room_in_group(group, names);
  for (const fs::path& part : own_group(root, names)) {
    group /= part;
    room = std::min(room, room_in_group(group, names));
  }
  return room;
}

}  // namespace

std::size_t free_host_memory(const fs::path& root) {
  const std::optional<std::size_t> kibibytes =
      number_listed(root / "proc/meminfo", "MemAvailable:");
  return std::min({kibibytes ? *kibibytes * 1024 : unlimited, room_in_hierarchy(root, version_1),
                   room_in_hierarchy(root, version_2)});
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace saccade
