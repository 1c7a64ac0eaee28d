#include "video/file/playlist.h"

#include <glob.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/text.h"
#include "video/libav/libav.h"

extern "C" {
#include <libavutil/avstring.h>
}

namespace saccade::video {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

Names all_between(std::string_view text, std::string_view opening, char closing) {
  Names found;
  for (std::size_t at = text.find(opening); at != text.npos; at = text.find(opening, at)) {
    at += opening.size();
    found.emplace_back(text.substr(at, text.find(closing, at) - at));
  }
  return found;
}

Names hls_names(const std::string& text) {
  Names names = all_between(text, "URI=\"", '"');
  for (const std::string& line : split_lines(text)) {
    if (!line.starts_with('#') && !trim(line).empty()) {
      names.emplace_back(trim(line));
    }
  }
  return names;
}

std::string next_word(const char*& cursor) {
  const std::unique_ptr<char, void (*)(void*)> word(allocated(av_get_token(&cursor, " \t\r\n")),
                                                    av_free);
  return word.get();
}

Names concat_names(const std::string& text) {
  Names names;
  for (const std::string& line : split_lines(text)) {
    const char* cursor = line.c_str();
    if (next_word(cursor) == "file") {
      names.push_back(next_word(cursor));
    }
  }
  return names;
}

// The existing files that a name such as "chunk-$Number%05d$.m4s" could stand for.
Names template_matches(const fs::path& folder, const std::string& name) {
  std::string pattern;
  const auto append_literal = [&](char letter) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) {
      pattern += '\\';
    }
    pattern += letter;
  };
  std::ranges::for_each(name.starts_with('/') ? "" : folder.string() + "/", append_literal);
  bool in_field = false;
  for (const char letter : name) {
    if (letter == '$') {
      pattern += in_field ? "*" : "";
      in_field = !in_field;
    } else if (!in_field) {
      append_literal(letter);
    }
  }
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): it has no "~".
  const std::span paths(found.gl_pathv, found.gl_pathc);
  return {paths.begin(), paths.end()};
}

// Each name is tried under every BaseURL, which may find too many files.
Names dash_names(const std::string& text, const fs::path& folder) {
  Names names = all_between(text, "<BaseURL>", '<');
  std::set<std::string> bases{""};
  for (const std::string& base : names) {
    bases.insert(base.substr(0, base.rfind('/') + 1));
  }
  for (const std::string attribute : {"initialization=", "media=", "sourceURL="}) {
    for (const char quote : {'"', '\''}) {
      std::ranges::move(all_between(text, attribute + quote, quote), std::back_inserter(names));
    }
  }
  Names files;
  for (const std::string& base : bases) {
    for (const std::string& name : names) {
      std::ranges::move(template_matches(folder, base + name), std::back_inserter(files));
    }
  }
  return files;
}

Names names_in(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) {
    return {};
  }
  std::array<char, 4096> head{};
  std::ifstream file(path, std::ios::binary);
  file.read(head.data(), head.size());
  const std::string start(head.data(), file.gcount());
  const auto whole = [&] { return start + std::string(std::istreambuf_iterator(file), {}); };
  if (start.starts_with("#EXTM3U")) {
    return hls_names(whole());
  }
  if (start.starts_with("ffconcat")) {
    return concat_names(whole());
  }
  if (start.find("<MPD") != start.npos && start.find('\0') == start.npos) {
    return dash_names(whole(), fs::absolute(path, absent).parent_path());
  }
  return {};
}

}  // namespace

std::vector<fs::path> files_named_by(const fs::path& playlist) {
  constexpr std::string_view scheme = "file:";
  std::vector<fs::path> files{playlist};
  std::set<std::string> seen;  // A playlist may name itself.
  for (std::size_t index = 0; index < files.size(); ++index) {
    const fs::path folder = files[index].parent_path();
    for (const std::string& name : names_in(files[index])) {
      const fs::path file =
          name.starts_with(scheme) ? fs::path(name.substr(scheme.size())) : folder / name;
      std::error_code unreachable;
      if (seen.insert(fs::weakly_canonical(file, unreachable).string()).second) {
        files.push_back(file);
      }
    }
  }
  files.erase(files.begin());
  return files;
}

}  // namespace saccade::video
