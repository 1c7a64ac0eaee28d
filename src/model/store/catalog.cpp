#include "model/store/catalog.h"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "base/text.h"

namespace saccade::model {
namespace {

constexpr const char* catalog_text =
#include "catalog_text.inc"
    ;

CatalogEntry parse_entry(const YAML::Node& node) {
  return {.name = node["name"].as<std::string>(),
          .family = node["family"].as<std::string>(),
          .input = node["input"].as<std::string>(),
          .coco_ap = node["coco_ap"].as<double>(),
          .licence = node["licence"].as<std::string>(),
          .file = node["file"].as<std::string>(),
          .bytes = node["bytes"].as<std::uint64_t>(),
          .sha256 = node["sha256"].as<std::string>(),
          .urls = node["urls"].as<std::vector<std::string>>()};
}

Catalog parse_catalog(const YAML::Node& root) {
  Catalog catalog{.default_name = root["default"].as<std::string>(),
                  .fallback_name = root["fallback"].as<std::string>()};
  for (const YAML::Node& node : root["models"]) {
    catalog.entries.push_back(parse_entry(node));
  }
  return catalog;
}

}  // namespace

const CatalogEntry& Catalog::find(const std::string& name) const {
  std::vector<std::string> names;
  for (const CatalogEntry& entry : entries) {
    if (entry.name == lower_case(name)) {
      return entry;
    }
    names.push_back(entry.name);
  }
  throw UsageError(fmt::format("no model is named '{}' (the catalog has {}){}", name,
                               join(names, ", "),
                               name.ends_with(".onnx") ? "; a config names a file as `path`"
                                                       : did_you_mean(nearest(name, names))));
}

const Catalog& built_in_catalog() {
  static const Catalog catalog = parse_catalog(YAML::Load(catalog_text));
  return catalog;
}

}  // namespace saccade::model
