#include "sink/survey.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "sink/csv.h"
#include "sink/json.h"
#include "sink/output_file.h"
#include "sink/records.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block_bytes = std::size_t{1} << 20;
constexpr std::size_t longest_line = std::size_t{1} << 24;
constexpr std::string_view record_start = R"({"type":")";
constexpr std::string_view source_key = R"(","source":)";
constexpr std::string_view has_cameras = "it has records of cameras, which cannot be run again";

// A line end between quotes is part of a field.
std::size_t find_row_end(std::string_view text) {
  std::size_t quotes = 0;
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != text.npos;
       start = end + 1) {
    quotes += std::count(text.begin() + start, text.begin() + end, '"');
    if (quotes % 2 == 0) {
      return end;
    }
  }
  return text.npos;
}

std::string_view first_field(std::string_view row) {
  bool quoted = false;
  for (std::size_t at = 0; at < row.size(); ++at) {
    quoted ^= row[at] == '"';
    if (row[at] == ',' && !quoted) {
      return row.substr(0, at);
    }
  }
  return {};
}

// With its quotes.
std::string_view first_string(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') {
    at += text[at] == '\\' ? 2 : 1;
  }
  return text.substr(0, at + 1);
}

std::string_view type_of(std::string_view line) {
  line.remove_prefix(record_start.size());
  return line.substr(0, line.find('"'));
}

// A camera's frame has its `time`, which is quoted, just before `width`.
bool is_cameras_frame(std::string_view line) {
  const std::size_t width = line.find(R"(,"width":)");
  return width != line.npos && line[width - 1] == '"';
}

std::string exact_name(const nlohmann::json& record) {
  if (!record.contains("source_hex")) {
    return record.at("source");
  }
  const std::string digits = record.at("source_hex");
  std::string name;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    name += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  return name;
}

// The same each time, so that kills do not leave many.
fs::path scratch_path(const fs::path& file) {
  return file.parent_path() / ("." + file.filename().string() + ".resuming");
}

[[noreturn]] void fail(const fs::path& path) {
  throw Error(fmt::format("{}: cannot write: {}", path.string(), system_message(errno)));
}

void sync_path(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open() || (fsync(file.get()) != 0 && errno != EINVAL)) {
    fail(path);
  }
}

}  // namespace

Survey::Survey(const fs::path& path, Format format, std::string model_sha256)
    : path_(path),
      format_(format),
      model_sha256_(std::move(model_sha256)),
      file_(open(path.c_str(), O_RDWR | O_CLOEXEC)) {
  if (!file_.is_open()) {
    refuse(system_message(errno));
  }
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse("another run is still writing it");
  }
  const std::string rest =
      read_lines([this](std::string_view line, std::uint64_t offset) { note_line(line, offset); });
  if (is_empty()) {
    check_start(rest);
  }
}

std::string Survey::spelling(Format format, std::string_view name) {
  if (format == Format::csv) {
    return csv_field(name);
  }
  std::string quoted;
  append_string(quoted, name);
  return quoted;
}

void Survey::keep_only(const std::set<std::string, std::less<>>& spellings) const {
  std::uint64_t end_of_kept = end_of_shared_;
  std::uint64_t start_of_rest = whole_size_;
  for (const auto& [spelling, group] : groups_) {
    if (spellings.contains(spelling)) {
      end_of_kept = std::max(end_of_kept, group.end);
    } else {
      start_of_rest = std::min(start_of_rest, group.start);
    }
  }
  unlink(scratch_path(fs::canonical(path_)).c_str());
  if (start_of_rest < end_of_kept) {
    rewrite(spellings);
  } else if (ftruncate(file_.get(), static_cast<off_t>(end_of_kept)) != 0) {
    fail(path_);
  }
}

void Survey::refuse(std::string_view cause) const {
  throw UsageError(fmt::format("{}: cannot resume: {}", path_.string(), cause));
}

// Returns what follows the last whole line.
std::string Survey::read_lines(const Visit& visit) const {
  std::string buffer;
  for (std::uint64_t offset = 0; buffer.size() <= longest_line;) {
    const std::size_t kept = buffer.size();
    buffer.resize(kept + block_bytes);
    const ssize_t count = pread(file_.get(), &buffer[kept], block_bytes, offset + kept);
    if (count < 0) {
      refuse(system_message(errno));
    }
    buffer.resize(kept + count);
    if (count == 0) {
      return buffer;
    }
    std::string_view rest = buffer;
    for (std::size_t end = 0;
         (end = format_ == Format::csv ? find_row_end(rest) : rest.find('\n')) != rest.npos;) {
      visit(rest.substr(0, end + 1), offset);
      offset += end + 1;
      rest.remove_prefix(end + 1);
    }
    buffer.erase(0, buffer.size() - rest.size());
  }
  refuse(fmt::format("line {} is too long to be a record", line_number_ + 1));
}

// Empty for a line that is no source's.
std::string_view Survey::spelling_in(std::string_view line, std::uint64_t offset) const {
  if (format_ == Format::csv) {
    return offset == 0 ? "" : first_field(line);
  }
  line.remove_prefix(record_start.size() + type_of(line).size());
  return line.starts_with(source_key) ? first_string(line.substr(source_key.size())) : "";
}

void Survey::note_line(std::string_view line, std::uint64_t offset) {
  if (++line_number_ == 1) {
    check_start(line);
  }
  const bool is_json = format_ == Format::json_lines;
  const bool looks_whole = line.starts_with(record_start) && line.ends_with("}\n");
  if (line.find('\0') != line.npos || (is_json && !looks_whole)) {
    refuse_line();
  }
  whole_size_ = offset + line.size();
  Group* group = nullptr;
  if (const std::string_view spelling = spelling_in(line, offset); !spelling.empty()) {
    auto found = groups_.find(spelling);
    found =
        found != groups_.end() ? found : groups_.emplace(spelling, Group{.start = offset}).first;
    group = &found->second;
    ++group->lines;
  }
  (group != nullptr ? group->end : end_of_shared_) = whole_size_;
  try {
    if (is_json) {
      note_record(line, group);
    }
  } catch (const nlohmann::json::exception&) {
    refuse_line();
  } catch (const std::logic_error&) {
    refuse_line();
  }
}

// Only the few records that matter are parsed, so that many gigabytes take seconds.
void Survey::note_record(std::string_view line, Group* group) {
  const std::string_view type = type_of(line);
  if (type == "frame" && group != nullptr) {
    ++group->frames;
    if (is_cameras_frame(line)) {
      refuse(has_cameras);
    }
  } else if (type == "source" && group != nullptr) {
    const auto record = nlohmann::json::parse(line);
    if (record.contains("time")) {
      refuse(has_cameras);
    }
    group->failed |= record.at("state") != "done";
    group->claimed +=
        record.value<std::int64_t>("records", record.value<std::int64_t>("frames", 0));
    group->done.insert(exact_name(record));
    if (record.contains("model")) {
      group->model_name = record.at("model").at("name");
      group->model_sha256 = record.at("model").at("sha256");
    }
  } else if (type == "run" || type == "model") {
    const auto record = nlohmann::json::parse(line);
    if (record.value("format", format_version) > format_version) {
      refuse("a newer version of Saccade wrote it");
    }
    if (record.at("model").at("sha256") != model_sha256_) {
      refuse(fmt::format("it was written with another model, {}; use that one, or another output",
                         record.at("model").value("name", "")));
    }
    const auto named = record.value("classifiers", std::map<std::string, std::string>());
    classifiers_.insert(named.begin(), named.end());
    starts_with_run_ |= line_number_ == 1 && type == "run";
  }
}

// The start may be cut short anywhere.
void Survey::check_start(std::string_view start) const {
  const std::string ours = format_ == Format::csv ? std::string(byte_order_mark).append(csv_columns)
                                                  : std::string(record_start);
  if (!start.starts_with(ours) && !ours.starts_with(start)) {
    refuse("Saccade did not write it, or it has been saved again by another program");
  }
}

void Survey::rewrite(const std::set<std::string, std::less<>>& spellings) const {
  const fs::path file = fs::canonical(path_);
  const fs::path scratch = scratch_path(file);
  try {
    OutputFile copy(scratch);
    fs::permissions(scratch, fs::status(file).permissions());
    std::string kept;
    read_lines([&](std::string_view line, std::uint64_t offset) {
      const std::string_view spelling = spelling_in(line, offset);
      kept += spelling.empty() || spellings.contains(spelling) ? line : "";
      if (kept.size() >= block_bytes) {
        copy.write(kept);
        kept.clear();
      }
    });
    copy.write(kept);
    copy.close();
    sync_path(scratch);
    if (std::rename(scratch.c_str(), file.c_str()) != 0) {
      fail(path_);
    }
  } catch (const std::exception&) {
    unlink(scratch.c_str());
    throw;
  }
}

void Survey::refuse_line() const {
  refuse(
      fmt::format("line {} is not a record as Saccade writes them; delete that line, and its "
                  "source will run again",
                  line_number_));
}

}  // namespace saccade::sink
