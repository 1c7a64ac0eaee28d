#include "server/api/process_facts.h"

#include <malloc.h>
#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>

namespace saccade::server {
namespace {

const auto started_at = std::chrono::system_clock::now();

void read_status(ProcessFacts& facts) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "VmRSS:" && status >> facts.resident_bytes) {
      facts.resident_bytes *= 1024;
    } else if (word == "Threads:") {
      status >> facts.threads;
    }
  }
}

std::int64_t count_descriptors() {
  std::error_code fault;
  std::int64_t count = 0;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", fault);
       entry != std::filesystem::directory_iterator(); entry.increment(fault)) {
    ++count;
  }
  return count;
}

}  // namespace

ProcessFacts read_process_facts() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const struct mallinfo2 heap = mallinfo2();
  ProcessFacts facts{
      .cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
      .start_time = std::chrono::duration<double>(started_at.time_since_epoch()).count(),
      .heap_used_bytes = static_cast<std::int64_t>(heap.uordblks + heap.hblkhd),
      .open_descriptors = count_descriptors(),
      .descriptor_limit = static_cast<double>(limit.rlim_cur)};
  read_status(facts);
  return facts;
}

}  // namespace saccade::server
