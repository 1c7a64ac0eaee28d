#pragma once

namespace saccade::engine::cpu {

// While it lives, the calling thread's OpenMP regions, oneDNN's among them, have this many threads,
// and those treat denormal numbers as zero: trained weights hold enough to slow a layer
// severalfold.
class Team {
 public:
  explicit Team(int threads);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

 private:
  int previous_threads_;
  unsigned previous_mode_;
};

}  // namespace saccade::engine::cpu
