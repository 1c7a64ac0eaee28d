#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/options.h"

namespace saccade::pipeline {

// The keys that a source's `model` sets. It holds nothing of the run's, so it follows a reload.
struct SourceModel {
  // `size: auto`, which beats a size that the run's model has.
  static constexpr model::InputSize automatic_size{-1, -1};

  std::string name;
  std::filesystem::path path;
  std::string family;
  std::filesystem::path labels;
  std::optional<model::InputSize> size;
  model::Preprocessing preprocessing;
  std::optional<float> confidence;
  std::optional<std::vector<std::string>> classes;
  std::optional<std::vector<std::pair<std::string, float>>> class_confidence;
  std::optional<float> iou;
  std::optional<int> max_detections;
  std::optional<Precision> precision;

  bool names_a_network() const { return !name.empty() || !path.empty(); }

  friend bool operator==(const SourceModel&, const SourceModel&) = default;
  // Any fixed order, for use as a key.
  friend bool operator<(const SourceModel& one, const SourceModel& other);
};

// The keys of `own`, and the rest from `base`. When the two name different networks, only `iou`,
// `max_detections` and `precision` carry over: the others describe one network.
SourceModel overlay(const SourceModel& own, SourceModel base);

// As overlay(), over the run's model.
model::ModelOptions resolve(const SourceModel& own, const model::ModelOptions& run);

}  // namespace saccade::pipeline
