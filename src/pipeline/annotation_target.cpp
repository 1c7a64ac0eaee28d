#include "pipeline/annotation_target.h"

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <optional>
#include <utility>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "pipeline/output_name.h"
#include "pipeline/sources/source_list.h"

namespace saccade::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t stem_limit = 200;

// The name's last part without its extension or its "#2", as any file system takes it.
std::string safe_stem(const std::string& name) {
  fs::path file = fs::path(name).filename();
  if (const fs::path first = file.string().substr(0, file.string().rfind('#'));
      has_media_extension(first)) {
    file = first;
  }
  const std::string wanted = (has_media_extension(file) ? file.stem() : file).string();
  constexpr std::string_view reserved = R"(\:*?"<>|)";
  std::string stem;
  for (const char letter : wanted) {
    const bool starts_character = (letter & 0xC0) != 0x80;
    if (starts_character && stem.size() >= stem_limit) {
      break;
    }
    const bool unsafe = static_cast<unsigned char>(letter) < 0x20 ||
                        reserved.find(letter) != reserved.npos ||
                        (stem.empty() && (letter == '.' || letter == '-'));
    stem += unsafe ? '_' : letter;
  }
  return stem.empty() ? "source" : stem;
}

// An MP4 is finished by going back to its start, and opening a pipe would wait for a reader.
std::string seekable(const fs::path& file) {
  std::error_code absent;
  if (fs::is_fifo(file, absent)) {
    throw UsageError(
        fmt::format("{}: annotated video cannot go to a pipe; name a file", file.string()));
  }
  return file.string();
}

// After its heading, a line has the hash of a source's name, a space and its video's name. Lines
// are only ever added, so shards may share it, and the last about a source or a video counts.
class Ledger {
 public:
  explicit Ledger(const fs::path& folder) : path_(folder / ".saccade-videos") {
    std::ifstream file(path_);
    for (std::string line; std::getline(file, line) && !file.eof();) {
      if (line != heading && is_new_) {
        throw UsageError(fmt::format(
            "{}: it is damaged, or a newer version of Saccade wrote it; annotate to another folder",
            path_.string()));
      }
      is_new_ = false;
      if (line.size() > hash_length + 1 && line.ends_with(annotated_suffix)) {
        const std::string source = line.substr(0, hash_length);
        videos_[source] = line.substr(hash_length + 1);
        owners_[lower_case(videos_[source])] = source;
      }
    }
  }

  bool is_taken(const std::string& video) const { return owners_.contains(lower_case(video)); }

  // Empty when it has none.
  std::string video_of(const std::string& name) const {
    const auto entry = videos_.find(sha256(name));
    const bool owns =
        entry != videos_.end() && owners_.at(lower_case(entry->second)) == entry->first;
    return owns ? entry->second : "";
  }

  void add(const std::map<std::string, std::string>& files) const {
    std::string lines;
    for (const auto& [name, file] : files) {
      if (const std::string video = fs::path(file).filename(); video != video_of(name)) {
        lines += fmt::format("{} {}\n", sha256(name), video);
      }
    }
    if (lines.empty()) {
      return;
    }
    // A kill may have left the last line open.
    lines.insert(0, fmt::format("{}\n", is_new_ ? heading : ""));
    if (!(std::ofstream(path_, std::ios::app) << lines << std::flush)) {
      throw Error(path_.string() + ": cannot write");
    }
  }

 private:
  static constexpr std::string_view heading = "saccade videos 1";
  static constexpr std::size_t hash_length = 64;

  fs::path path_;
  bool is_new_ = true;
  std::map<std::string, std::string> videos_;
  std::map<std::string, std::string> owners_;
};

}  // namespace

AnnotationTarget::AnnotationTarget(fs::path path) : path_(std::move(path)) {
  std::error_code absent;
  if (path_.empty() || fs::is_directory(path_, absent)) {
    return;
  }
  if (path_.filename() == "-") {
    throw UsageError("annotated video cannot go to standard output; name a file or a folder");
  }
  check_output_name(path_, sink::OutputKind::video, "the annotated video");
  is_file_ = has_media_extension(path_) || fs::exists(path_, absent);
}

std::vector<std::string> AnnotationTarget::files_for(std::span<const SourceOptions> sources,
                                                     bool resume) const {
  if (path_.empty()) {
    return {};
  }
  if (is_file_) {
    if (sources.size() > 1) {
      throw UsageError(
          fmt::format("{}: one annotated video cannot hold {} sources; name a folder instead",
                      path_.string(), sources.size()));
    }
    return {seekable(path_)};
  }
  std::vector<std::string> files;
  // In lower case, because some file systems take Door and door for one name.
  std::map<std::string, int> uses;
  const std::optional<Ledger> earlier = resume ? std::optional(Ledger(path_)) : std::nullopt;
  for (const SourceOptions& source : sources) {
    if (const std::string own = earlier ? earlier->video_of(source.name) : ""; !own.empty()) {
      files.push_back(seekable(path_ / fs::path(own).filename()));
      continue;
    }
    const std::string wanted = safe_stem(source.name);
    std::string stem = wanted;
    while (!uses.emplace(lower_case(stem), 1).second ||
           (earlier && earlier->is_taken(stem + std::string(annotated_suffix)))) {
      stem = fmt::format("{}-{}", wanted, ++uses.at(lower_case(wanted)));
    }
    files.push_back(seekable(path_ / stem.append(annotated_suffix)));
  }
  return files;
}

void AnnotationTarget::remember(const std::map<std::string, std::string>& files) const {
  if (path_.empty() || is_file_) {
    return;
  }
  try {
    Ledger(path_).add(files);
  } catch (const std::exception& error) {
    log::warning("{}; --resume will not know which video is whose", error.what());
  }
}

}  // namespace saccade::pipeline
