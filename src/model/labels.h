#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace saccade::model {

using Labels = std::vector<std::string>;

const Labels& coco_labels();

// Reads a Python list or dict literal, as exporters write it, or JSON. Nothing if it is neither.
std::optional<Labels> parse_names(std::string_view literal);

// The labels that a model's file lists, under any of the keys that exporters use. Throws UsageError
// when they cannot be read.
std::optional<Labels> metadata_labels(const std::map<std::string, std::string>& metadata);

// One label on each line, or what parse_names reads. Blank lines are skipped. Throws UsageError.
Labels read_labels(const std::filesystem::path& path);

struct Classes {
  Labels labels;
  std::vector<int> ids;  // For each of the network's classes, an index into `labels`, or -1.
};

// Names a network's classes: with the labels given, or else COCO's, or else numbers. When
// `allow_sparse`, 91 classes are COCO's ids, of which 80 are in use. Throws UsageError, naming
// `origin`, when the count is wrong.
Classes name_classes(int count, bool allow_sparse, std::optional<Labels> given,
                     std::string_view origin);

}  // namespace saccade::model
