#include "pipeline/annotation_target.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "pipeline/source_list.h"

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

}  // namespace

AnnotationTarget::AnnotationTarget(fs::path path) : path_(std::move(path)) {
  std::error_code absent;
  if (path_.empty() || fs::is_directory(path_, absent)) {
    return;
  }
  const std::string extension = lower_case(path_.extension().string());
  if (has_media_extension(path_) && extension != ".mp4" && extension != ".m4v") {
    throw UsageError(
        fmt::format("{}: annotated video is MP4; name a .mp4 file or a folder", path_.string()));
  }
  is_file_ = has_media_extension(path_) || fs::exists(path_, absent);
}

std::vector<std::string> AnnotationTarget::files_for(std::span<const SourceOptions> sources) const {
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
  for (const SourceOptions& source : sources) {
    const std::string wanted = safe_stem(source.name);
    std::string stem = wanted;
    while (!uses.emplace(lower_case(stem), 1).second) {
      stem = fmt::format("{}-{}", wanted, ++uses.at(lower_case(wanted)));
    }
    files.push_back(seekable(path_ / stem.append(annotated_suffix)));
  }
  return files;
}

}  // namespace saccade::pipeline
