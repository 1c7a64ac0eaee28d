#include "pipeline/source_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "pipeline/url.h"
#include "sink/json.h"

namespace saccade::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t list_size_limit = 256'000'000;

// Windows's "Copy as path" and spreadsheets put a path in double quotes.
std::string unquoted(std::string_view line) {
  if (line.size() < 2 || line.front() != '"' || line.back() != '"') {
    return std::string(line);
  }
  return std::string(line.substr(1, line.size() - 2));
}

bool present(const std::string& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

class FolderWalk {
 public:
  FolderWalk(const fs::path& root, const PathFilter& skip) : root_(root), skip_(skip) {}

  // Relative to the root.
  std::vector<std::string> list() && {
    try {
      visit({});
    } catch (const fs::filesystem_error& error) {
      throw UsageError(fmt::format("{}: cannot list the folder: {}", error.path1().string(),
                                   error.code().message()));
    }
    return std::move(files_);
  }

 private:
  void visit(const fs::path& folder) {
    // A link may lead back to a folder above it.
    if (!visited_.insert(fs::canonical(root_ / folder).string()).second) {
      return;
    }
    for (const auto& [name, is_folder] : entries(root_ / folder)) {
      if (is_folder) {
        visit(folder / name);
      } else if (has_media_extension(name) && !skip_(root_ / folder / name)) {
        files_.push_back((folder / name).string());
      }
    }
  }

  static std::map<std::string, bool> entries(const fs::path& folder) {
    std::map<std::string, bool> found;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename().string();
      // A broken link stays in, to fail as a source; a pipe would never end. Only root can read
      // the lost+found at the top of a disk.
      std::error_code broken;
      if (!name.starts_with('.') && name != "lost+found" && !entry.is_other(broken)) {
        found.emplace(name, entry.is_directory(broken));
      }
    }
    return found;
  }

  const fs::path& root_;
  const PathFilter& skip_;
  std::set<std::string> visited_;
  std::vector<std::string> files_;
};

void append_folder(std::vector<SourceOptions>& sources, const SourceOptions& folder,
                   const PathFilter& skip) {
  const fs::path root = folder.url;
  const std::vector<std::string> files = FolderWalk(root, skip).list();
  if (files.empty()) {
    throw UsageError(fmt::format("{}: the folder holds no videos or pictures", folder.url));
  }
  for (const std::string& file : files) {
    SourceOptions& source = sources.emplace_back(folder);
    source.name = (fs::path(folder.name) / file).string();
    source.url = (root / file).string();
  }
}

void make_names_unique(std::vector<SourceOptions>& sources) {
  std::map<std::string, int> uses;
  std::vector<SourceOptions*> repeats;
  for (SourceOptions& source : sources) {
    // Two names that differ only in invalid bytes would be one name in JSON.
    source.name =
        sink::valid_utf8(is_url(source.name) ? without_credentials(source.name) : source.name);
    if (!uses.emplace(source.name, 1).second) {
      repeats.push_back(&source);
    }
  }
  for (SourceOptions* source : repeats) {
    const std::string name = source->name;
    do {
      source->name = fmt::format("{}#{}", name, ++uses.at(name));
    } while (!uses.emplace(source->name, 1).second);
  }
}

}  // namespace

bool has_media_extension(const fs::path& path) {
  static const std::set<std::string> extensions{
      ".264",  ".265",  ".3g2", ".3gp",  ".asf", ".av1",  ".avi",   ".avif", ".bmp", ".dav",
      ".divx", ".dv",   ".f4v", ".flv",  ".gif", ".h264", ".h265",  ".hevc", ".ivf", ".jfif",
      ".jpeg", ".jpg",  ".m2t", ".m2ts", ".m2v", ".m4v",  ".mjpeg", ".mjpg", ".mkv", ".mov",
      ".mp4",  ".mpeg", ".mpg", ".mts",  ".mxf", ".nut",  ".obu",   ".ogv",  ".pgm", ".png",
      ".ppm",  ".qt",   ".tif", ".tiff", ".ts",  ".vob",  ".webm",  ".webp", ".wmv", ".y4m"};
  return extensions.contains(lower_case(path.extension().string()));
}

std::vector<std::string> read_source_list(const fs::path& path) {
  const std::string text = read_text_file(path == "-" ? "/dev/stdin" : path, list_size_limit);
  std::vector<std::string> sources;
  for (const std::string& line : split_lines(text)) {
    const std::string_view content = trim(line);
    const bool plain = !content.starts_with('#') && content == line && unquoted(line) == line;
    if (content.empty()) {
      continue;
    }
    // A file may really have a name that looks like a comment, padding or quoting.
    if (plain || present(line)) {
      sources.push_back(line);
    } else if (!content.starts_with('#')) {
      sources.push_back(unquoted(content));
    }
  }
  return sources;
}

std::vector<SourceOptions> expand_sources(std::span<const SourceOptions> given,
                                          const PathFilter& skip) {
  std::vector<SourceOptions> sources;
  for (SourceOptions source : given) {
    if (source.name.empty()) {
      source.name = source.url;
    }
    std::error_code reported_by_the_reader;
    if (fs::is_directory(source.url, reported_by_the_reader)) {
      append_folder(sources, source, skip);
    } else {
      sources.push_back(std::move(source));
    }
  }
  make_names_unique(sources);
  return sources;
}

}  // namespace saccade::pipeline
