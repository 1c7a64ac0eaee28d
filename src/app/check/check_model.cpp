#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "app/check/check.h"
#include "base/error.h"
#include "base/text.h"
#include "model/input_shapes.h"
#include "model/store/model_store.h"
#include "service/network.h"
#include "service/source_checks.h"
#include "track/analyser.h"

namespace saccade::app {
namespace {

using Labels = std::vector<std::string>;
using Detector = std::shared_ptr<CheckedDetector>;

// Null for a catalog model that has yet to be fetched.
Detector load_checked(model::ModelOptions options, const std::string& subject,
                      CheckReport& report) {
  std::string name = options.path.string();
  if (options.path.empty()) {
    const model::ModelStore store = model::default_store();
    const model::CatalogEntry& entry =
        store.catalog().find(options.name.empty() ? store.catalog().default_name : options.name);
    const std::optional<std::filesystem::path> path = store.intact_file(entry);
    if (!path) {
      report.warn(subject,
                  fmt::format("{0} is not in {1} yet, so it is not checked, nor are any "
                              "classes; `saccade model get {0}` fetches it ({2})",
                              entry.name, store.folder().string(), format_bytes(entry.bytes)));
      return nullptr;
    }
    name = entry.name;
    options.path = *path;
    options.family = options.family.empty() ? entry.family : options.family;
  }
  model::Model detector = model::load_detector(options);
  detector.remarks.insert(
      detector.remarks.begin(),
      fmt::format("{}: family {}, input {}x{}, {} label{}", name, detector.family,
                  detector.input.width, detector.input.height, detector.labels.size(),
                  detector.labels.size() == 1 ? "" : "s"));
  report.fine(subject, join(detector.remarks, "; "));
  return std::make_shared<CheckedDetector>(std::move(detector));
}

// Reads each network once, however many sources use it.
class ModelChecks {
 public:
  ModelChecks(const config::Config& config, CheckReport& report)
      : config_(config), report_(report) {
    reported_.emplace(pipeline::SourceModel{}, check({}, "model"));
  }

  // The labels that its rules can meet, if they are known.
  const std::optional<Labels>& reported_by(const pipeline::SourceOptions& source) {
    const auto [entry, is_new] = reported_.try_emplace(source.model);
    if (is_new) {
      entry->second = check(source.model, "model of " + source.name);
    }
    return entry->second;
  }

  // Of every network that has been met, unless some are not known.
  std::optional<Labels> all_labels() const {
    Labels all;
    for (const CheckedNetwork& network : networks_) {
      if (!network.detector) {
        return std::nullopt;
      }
      all.insert(all.end(), network.detector->own().labels.begin(),
                 network.detector->own().labels.end());
    }
    return all;
  }

  const auto& detectors() const { return detectors_; }

 private:
  struct CheckedNetwork {
    service::NetworkKey key;
    Detector detector;
  };

  std::optional<Labels> check(const pipeline::SourceModel& keys, const std::string& subject) {
    const model::ModelOptions options = resolve(keys, config_.model);
    std::optional<Labels> reported;
    report_.attempt(Finding::Kind::refusal, subject, [&] {
      if (const Detector detector = detector_of(service::NetworkKey(options), subject)) {
        service::blurred_classes(config_.privacy.blur, detector->own().labels);
        reported = service::reported_labels(options, detector->own().labels);
        detectors_[keys] = detector;
      }
    });
    return reported;
  }

  Detector detector_of(const service::NetworkKey& key, const std::string& subject) {
    for (const CheckedNetwork& network : networks_) {
      if (key.is_met_by(network.key, model::built_in_catalog().default_name)) {
        return network.detector;
      }
    }
    service::check_network_count(networks_.size() + 1);
    // One that cannot be read stays listed, so that it is reported once.
    CheckedNetwork& network = networks_.emplace_back(CheckedNetwork{key});
    network.detector = load_checked(key.options, subject, report_);
    return network.detector;
  }

  const config::Config& config_;
  CheckReport& report_;
  std::vector<CheckedNetwork> networks_;
  std::map<pipeline::SourceModel, std::optional<Labels>> reported_;
  std::map<pipeline::SourceModel, Detector> detectors_;
};

result::RuleOptions without_classes(result::RuleOptions rules) {
  for (result::ZoneOptions& zone : rules.zones) {
    zone.classes.clear();
  }
  for (result::LineOptions& line : rules.lines) {
    line.classes.clear();
  }
  return rules;
}

// A foot is never outside the region, so such a rule is never met.
void warn_of_rules_outside(const pipeline::SourceOptions& source, CheckReport& report) {
  const auto check = [&](const std::string& rule, const std::vector<result::Point>& points) {
    const auto [left, right] = std::ranges::minmax(points, {}, &result::Point::x);
    const auto [top, bottom] = std::ranges::minmax(points, {}, &result::Point::y);
    if (const std::optional<Box>& region = source.region;
        region && (left.x > region->right || right.x < region->left || top.y > region->bottom ||
                   bottom.y < region->top)) {
      report.warn(
          "rules of " + source.name,
          fmt::format("{} lies outside its region; both are in fractions of the whole picture",
                      printable(rule)));
    }
  };
  for (const result::ZoneOptions& zone : source.rules->zones) {
    check(zone.name, zone.points);
  }
  for (const result::LineOptions& line : source.rules->lines) {
    check(line.name, {line.from, line.to});
  }
}

}  // namespace

const model::Model& CheckedDetector::fitted_to(const pipeline::Demand& demand) {
  const auto [width, height] = model::input_for(own_, demand.seen);
  if (const auto known = by_input_.find({width, height}); known != by_input_.end()) {
    return known->second;
  }
  model::Model fitted = model::fitted_to(own_, demand.seen);
  const std::pair input(fitted.input.width, fitted.input.height);
  return by_input_.try_emplace(input, std::move(fitted)).first->second;
}

CheckedModels check_model(const config::Config& config, Sources sources, CheckReport& report) {
  ModelChecks models(config, report);
  // A fault in source_defaults is every source's, and gets one line.
  std::map<std::string, std::vector<std::string>> names_by_fault;
  std::size_t count = 0;
  const pipeline::SourceOptions* sound = nullptr;  // A folder's files share one check.
  for (const pipeline::SourceOptions& source : sources) {
    count += source.rules->zones.size() + source.rules->lines.size();
    if (sound != nullptr && service::share_checks(source, *sound)) {
      continue;
    }
    warn_of_rules_outside(source, report);
    const std::optional<Labels>& labels = models.reported_by(source);
    try {
      track::check_rules(labels ? *source.rules : without_classes(source.rules), config.tracker,
                         labels.value_or(Labels{}));
      service::check_clips(source, config.privacy);
      sound = &source;
    } catch (const UsageError& error) {
      names_by_fault[error.what()].push_back(source.name);
    }
  }
  for (const auto& [fault, names] : names_by_fault) {
    const std::string others =
        names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "";
    report.add({Finding::Kind::refusal, "rules of " + names.front() + others, fault});
  }
  if (count > 0 && names_by_fault.empty()) {
    report.fine("rules", fmt::format("{} in all", count));
  }
  return {models.detectors(), check_classifiers(config, models.all_labels(), report)};
}

}  // namespace saccade::app
