#include "pipeline/stages/second_stage.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <future>
#include <utility>

#include "base/text.h"

namespace saccade::pipeline {
namespace {

std::vector<Answer> read_answers(std::vector<Job>& jobs, Classifier::Tally& tally) {
  std::vector<Answer> answers;
  answers.reserve(jobs.size());
  for (Job& job : jobs) {
    answers.push_back({job.source, job.sequence, job.analysed,
                       std::move(job.prediction).value_or(result::Prediction())});
  }
  const auto analysed = std::ranges::count_if(jobs, &Job::analysed);
  tally.crops += analysed;
  tally.batches += analysed > 0 ? 1 : 0;
  tally.dropped += std::ssize(jobs) - analysed;
  return answers;
}

// The threads that it starts give way to detectors and decoders. On Linux a priority is one
// thread's, which its new threads inherit and which it cannot raise again.
template <typename Make>
auto at_low_priority(const Make& make) {
  const auto lowered = [&] {
    constexpr int niceness = 10;
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + niceness);
    return make();
  };
  return std::async(std::launch::async, lowered).get();
}

}  // namespace

Classifiers SecondStage::set(const std::vector<ClassifierSetup>& setups) {
  const std::lock_guard lock(mutex_);
  Classifiers classifiers;
  for (const ClassifierSetup& setup : setups) {
    Classifier classifier{setup.options, setup.model, {}, tally_of(setup.options.name), setup.task};
    if (setup.task == model::CropTask::detect && setup.options.confidence > 0) {
      classifier.class_thresholds = std::make_shared<const ClassThresholds>(
          setup.model->labels.size(), setup.options.confidence);
    }
    for (const auto& [device, engine] : setup.engines) {
      if (!runners_.contains(engine.get())) {
        const auto make = [&, own = RunnerSetup{.engine = engine, .max_wait = setup.max_wait}] {
          return make_runner(own, classifier);
        };
        runners_.emplace(engine.get(), device ? make() : at_low_priority(make));
      }
      classifier.runners[device] = runners_.at(engine.get());
    }
    classifiers.push_back(std::make_shared<const Classifier>(std::move(classifier)));
  }
  current_ = classifiers;
  return classifiers;
}

std::shared_ptr<Classifier::Tally> SecondStage::tally_of(const std::string& name) const {
  for (const std::shared_ptr<const Classifier>& classifier : current_) {
    if (classifier->options.name == name) {
      return classifier->tally;
    }
  }
  return std::make_shared<Classifier::Tally>();
}

std::shared_ptr<Runner> SecondStage::make_runner(RunnerSetup setup,
                                                 const Classifier& classifier) const {
  const auto finished = [this, tally = classifier.tally](std::vector<Job> jobs) {
    std::vector<Answer> answers = read_answers(jobs, *tally);
    // A file's ticket may return as soon as the answers are out, and the pixels must be back first.
    jobs.clear();
    callbacks_.answered(std::move(answers));
  };
  const auto failed = [this, name = classifier.options.name](const std::string& cause) {
    callbacks_.failed(fmt::format("classifier {} failed: {}", printable(name), cause));
  };
  auto runner = std::make_shared<Runner>(std::move(setup), Runner::Callbacks{finished, failed});
  runner->cancel_at(cancel_at_);
  return runner;
}

void SecondStage::release_unused() {
  std::vector<std::shared_ptr<Runner>> unused;
  const std::lock_guard lock(mutex_);
  for (auto next = runners_.begin(); next != runners_.end();) {
    if (const auto entry = next++; entry->second.use_count() == 1 && entry->second->is_idle()) {
      unused.push_back(std::move(runners_.extract(entry).mapped()));
    }
  }
}

void SecondStage::cancel_at(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  cancel_at_ = time;
  for (const auto& [engine, runner] : runners_) {
    runner->cancel_at(time);
  }
}

Clock::duration SecondStage::longest_turn() const {
  const std::lock_guard lock(mutex_);
  Clock::duration longest{};
  for (const auto& [engine, runner] : runners_) {
    longest = std::max(longest, runner->longest_turn());
  }
  return longest;
}

void SecondStage::finish() {
  std::unique_lock lock(mutex_);
  const auto runners = runners_;
  // A lane that fails meanwhile comes back here, to cancel the others.
  lock.unlock();
  for (const auto& [engine, runner] : runners) {
    runner->cancel();
    runner->drain();
  }
}

std::vector<ClassifierStatus> SecondStage::statuses() const {
  const std::lock_guard lock(mutex_);
  std::vector<ClassifierStatus> statuses;
  for (const std::shared_ptr<const Classifier>& classifier : current_) {
    const Classifier::Tally& tally = *classifier->tally;
    statuses.push_back({classifier->options.name, classifier->model->name,
                        classifier->model->sha256, tally.crops, tally.batches, tally.capped,
                        tally.dropped});
  }
  return statuses;
}

}  // namespace saccade::pipeline
