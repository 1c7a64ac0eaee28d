#include "pipeline/sources/source_list.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/encoding/json.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "pipeline/annotation_target.h"
#include "pipeline/sources/recording.h"
#include "sink/evidence/evidence_paths.h"
#include "video/file/standard_input.h"
#include "video/image/picture_names.h"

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

// How many files were skipped, by extension.
using Skipped = std::map<std::string, std::size_t>;

void log_skipped(const Skipped& skipped) {
  constexpr std::size_t most_shown = 10;
  std::vector<std::pair<std::string, std::size_t>> kinds(skipped.begin(), skipped.end());
  std::stable_sort(kinds.begin(), kinds.end(),
                   [](const auto& one, const auto& other) { return one.second > other.second; });
  std::size_t total = 0;
  std::string list;
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    const auto& [extension, count] = kinds[index];
    total += count;
    if (index < most_shown) {
      list += fmt::format("{}{} {}", index == 0 ? "" : ", ", count,
                          extension.empty() ? "without an extension" : extension);
    }
  }
  if (total > 0) {
    log::info("skipped {} {} in folders: {}{}", total, total == 1 ? "file" : "files", list,
              kinds.size() > most_shown ? " and others" : "");
  }
}

class FolderWalk {
 public:
  FolderWalk(const fs::path& root, Skipped& skipped) : root_(root), skipped_(skipped) {}

  // The media files, and the folders below that cannot be listed, relative to the root. Throws
  // filesystem_error when the root itself cannot be.
  std::vector<std::string> list() && {
    visit({});
    return std::move(files_);
  }

 private:
  void visit(const fs::path& folder) {
    // A link may lead back to a folder above it.
    const fs::path real = fs::canonical(root_ / folder);
    if (!visited_.insert(real.string()).second) {
      return;
    }
    const fs::path date_and_source = real.parent_path().filename() / real.filename();
    for (const auto& [name, type] : entries(root_ / folder)) {
      if (type == Entry::folder) {
        visit_or_keep(folder / name);
      } else if (lower_case(name).ends_with(annotated_suffix)) {
        ++skipped_[std::string(annotated_suffix)];
      } else if (sink::is_evidence_path((date_and_source / name).string())) {
        ++skipped_["of evidence"];
      } else if (type == Entry::file && has_media_extension(name)) {
        files_.push_back((folder / name).string());
      } else {
        ++skipped_[lower_case(fs::path(name).extension().string())];
      }
    }
  }

  void visit_or_keep(const fs::path& folder) {
    try {
      visit(folder);
    } catch (const fs::filesystem_error&) {
      files_.push_back(folder.string());
    }
  }

  // A broken link counts as a file, to fail as a source. A pipe is special: it might never end.
  enum class Entry { file, folder, special };

  static std::map<std::string, Entry> entries(const fs::path& folder) {
    std::map<std::string, Entry> found;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename().string();
      // Only root can read the lost+found at the top of a disk.
      if (name.starts_with('.') || name == "lost+found") {
        continue;
      }
      std::error_code broken;
      if (entry.is_directory(broken)) {
        found.emplace(name, Entry::folder);
      } else {
        found.emplace(name, entry.is_other(broken) ? Entry::special : Entry::file);
      }
    }
    return found;
  }

  const fs::path& root_;
  Skipped& skipped_;
  std::set<std::string> visited_;
  std::vector<std::string> files_;
};

// Gives the cause when the folder has nothing to stand for, and is appended itself.
std::optional<std::string> append_folder(std::vector<SourceOptions>& sources,
                                         const SourceOptions& folder, Skipped& skipped) {
  const fs::path root = folder.url;
  std::vector<std::string> files;
  std::string cause = "the folder holds no videos or pictures";
  try {
    files = FolderWalk(root, skipped).list();
  } catch (const fs::filesystem_error& error) {
    cause = "cannot list the folder: " + error.code().message();
  }
  if (files.empty()) {
    sources.push_back(folder);
    return cause;
  }
  for (const std::string& file : files) {
    SourceOptions& source = sources.emplace_back(folder);
    source.name = (fs::path(folder.name) / file).string();
    source.url = (root / file).string();
  }
  return std::nullopt;
}

void make_names_unique(std::vector<SourceOptions>& sources) {
  std::map<std::string, int> uses;
  std::vector<SourceOptions*> repeats;
  for (SourceOptions& source : sources) {
    source.name = name_in_records(source.name);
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

void resolve_standard_input(std::vector<SourceOptions>& sources) {
  bool is_taken = false;
  for (SourceOptions& source : sources) {
    if (!video::is_standard_input(source.url)) {
      continue;
    }
    if (std::exchange(is_taken, true)) {
      throw UsageError("standard input is given as a source twice, and can be read only once");
    }
    if (isatty(STDIN_FILENO) != 0) {
      throw UsageError(fmt::format(
          "{}: standard input is a terminal; send it a video, as in `cat a.ts | saccade run -`",
          source.name));
    }
    source.url = video::standard_input_path;
  }
}

// Names have lost their credentials by now.
void check_recordings(std::span<const SourceOptions> sources) {
  for (const SourceOptions& source : sources) {
    if (const std::optional<std::string> problem = recording_problem(source)) {
      throw UsageError(fmt::format("{}: {}", source.name, *problem));
    }
  }
}

}  // namespace

// Two names that differ only in invalid bytes would be one name in JSON.
std::string name_in_records(const std::string& name) {
  return valid_utf8(is_url(name) ? without_credentials(name) : name);
}

bool has_media_extension(const fs::path& path) {
  static const std::set<std::string> videos{
      ".264",  ".265",  ".266",   ".360",  ".3g2", ".3gp", ".3gpp", ".apng", ".asf",  ".av1",
      ".avi",  ".dav",  ".divx",  ".dv",   ".f4v", ".flv", ".gif",  ".h263", ".h264", ".h265",
      ".h266", ".hevc", ".insv",  ".ivf",  ".lrf", ".lrv", ".m1v",  ".m2t",  ".m2ts", ".m2v",
      ".m4v",  ".mj2",  ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4",  ".mpe",  ".mpeg", ".mpg",
      ".mpv",  ".mts",  ".mxf",   ".nut",  ".obu", ".ogg", ".ogm",  ".ogv",  ".qt",   ".rm",
      ".rmvb", ".tod",  ".ts",    ".vob",  ".vro", ".vvc", ".webm", ".wmv",  ".wtv",  ".y4m"};
  return video::has_picture_extension(path) ||
         videos.contains(lower_case(path.extension().string()));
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

std::vector<SourceOptions> expand_sources(std::span<const SourceOptions> given) {
  std::vector<SourceOptions> sources;
  Skipped skipped;
  std::optional<std::string> folder_fault;
  for (SourceOptions source : given) {
    if (source.name.empty()) {
      source.name = source.url;
    }
    std::error_code reported_by_the_reader;
    if (!video::is_standard_input(source.url) &&
        fs::is_directory(source.url, reported_by_the_reader)) {
      folder_fault = append_folder(sources, source, skipped);
    } else {
      sources.push_back(std::move(source));
    }
  }
  log_skipped(skipped);
  if (folder_fault && given.size() == 1) {
    throw UsageError(fmt::format("{}: {}", given.front().url, *folder_fault));
  }
  make_names_unique(sources);
  resolve_standard_input(sources);
  check_recordings(sources);
  return sources;
}

}  // namespace saccade::pipeline
