#include "graph/plan/schedule.h"

#include <algorithm>
#include <tuple>

#include "graph/plan/access.h"
#include "graph/plan/cost.h"

namespace saccade::graph {
namespace {

using Dependencies = std::vector<std::vector<int>>;

// Only their proportions matter, and those differ little between cards.
std::vector<double> estimate_seconds(const Plan& plan) {
  constexpr double launch = 3e-6;
  constexpr double flops_per_second = 400e12;
  constexpr double bytes_per_second = 2e12;
  std::vector<double> seconds(plan.feed_steps, launch);
  for (const Cost& cost : count_costs(plan)) {
    seconds.push_back(launch +
                      std::max(cost.flops / flops_per_second, cost.bytes / bytes_per_second));
  }
  return seconds;
}

std::vector<bool> find_slowest_path(const Dependencies& dependencies,
                                    const std::vector<double>& seconds) {
  std::vector<double> ends = seconds;
  std::vector<int> previous(ends.size(), -1);
  int last = -1;
  for (int step = 0; step < std::ssize(ends); ++step) {
    for (const int earlier : dependencies[step]) {
      if (ends[earlier] + seconds[step] > ends[step]) {
        ends[step] = ends[earlier] + seconds[step];
        previous[step] = earlier;
      }
    }
    last = last < 0 || ends[step] > ends[last] ? step : last;
  }
  std::vector<bool> on_path(ends.size());
  for (int step = last; step >= 0; step = previous[step]) {
    on_path[step] = true;
  }
  return on_path;
}

class Scheduler {
 public:
  Scheduler(Plan& plan, int streams)
      : plan_(plan),
        dependencies_(find_dependencies(plan)),
        seconds_(estimate_seconds(plan)),
        latest_(streams, -1) {}

  std::vector<Progress> run() {
    const std::vector<bool> critical = find_slowest_path(dependencies_, seconds_);
    for (std::size_t step = 0; step < plan_.steps.size(); ++step) {
      const bool stays = latest_.size() == 1 || step < plan_.feed_steps || critical[step];
      add(static_cast<int>(step), stays ? 0 : choose_side(dependencies_[step]));
    }
    Progress progress = after(latest_[0]);
    std::vector<int> tails = latest_;
    std::ranges::sort(tails);
    plan_.joins = await(tails, progress);
    return std::move(starts_);
  }

 private:
  double end_of(int step) const { return step < 0 ? 0 : ends_[step]; }

  double ready_at(const std::vector<int>& needed) const {
    double time = 0;
    for (const int step : needed) {
      time = std::max(time, ends_[step]);
    }
    return time;
  }

  Progress after(int step) const {
    if (step < 0) {
      return Progress(latest_.size(), -1);
    }
    Progress progress = starts_[step];
    progress[plan_.steps[step].stream] = step;
    return progress;
  }

  // Adds the steps to the progress, and returns those that no other wait implies.
  std::vector<int> await(const std::vector<int>& needed, Progress& progress) const {
    std::vector<int> waits;
    for (std::size_t index = needed.size(); index-- > 0;) {
      const int step = needed[index];
      if (step >= 0 && progress[plan_.steps[step].stream] < step) {
        waits.push_back(step);
        std::ranges::transform(progress, after(step), progress.begin(), std::ranges::max);
      }
    }
    return waits;
  }

  // Where the step can start soonest. Estimates are rough, so among equals it takes a stream with
  // nothing unrelated in its way, and then the one that it continues.
  int choose_side(const std::vector<int>& needed) const {
    Progress implied = after(-1);
    await(needed, implied);
    const auto rank = [&](int stream) {
      const int latest = latest_[stream];
      const bool related = implied[stream] == latest;
      return std::tuple(std::max(ready_at(needed), end_of(latest)), !related,
                        related ? -end_of(latest) : end_of(latest));
    };
    int best = 1;
    for (int stream = 2; stream < std::ssize(latest_); ++stream) {
      best = rank(stream) < rank(best) ? stream : best;
    }
    return best;
  }

  void add(int step, int stream) {
    const std::vector<int>& needed = dependencies_[step];
    Progress progress = after(latest_[stream]);
    plan_.steps[step].stream = stream;
    plan_.steps[step].waits = await(needed, progress);
    starts_.push_back(std::move(progress));
    ends_.push_back(std::max(ready_at(needed), end_of(latest_[stream])) + seconds_[step]);
    latest_[stream] = step;
  }

  Plan& plan_;
  Dependencies dependencies_;
  std::vector<double> seconds_;
  std::vector<int> latest_;  // The last step that each stream was given.
  std::vector<Progress> starts_;
  std::vector<double> ends_;
};

}  // namespace

std::vector<Progress> schedule(Plan& plan, int streams) {
  return Scheduler(plan, streams).run();
}

}  // namespace saccade::graph
