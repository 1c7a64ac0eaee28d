#include "sink/resume/output_scan.h"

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
#include "sink/records/csv.h"
#include "sink/records/output_file.h"
#include "sink/records/records.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

Settings settings_of(const nlohmann::json& record) {
  const std::map<std::string, std::string> sorted = record.at("settings");
  return {sorted.begin(), sorted.end()};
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

OutputScan::OutputScan(const fs::path& path, Format format, std::string model_sha256)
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
  const std::string rest = visit_lines([this](std::string_view line, std::uint64_t offset) {
    note_line(line, offset);
    return true;
  });
  if (is_empty()) {
    check_start(rest);
  }
}

void OutputScan::keep_only(const std::set<std::string>& names) const {
  std::set<std::string, std::less<>> spellings;
  std::uint64_t end_of_kept = end_of_shared_;
  std::uint64_t start_of_rest = whole_size_;
  for (const auto& [spelling, group] : groups_) {
    if (names.contains(group.name)) {
      spellings.insert(spelling);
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

void OutputScan::refuse(std::string_view cause) const {
  throw UsageError(fmt::format("{}: cannot resume: {}", path_.string(), cause));
}

// Returns what follows the last whole line.
std::string OutputScan::visit_lines(const LineVisitor& visit) const {
  std::optional<std::string> rest = read_lines(file_, path_, format_ == Format::csv, visit);
  if (!rest) {
    refuse(fmt::format("line {} is too long to be a record", line_number_ + 1));
  }
  return std::move(*rest);
}

// Empty for a line that is no source's.
std::string_view OutputScan::spelling_in(std::string_view line, std::uint64_t offset) const {
  if (format_ == Format::csv) {
    return offset == 0 ? "" : first_field(line);
  }
  return source_of(line);
}

void OutputScan::note_line(std::string_view line, std::uint64_t offset) {
  if (++line_number_ == 1) {
    check_start(line);
  }
  const bool is_json = format_ == Format::json_lines;
  const bool looks_whole = line.starts_with(record_start) && line.ends_with("}\n");
  if (line.find('\0') != line.npos || (is_json && !looks_whole)) {
    refuse_line();
  }
  if (is_json ? is_daemons_record(line) : is_cameras_row(line)) {
    refuse("it has a daemon's records, and cameras cannot be run again");
  }
  whole_size_ = offset + line.size();
  try {
    Group* group = nullptr;
    if (const std::string_view spelling = spelling_in(line, offset); !spelling.empty()) {
      auto found = groups_.find(spelling);
      if (found == groups_.end()) {
        const std::string name =
            is_json ? nlohmann::json::parse(spelling).get<std::string>() : csv_text(spelling);
        found = groups_.emplace(spelling, Group{.name = name, .start = offset}).first;
      }
      group = &found->second;
      ++group->lines;
    }
    (group != nullptr ? group->end : end_of_shared_) = whole_size_;
    if (is_json) {
      note_record(line, group);
    }
  } catch (const nlohmann::json::exception&) {
    refuse_line();
  }
}

// Only the few records that matter are parsed.
void OutputScan::note_record(std::string_view line, Group* group) {
  const std::string_view type = type_of(line);
  if (type == "frame" && group != nullptr) {
    ++group->frames;
  } else if (type == "source" && group != nullptr) {
    note_end(line, *group);
  } else if (type == "run" || type == "model") {
    note_run(line);
    starts_with_run_ |= line_number_ == 1 && type == "run";
  }
}

void OutputScan::note_end(std::string_view line, Group& group) {
  const auto record = nlohmann::json::parse(line);
  ++group.ends;
  group.failed |= record.at("state") != "done";
  group.claimed += record.value<std::int64_t>("records", record.value<std::int64_t>("frames", 0));
  if (record.contains("model")) {
    group.model_name = record.at("model").at("name");
    group.model_sha256 = record.at("model").at("sha256");
  }
  if (record.contains("size")) {
    group.origin.path = record.at("path");
    group.origin.size = record.at("size").get<std::uint64_t>();
  }
  if (record.contains("settings")) {
    if (Settings own = settings_of(record); !last_settings_ || own != *last_settings_) {
      last_settings_ = std::make_shared<const Settings>(std::move(own));
    }
    group.origin.settings = last_settings_;
  }
}

void OutputScan::note_run(std::string_view line) {
  const auto record = nlohmann::json::parse(line);
  if (record.value("format", format_version) > format_version) {
    refuse("a newer version of Saccade wrote it");
  }
  if (record.at("model").at("sha256") != model_sha256_ && !model_sha256_.empty()) {
    refuse(fmt::format("it was written with another model, {}; use that one, or another output",
                       record.at("model").value("name", "")));
  }
  const auto named = record.value("classifiers", std::map<std::string, std::string>());
  classifiers_.insert(named.begin(), named.end());
  if (record.contains("settings")) {
    settings_ = settings_of(record);
  }
}

// The start may be cut short anywhere.
void OutputScan::check_start(std::string_view start) const {
  const std::string ours = format_ == Format::csv ? std::string(byte_order_mark).append(csv_columns)
                                                  : std::string(record_start);
  if (!start.starts_with(ours) && !ours.starts_with(start)) {
    refuse("Saccade did not write it, or it has been saved again by another program");
  }
}

void OutputScan::rewrite(const std::set<std::string, std::less<>>& spellings) const {
  constexpr std::size_t block_bytes = std::size_t{1} << 20;
  const fs::path file = fs::canonical(path_);
  const fs::path scratch = scratch_path(file);
  try {
    OutputFile copy(scratch);
    fs::permissions(scratch, fs::status(file).permissions());
    std::string kept;
    visit_lines([&](std::string_view line, std::uint64_t offset) {
      const std::string_view spelling = spelling_in(line, offset);
      kept += spelling.empty() || spellings.contains(spelling) ? line : "";
      if (kept.size() >= block_bytes) {
        copy.write(kept);
        kept.clear();
      }
      return true;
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

void OutputScan::refuse_line() const {
  refuse(
      fmt::format("line {} is not a record as Saccade writes them; delete that line, and its "
                  "source will run again",
                  line_number_));
}

}  // namespace saccade::sink
