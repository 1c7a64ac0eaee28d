#include "sink/resume/progress_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/encoding/json.h"
#include "base/log.h"
#include "sink/records/record_lines.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t glance_bytes = 4096;
constexpr std::string_view rotates_member = R"(,"rotates":true)";

// Its source is none that could be finished, so --resume removes it with the unfinished ones.
constexpr std::string_view closing_start = R"({"type":"closed","source":"","size":)";

std::string glance_at(const fs::path& path, std::uint64_t offset) {
  return read_at(Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)), offset,
                 glance_bytes);
}

fs::path hidden_beside(const fs::path& output, std::string_view ending) {
  const fs::path file = resolved_path(output);
  return file.parent_path() / fmt::format(".{}.{}", file.filename().string(), ending);
}

std::string beginning_run(const fs::path& output) {
  const std::string vouched = read_voucher(output).run;
  return vouched.empty() ? first_run_id(output) : vouched;
}

}  // namespace

bool tells_progress(const SinkOptions& options) {
  const RecordTypes types = options.record_types();
  return !options.is_csv() && types.run && types.frame && types.source;
}

fs::path progress_path(const fs::path& output) {
  return hidden_beside(output, "progress");
}

void remove_progress_file(const fs::path& output) {
  std::error_code absent;
  if (!output.empty()) {
    fs::remove(progress_path(output), absent);
  }
}

// An event's id starts with its run's.
std::string first_run_id(const fs::path& file) {
  constexpr std::string_view key = R"(,"id":")";
  constexpr std::size_t uuid_length = 36;
  const std::string head = glance_at(file, 0);
  const std::size_t at = head.find(key);
  return at == head.npos ? "" : head.substr(at + key.size(), uuid_length);
}

Voucher read_voucher(const fs::path& output) {
  const fs::path path = progress_path(output);
  std::error_code absent;
  const std::uint64_t size = fs::file_size(path, absent);
  if (absent) {
    return {};
  }
  Voucher voucher{.run = first_run_id(path),
                  .rotates = glance_at(path, 0).find(rotates_member) != std::string::npos};
  const std::string tail = glance_at(path, size - std::min<std::uint64_t>(size, glance_bytes));
  if (const std::size_t at = tail.rfind(closing_start); at != tail.npos && tail.ends_with('\n')) {
    voucher.size = std::strtoull(&tail[at + closing_start.size()], nullptr, 10);
  }
  return voucher;
}

void mark_as_resumed(const fs::path& output, const std::string& run) {
  const std::string earlier = beginning_run(output);
  const fs::path mark = hidden_beside(output, "resumed");
  if (!(std::ofstream(mark) << (earlier.empty() ? run : earlier) << '\n' << std::flush)) {
    log::warning("{}: cannot write, so a run without --resume would replace {}", mark.string(),
                 output.string());
  }
}

bool was_resumed(const fs::path& output) {
  const std::string run = beginning_run(output);
  return !run.empty() && glance_at(hidden_beside(output, "resumed"), 0).find(run) != run.npos;
}

ProgressFile::ProgressFile(const SinkOptions& options, const RunInfo& run, const Origins* origins)
    : path_(progress_path(options.path)), origins_(origins) {
  RecordFormat(run).append_run(opening_);
  add_members(opening_, options.rotation.enabled() ? rotates_member : "");
  add_members(opening_, run_members(origins, options));
}

void ProgressFile::open(bool resume) {
  file_.emplace(path_, OutputMode{.append = resume});
  if (file_->size() == 0) {
    file_->write(opening_);
  }
}

void ProgressFile::count(const Record& record) {
  if (record.source != nullptr) {
    counts_[record.source->id] += record.count;
  }
}

void ProgressFile::end(const SourceEnd& end) {
  pending_ += R"({"type":"source","source":)";
  append_string(pending_, end.source->name);
  pending_ += R"(,"state":)";
  append_string(pending_, to_string(end.state));
  pending_ += R"(,"records":)";
  append_integer(pending_, counts_[end.source->id]);
  append_extra_model(pending_, end.source->model.get());
  pending_ += source_members(origins_, end.source->name) + "}\n";
  counts_.erase(end.source->id);
}

void ProgressFile::flush() {
  file_->write(pending_);
  pending_.clear();
}

void ProgressFile::close(std::uint64_t output_size) {
  file_->write(fmt::format("{}{}}}\n", closing_start, output_size));
}

}  // namespace saccade::sink
