#include "sink/evidence/evidence_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/encoding/sha256.h"

namespace saccade::sink {
namespace {

constexpr std::string_view layout_version = "saccade evidence 1\n";
constexpr std::size_t hash_length = 8;
constexpr std::size_t extension_length = 4;
constexpr std::size_t longest_name = 48;
constexpr std::size_t longest_path = 255;

bool is_plain(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '-' || letter == '_';
}

std::string short_hash(std::string_view text) {
  return sha256(text).substr(0, hash_length);
}

std::string seal(std::string_view stem, std::string_view extension) {
  const std::string check = short_hash(fmt::format("{}{}{}", layout_version, stem, extension));
  return fmt::format("{}-{}{}", stem, check, extension);
}

}  // namespace

// A name that had to change gets a hash, so that it stays apart from others. The end of a long one
// is kept, since that is where paths and URLs differ.
std::string plain_name(std::string_view name) {
  if (!name.empty() && name.size() <= longest_name && name.front() != '-' &&
      std::all_of(name.begin(), name.end(), is_plain)) {
    return std::string(name);
  }
  std::string plain;
  const std::size_t kept = std::min(name.size(), longest_name - hash_length - 1);
  for (const char letter : name.substr(name.size() - kept)) {
    if (is_plain(letter) && (letter != '-' || !plain.empty())) {
      plain += letter;
    } else if (!plain.empty() && plain.back() != '_') {
      plain += '_';
    }
  }
  return plain + (plain.empty() || plain.back() == '_' ? "" : "_") + short_hash(name);
}

std::string evidence_path(std::string_view source, const result::Event& event, EvidenceKind kind) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(event.time);
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  const std::string stem =
      fmt::format("{:04}-{:02}-{:02}/{}/{:02}{:02}{:02}-{}-{}-{}", utc.tm_year + 1900,
                  utc.tm_mon + 1, utc.tm_mday, plain_name(source), utc.tm_hour, utc.tm_min,
                  utc.tm_sec, plain_name(event.rule), to_string(event.kind), plain_name(event.id));
  return seal(stem, kind == EvidenceKind::picture ? ".jpg" : ".mp4");
}

bool is_evidence_path(std::string_view path) {
  constexpr std::size_t tail = 1 + hash_length + extension_length;
  if (path.size() <= tail || path.size() > longest_path) {
    return false;
  }
  const std::string_view stem = path.substr(0, path.size() - tail);
  const std::string_view extension = path.substr(path.size() - extension_length);
  const auto is_allowed = [](char letter) { return is_plain(letter) || letter == '/'; };
  return (extension == ".jpg" || extension == ".mp4") && stem.front() != '/' &&
         std::count(stem.begin(), stem.end(), '/') == 2 &&
         std::all_of(stem.begin(), stem.end(), is_allowed) && path == seal(stem, extension);
}

}  // namespace saccade::sink
