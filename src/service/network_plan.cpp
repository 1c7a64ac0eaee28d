#include "service/network_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "service/source_checks.h"
#include "track/analyser.h"

namespace saccade::service {
namespace {

using Draft = NetworkPlan::Draft;
using pipeline::SourceModel;

const std::vector<std::string>& labels_of(const Draft& draft) {
  return draft.kept ? draft.kept->model().labels : draft.detector->labels;
}

}  // namespace

NetworkPlan::NetworkPlan(const config::Config& config, const Engines* earlier, bool rereads)
    : config_(config), earlier_(earlier), rereads_(rereads) {
  make_room(choices_.emplace(SourceModel{}, choose({})).first->second);
}

void NetworkPlan::add(const pipeline::SourceOptions& source) {
  const std::size_t drafts_before = drafts_.size();
  try {
    check_clips(source, config_.privacy);
    if (const auto known = choices_.find(source.model); known != choices_.end()) {
      track::check_rules(source.rules, config_.tracker, known->second.reported);
      return;
    }
    Choice choice = choose(source.model);
    track::check_rules(source.rules, config_.tracker, choice.reported);
    make_room(choice);
    if (drafts_.size() > drafts_before) {
      drafts_.back().source = source.name;
    }
    choices_.emplace(source.model, std::move(choice));
  } catch (const Error& error) {
    drafts_.erase(drafts_.begin() + static_cast<std::ptrdiff_t>(drafts_before), drafts_.end());
    throw UsageError(fmt::format("{}: {}", source.name, error.what()));
  }
}

void NetworkPlan::drop(std::size_t draft) {
  drafts_.erase(drafts_.begin() + static_cast<std::ptrdiff_t>(draft));
  std::erase_if(choices_, [&](const auto& entry) { return entry.second.draft == draft; });
  for (auto& [keys, choice] : choices_) {
    choice.draft -= choice.draft > draft ? 1 : 0;
  }
}

NetworkPlan::Choice NetworkPlan::choose(const SourceModel& keys) {
  Choice choice;
  // Between reloads, what runs must go on even if its files have been moved or replaced.
  if (earlier_ != nullptr && !rereads_ && earlier_->options.contains(keys)) {
    choice.options = earlier_->options.at(keys);
    const CompiledNetwork& network = *earlier_->networks[earlier_->assignments->at(keys).detector];
    choice.draft = draft_for(network.key, choice.options);
  } else {
    choice.options = pipeline::resolve(keys, config_.model);
    choice.draft = draft_for(NetworkKey(choice.options), choice.options);
  }
  choice.reported = reported_labels(choice.options, labels_of(drafts_[choice.draft]));
  blurred_classes(config_.privacy.blur, labels_of(drafts_[choice.draft]));
  return choice;
}

std::size_t NetworkPlan::draft_for(const NetworkKey& key, const model::ModelOptions& options) {
  const auto drafted = std::ranges::find_if(drafts_, [&](const Draft& draft) {
    return fits(key, draft.key, draft.kept ? draft.kept->model().name : draft.detector->name);
  });
  if (drafted != drafts_.end()) {
    return drafted - drafts_.begin();
  }
  check_network_count(drafts_.size() + 1);
  for (std::size_t index = 0; earlier_ != nullptr && index < earlier_->networks.size(); ++index) {
    if (const auto& kept = earlier_->networks[index]; fits(key, kept->key, kept->model().name)) {
      drafts_.push_back({.key = kept->key, .kept = kept});
      return drafts_.size() - 1;
    }
  }
  drafts_.push_back({.key = key, .detector = model::load_detector(options)});
  drafts_.back().key.weights = drafts_.back().detector->weight_stamps;
  return drafts_.size() - 1;
}

bool NetworkPlan::fits(const NetworkKey& wanted, const NetworkKey& key,
                       const std::string& name) const {
  return (!rereads_ && wanted.options == key.options) || wanted.is_met_by(key, name);
}

void NetworkPlan::make_room(const Choice& choice) {
  Draft& draft = drafts_[choice.draft];
  const int needed = boxes_needed(choice.options, config_);
  if (draft.kept && draft.kept->max_detections < needed) {
    model::Model detector = model::load_detector(draft.key.options);
    // Earlier sources were held to the labels that it had.
    if (detector.sha256 != draft.kept->model().sha256 || detector.labels != labels_of(draft)) {
      throw UsageError(
          fmt::format("model: {} has changed since it was loaded; reload first", detector.name));
    }
    detector.boxes().format.max_detections = draft.kept->max_detections;
    detector.boxes().class_thresholds = draft.kept->class_thresholds;
    draft.detector = std::move(detector);
    draft.kept.reset();
  }
  if (draft.detector) {
    int& room = draft.detector->boxes().format.max_detections;
    room = std::max(room, needed);
  }
}

}  // namespace saccade::service
