#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/sizing/bottleneck.h"
#include "service/engines.h"
#include "service/repeater.h"

namespace saccade::service {

// Looks at a pipeline and its cards every few seconds, on a thread of its own, because the driver
// may keep a caller waiting. Safe on any thread.
class Monitor {
 public:
  struct Readings {
    std::vector<std::size_t> free_memory;      // For each device.
    std::optional<pipeline::Verdict> verdict;  // Over the last ten seconds or so.
    std::optional<std::string> fault;          // A card no longer answers.
  };

  Monitor(pipeline::Pipeline& pipeline, std::function<std::shared_ptr<const Engines>()> engines);

  Readings readings() const;

 private:
  struct Sample {
    pipeline::Statistics statistics;
    StageTotals stages;
  };

  void look();
  std::optional<pipeline::Verdict> judge(const pipeline::Resources& resources);

  pipeline::Pipeline& pipeline_;
  const std::function<std::shared_ptr<const Engines>()> engines_;
  std::deque<Sample> samples_{1};
  mutable std::mutex mutex_;
  Readings readings_;
  std::optional<Repeater> looking_;
};

}  // namespace saccade::service
