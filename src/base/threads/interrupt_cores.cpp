#include "base/threads/interrupt_cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace saccade {
namespace {

// At most one core in this many is left.
constexpr int cores_for_each_left = 8;

// A few cameras raise fewer, and hundreds raise thousands.
constexpr double least_interrupts_a_second = 500;

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

bool names_gpu(const std::string& word) {
  return word == "nvidia" || word == "nvidia,";
}

}  // namespace

InterruptCounts count_gpu_interrupts(std::string_view table) {
  std::istringstream lines{std::string(table)};
  std::string line;
  std::getline(lines, line);
  std::vector<int> cores;
  InterruptCounts counts;
  for (const std::string& heading : words_of(line)) {
    if (heading.starts_with("CPU")) {
      cores.push_back(static_cast<int>(std::strtol(heading.c_str() + 3, nullptr, 10)));
      counts[cores.back()] = 0;
    }
  }
  while (std::getline(lines, line)) {
    const std::vector<std::string> words = words_of(line);
    if (words.size() > cores.size() && std::ranges::any_of(words, names_gpu)) {
      for (std::size_t column = 0; column < cores.size(); ++column) {
        counts[cores[column]] += std::strtoll(words[column + 1].c_str(), nullptr, 10);
      }
    }
  }
  return counts;
}

std::optional<Cores> CoreChoice::next(const InterruptCounts& counts, double seconds_since_last,
                                      const Cores& allowed) {
  const InterruptCounts before = std::exchange(last_, counts);
  Cores cores;
  std::vector<std::pair<std::int64_t, int>> busy;
  for (const auto& [core, count] : counts) {
    cores.insert(core);
    const std::int64_t taken = before.contains(core) ? count - before.at(core) : 0;
    if (static_cast<double>(taken) > least_interrupts_a_second * seconds_since_last) {
      busy.emplace_back(taken, core);
    }
  }
  if (allowed != (chosen_.empty() ? cores : chosen_)) {
    return std::nullopt;
  }
  std::ranges::sort(busy, std::greater());
  busy.resize(std::min<std::size_t>(busy.size(), usable_ / cores_for_each_left));
  for (const auto& [taken, core] : busy) {
    cores.erase(core);
  }
  if (busy.empty() || cores == allowed) {
    return std::nullopt;
  }
  chosen_ = cores;
  return cores;
}

Cores allowed_cores() {
  Cores cores;
  if (cpu_set_t allowed; sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) {
        cores.insert(core);
      }
    }
  }
  return cores;
}

void confine_threads(const Cores& cores) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (const int core : cores) {
    CPU_SET(core, &allowed);
  }
  // The second pass finds the threads that were started during the first.
  for (int pass = 0; pass < 2; ++pass) {
    std::error_code gone;
    for (std::filesystem::directory_iterator thread("/proc/self/task", gone), end; thread != end;
         thread.increment(gone)) {
      const long id = std::strtol(thread->path().filename().c_str(), nullptr, 10);
      sched_setaffinity(static_cast<pid_t>(id), sizeof allowed, &allowed);
    }
  }
}

}  // namespace saccade
