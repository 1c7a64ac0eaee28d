#pragma once

#include <cstdint>

namespace saccade::server {

// What is unknown, as without /proc, is 0.
struct ProcessFacts {
  double cpu_seconds = 0;
  double start_time = 0;  // Seconds since 1970.
  std::int64_t resident_bytes = 0;
  std::int64_t heap_used_bytes = 0;
  std::int64_t threads = 0;
  std::int64_t open_descriptors = 0;
  double descriptor_limit = 0;
};

ProcessFacts read_process_facts();

}  // namespace saccade::server
