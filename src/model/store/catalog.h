#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace saccade::model {

struct CatalogEntry {
  std::string name;
  std::string family;
  std::string input;  // Such as "640x640".
  double coco_ap = 0;
  std::string licence;
  std::string file;  // The download's name in the cache folder.
  std::uint64_t bytes = 0;
  std::string sha256;
  std::vector<std::string> urls;  // Mirrors of the one file.
};

struct Catalog {
  std::vector<CatalogEntry> entries;
  std::string default_name;
  std::string fallback_name;

  // Ignores letter case. Throws UsageError, with the nearest name, when there is no such model.
  const CatalogEntry& find(const std::string& name) const;
};

// The contents of models/catalog.yaml.
const Catalog& built_in_catalog();

}  // namespace saccade::model
