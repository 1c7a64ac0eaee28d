#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "replay/record_reader.h"

// A run's records in other programs' formats, for `saccade export`.
namespace saccade::replay {

struct ExportedSource : SavedSource {
  bool is_picture = false;
  // Unique, and safe below a folder. A file's is its path, without the extension, from the folder
  // that holds all the pictures or all the videos. Any other's is a plain word.
  std::filesystem::path stem;
};

// In the order of their names. Throws UsageError, also when the records hold no frame.
std::vector<ExportedSource> read_for_export(const std::string& path);

// Throws UsageError when no source has one.
void require_tracks(std::span<const ExportedSource> sources);

struct ExportedFile {
  std::filesystem::path path;  // Below the output's folder.
  std::string content;
  std::filesystem::path link_to;  // With this it is a symbolic link, and has no content.
};

std::string to_coco(std::span<const ExportedSource> sources);

// These two throw UsageError for records that the format cannot hold.
std::vector<ExportedFile> to_yolo(std::span<const ExportedSource> sources);
std::vector<ExportedFile> to_mot(std::span<const ExportedSource> sources);

std::string to_csv(std::span<const SavedEvent> events);

}  // namespace saccade::replay
