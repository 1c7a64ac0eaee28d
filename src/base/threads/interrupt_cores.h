#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

// A core that takes a GPU's interrupts can look idle, and yet hold up any thread that lands on it.
namespace saccade {

using Cores = std::set<int>;
using InterruptCounts = std::map<int, std::int64_t>;  // By core.

// NVIDIA's interrupts in the text of /proc/interrupts, with an entry for every core that is online.
InterruptCounts count_gpu_interrupts(std::string_view table);

// Chooses the cores for a process's threads, from one reading of the interrupts after another.
class CoreChoice {
 public:
  // `usable` is as available_cores() gives it at the start.
  explicit CoreChoice(int usable) : usable_(usable) {}

  // The cores to move to, if `allowed` should change. It never does while it holds anything but all
  // the cores or the last choice, since someone else has then chosen.
  std::optional<Cores> next(const InterruptCounts& counts, double seconds_since_last,
                            const Cores& allowed);

 private:
  int usable_;
  InterruptCounts last_;
  Cores chosen_;
};

// Those of the process's main thread.
Cores allowed_cores();

// Every thread of the process, and so those that they start.
void confine_threads(const Cores& cores);

}  // namespace saccade
