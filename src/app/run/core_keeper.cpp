#include "app/run/core_keeper.h"

#include <chrono>
#include <condition_variable>
#include <exception>
#include <fstream>
#include <mutex>
#include <sstream>

#include "base/log.h"
#include "base/threads/cores.h"
#include "base/threads/interrupt_cores.h"

namespace saccade::app {
namespace {

// The kernel or irqbalance may move the interrupts at any time.
constexpr std::chrono::duration<double> interval(2);

void look(CoreChoice& choice) {
  std::ostringstream table;
  table << std::ifstream("/proc/interrupts").rdbuf();
  const InterruptCounts counts = count_gpu_interrupts(table.str());
  if (const std::optional<Cores> cores = choice.next(counts, interval.count(), allowed_cores())) {
    confine_threads(*cores);
    for (const auto& [core, count] : counts) {
      if (!cores->contains(core)) {
        log::info("keeping off core {}, which takes the GPU's interrupts", core);
      }
    }
  }
}

}  // namespace

std::jthread keep_off_interrupt_cores() {
  return std::jthread([](const std::stop_token& stop) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::condition_variable_any never;
    try {
      CoreChoice choice(available_cores());
      do {
        look(choice);
      } while (!never.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); }));
    } catch (const std::exception& error) {
      log::debug("the GPU's interrupts are no longer watched: {}", error.what());
    }
  });
}

}  // namespace saccade::app
