#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "model/store/catalog.h"
#include "model/store/fetch.h"

namespace saccade::model {

// The folder of downloaded models. Any number of processes can share it.
class ModelStore {
 public:
  ModelStore(Catalog catalog, std::filesystem::path folder);

  // As fetch_model.
  FetchedModel fetch(const std::string& name) const;

  // Whether the model's file is there. Its contents are checked only when it is fetched.
  bool holds(const CatalogEntry& entry) const;

  // The model's ONNX file, if fetching would neither download nor convert. Changes nothing.
  std::optional<std::filesystem::path> intact_file(const CatalogEntry& entry) const;

  const Catalog& catalog() const { return catalog_; }
  const std::filesystem::path& folder() const { return folder_; }

 private:
  FetchedModel fetch_default() const;
  FetchedModel fetch_entry(const CatalogEntry& entry) const;
  void ensure_downloaded(const CatalogEntry& entry) const;
  void download_from_mirrors(const CatalogEntry& entry) const;
  std::filesystem::path ensure_converted(const CatalogEntry& entry) const;
  std::filesystem::path converted_path(const CatalogEntry& entry) const;

  Catalog catalog_;
  std::filesystem::path folder_;
};

// The built-in catalog's store, under the cache folder.
ModelStore default_store();

}  // namespace saccade::model
