#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/cpu/floats.h"
#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// Where our own kernels run, layers read and write their parts of a concatenation in place.
graph::Layout best_layout();

// A plan in that layout or the default one, compiled for a number of threads. It holds the weights
// and never changes, so lanes share one.
class Program {
 public:
  Program(graph::Plan plan, int threads);

  // Without its steps.
  const graph::Plan& plan() const { return plan_; }
  int threads() const { return threads_; }
  std::size_t scratch_bytes() const { return scratch_bytes_; }

  // The layers for which oneDNN has only its reference code.
  const std::vector<std::string>& slow_layers() const { return slow_layers_; }

  // Needs a Team of threads() on the calling thread.
  void run(const Bindings& bindings, std::size_t first_step = 0) const;
  void run_step(const Bindings& bindings, std::size_t step) const { tasks_[step].run(bindings); }

 private:
  Task compile(const graph::Step& step);

  graph::Plan plan_;
  int threads_;
  std::vector<Task> tasks_;
  std::size_t scratch_bytes_ = 0;
  std::vector<std::string> slow_layers_;
};

// The memory for one run of a program at a time. The program must outlive it.
class Workspace {
 public:
  explicit Workspace(const Program& program);

  const Bindings& bindings() const { return bindings_; }

 private:
  Floats memory_;
  Bindings bindings_;
};

}  // namespace saccade::engine::cpu
