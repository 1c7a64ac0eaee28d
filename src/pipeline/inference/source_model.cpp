#include "pipeline/inference/source_model.h"

#include <tuple>

namespace saccade::pipeline {
namespace {

auto key_of(const SourceModel& keys) {
  const model::InputSize size = keys.size.value_or(model::InputSize{});
  return std::tuple_cat(std::tie(keys.confidence, keys.name, keys.path.native(), keys.family,
                                 keys.labels.native(), keys.classes, keys.class_confidence,
                                 keys.iou, keys.max_detections, keys.precision, keys.preprocessing),
                        std::tuple(size.width, size.height));
}

bool names_another_network(const SourceModel& own, const std::string& name,
                           const std::filesystem::path& path) {
  std::error_code absent;
  return own.names_a_network() &&
         (own.name != name || (own.path != path && !equivalent(own.path, path, absent)));
}

template <typename Options>
void switch_network(Options& options, const SourceModel& own) {
  options = {.name = own.name,
             .path = own.path,
             .iou = options.iou,
             .max_detections = options.max_detections,
             .precision = options.precision};
}

template <typename Value>
void take(Value& target, const std::optional<Value>& given) {
  target = given.value_or(target);
}

template <typename Value>
void take(std::optional<Value>& target, const std::optional<Value>& given) {
  target = given ? given : target;
}

template <typename Options>
void take_keys(Options& options, const SourceModel& own) {
  // A link in another folder may have other weights beside it.
  if (std::error_code absent;
      !own.path.empty() &&
      !equivalent(own.path.parent_path() / ".", options.path.parent_path() / ".", absent)) {
    options.path = own.path;
  }
  options.family = own.family.empty() ? options.family : own.family;
  options.labels = own.labels.empty() ? options.labels : own.labels;
  take(options.size, own.size);
  take(options.preprocessing.fit, own.preprocessing.fit);
  take(options.preprocessing.mean, own.preprocessing.mean);
  take(options.preprocessing.deviation, own.preprocessing.deviation);
  take(options.preprocessing.blue_first, own.preprocessing.blue_first);
  take(options.preprocessing.resize, own.preprocessing.resize);
  take(options.confidence, own.confidence);
  take(options.classes, own.classes);
  take(options.class_confidence, own.class_confidence);
  take(options.iou, own.iou);
  take(options.max_detections, own.max_detections);
  take(options.precision, own.precision);
}

}  // namespace

bool operator<(const SourceModel& one, const SourceModel& other) {
  return key_of(one) < key_of(other);
}

SourceModel overlay(const SourceModel& own, SourceModel base) {
  if (!base.names_a_network()) {
    base.name = own.name;
    base.path = own.path;
  } else if (names_another_network(own, base.name, base.path)) {
    switch_network(base, own);
  }
  take_keys(base, own);
  return base;
}

model::ModelOptions resolve(const SourceModel& own, const model::ModelOptions& run) {
  model::ModelOptions options = run;
  if (names_another_network(own, run.name, run.path)) {
    switch_network(options, own);
  }
  take_keys(options, own);
  if (options.size == SourceModel::automatic_size) {
    options.size.reset();
  }
  return options;
}

}  // namespace saccade::pipeline
