#include <fmt/core.h>

#include <map>

#include "app/check.h"
#include "base/error.h"
#include "base/text.h"
#include "model/detector.h"
#include "model/model_store.h"
#include "service/source_checks.h"
#include "track/analyser.h"

namespace saccade::app {
namespace {

using Labels = std::vector<std::string>;

// Nothing for a catalog model that has yet to be fetched.
std::optional<Labels> load_labels(model::ModelOptions options, CheckReport& report) {
  std::string name = options.path.string();
  if (options.path.empty()) {
    const model::ModelStore store = model::default_store();
    const model::CatalogEntry& entry =
        store.catalog().find(options.name.empty() ? store.catalog().default_name : options.name);
    const std::optional<std::filesystem::path> path = store.intact_file(entry);
    if (!path) {
      report.warn("model",
                  fmt::format("{0} is not in {1} yet, so it is not checked, nor are any "
                              "classes; `saccade model get {0}` fetches it ({2})",
                              entry.name, store.folder().string(), format_bytes(entry.bytes)));
      return std::nullopt;
    }
    name = entry.name;
    options.path = *path;
    options.family = options.family.empty() ? entry.family : options.family;
  }
  model::Detector detector = model::load_detector(options);
  report.fine("model", fmt::format("{}: family {}, input {}x{}, {} label{}", name, detector.family,
                                   detector.input.width, detector.input.height,
                                   detector.labels.size(), detector.labels.size() == 1 ? "" : "s"));
  return std::move(detector.labels);
}

track::RuleOptions without_classes(track::RuleOptions rules) {
  for (track::ZoneOptions& zone : rules.zones) {
    zone.classes.clear();
  }
  for (track::LineOptions& line : rules.lines) {
    line.classes.clear();
  }
  return rules;
}

// A fault in source_defaults is every source's, and gets one line.
void check_all_rules(const config::Config& config, Sources sources,
                     const std::optional<Labels>& labels, CheckReport& report) {
  std::map<std::string, std::vector<std::string>> names_by_fault;
  std::size_t count = 0;
  const Labels known = service::reported_labels(config.model, labels.value_or(Labels{}));
  for (const pipeline::SourceOptions& source : sources) {
    count += source.rules.zones.size() + source.rules.lines.size();
    try {
      track::check_rules(labels ? source.rules : without_classes(source.rules), config.tracker,
                         known);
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
}

}  // namespace

void check_model(const config::Config& config, Sources sources, CheckReport& report) {
  std::optional<Labels> labels;
  report.attempt(Finding::Kind::refusal, "model",
                 [&] { labels = load_labels(config.model, report); });
  check_all_rules(config, sources, labels, report);
}

}  // namespace saccade::app
