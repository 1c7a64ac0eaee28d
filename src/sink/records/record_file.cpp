#include "sink/records/record_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <utility>
#include <vector>

#include "base/log.h"
#include "sink/records/csv.h"
#include "sink/records/record_lines.h"
#include "sink/records/stamped_files.h"
#include "sink/resume/earlier_output.h"
#include "sink/resume/progress_file.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using std::chrono::steady_clock;
using std::chrono::system_clock;
using Seconds = std::chrono::duration<double>;

void check_header(const fs::path& path, const Descriptor& file, std::string_view ours) {
  const std::string head = read_at(file, 0, ours.size());
  if (!ours.starts_with(head) && !head.starts_with(ours.substr(byte_order_mark.size()))) {
    throw Error(fmt::format("{}: cannot add rows: it has other columns; choose another path",
                            path.string()));
  }
}

// Whether the text starts a JSON record and does not finish it.
bool is_torn_record(std::string_view text) {
  if (!text.starts_with(record_start)) {
    return record_start.starts_with(text);
  }
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    quoted ^= text[at] == '"';
    depth += quoted ? 0 : static_cast<int>(text[at] == '{') - static_cast<int>(text[at] == '}');
  }
  return depth > 0;
}

// A kill can leave a part of a line, which would spoil the next one too. Any other last line is
// kept, and ended.
void mend_last_line(const fs::path& path, const Descriptor& file, OutputFile& output, bool csv) {
  constexpr std::uint64_t longest_line = 1 << 24;
  const std::uint64_t size = output.size();
  const std::string tail = read_at(file, size - std::min(size, longest_line), longest_line);
  const std::string_view last = std::string_view(tail).substr(tail.rfind('\n') + 1);
  if (last.empty()) {
    return;
  }
  if ((csv || is_torn_record(last)) && truncate(path.c_str(), size - last.size()) == 0) {
    log::warning("{}: removed the part of a line that an earlier run left at its end",
                 path.string());
  } else {
    output.write(csv ? csv_line_end : "\n");
  }
}

// Periods are counted from midnight in UTC, so a restart does not shift them.
Seconds time_into_period(double period) {
  return Seconds(std::fmod(Seconds(system_clock::now().time_since_epoch()).count(), period));
}

bool was_written_before_this_period(const Descriptor& file, double period) {
  struct stat status{};
  if (period <= 0 || fstat(file.get(), &status) != 0) {
    return false;
  }
  const auto written = system_clock::from_time_t(status.st_mtim.tv_sec) +
                       std::chrono::nanoseconds(status.st_mtim.tv_nsec);
  return system_clock::now() - written > time_into_period(period);
}

void remove_oldest(const fs::path& file, std::size_t keep) {
  const std::vector<fs::path> parts = stamped_files(file);
  for (std::size_t index = 0; index + keep < parts.size(); ++index) {
    if (std::error_code fault; !fs::remove(parts[index], fault) && fault) {
      log::warning("{}: cannot remove: {}", parts[index].string(), fault.message());
    }
  }
}

}  // namespace

// Daemons may add to one file side by side, as in a restart, unless one would move it away.
RecordFile::RecordFile(const SinkOptions& options, Start start, std::string opening,
                       const std::atomic<bool>* abandoned)
    : options_(options),
      start_(start),
      mode_{.append = true,
            .line_end = options.is_csv() ? csv_line_end : "\n",
            .abandoned = abandoned,
            .shared = start == Start::append && !options.rotation.enabled()},
      opening_(std::move(opening)) {}

void RecordFile::open() {
  file_.emplace(options_.path, mode_);
  start_period();
  if (start_ != Start::replace && !options_.path.empty()) {
    try {
      prepare_to_add();
    } catch (const Error&) {
      file_.reset();
      throw;
    }
  }
  const bool is_new = start_ == Start::replace || options_.path.empty() || file_->size() == 0;
  opening_size_ = is_new ? opening_.size() : 0;
  needs_opening_ = is_new || (start_ == Start::append && !options_.is_csv() && !announced_);
}

bool RecordFile::has_earlier_results() const {
  return !options_.path.empty() && (file_->size() > 0 || !earlier_parts().empty());
}

void RecordFile::clear() {
  if (options_.path.empty()) {
    return;
  }
  for (const fs::path& part : earlier_parts()) {
    if (std::error_code fault; !fs::remove(part, fault) && fault) {
      throw Error(fmt::format("{}: cannot remove this part of an earlier run's output: {}",
                              part.string(), fault.message()));
    }
  }
  file_->clear();
}

// Without rotation no part can be taken for this run's, so those of others may stay.
std::vector<fs::path> RecordFile::earlier_parts() const {
  return rotates() ? stamped_files(options_.path) : parts_from_files(options_.path);
}

void RecordFile::prepare_to_add() {
  if (file_->size() > 0) {
    check_appendable(options_);
    const Descriptor file(::open(options_.path.c_str(), O_RDONLY | O_CLOEXEC));
    if (options_.is_csv()) {
      check_header(options_.path, file, opening_);
    }
    if (was_written_before_this_period(file, options_.rotation.seconds)) {
      period_end_ = steady_clock::time_point::min();
    }
    // Another daemon's last line may be on its way.
    if (file_->is_alone()) {
      mend_last_line(options_.path, file, *file_, options_.is_csv());
    }
  }
  if (start_ == Start::append) {
    remove_progress_file(options_.path);
  }
}

void RecordFile::write_from(std::string_view& lines) {
  notice_removal();
  try {
    do {
      write_some(lines);
    } while (!lines.empty() || !file_);
  } catch (const WriteError& error) {
    // A named pipe may get another reader, and a network disk may come back.
    if (start_ == Start::append && !options_.path.empty() && error.code() != ENOSPC) {
      file_.reset();
    }
    throw;
  }
}

void RecordFile::close() {
  if (file_) {
    file_->close();
    file_.reset();
  }
}

void RecordFile::notice_removal() {
  const auto now = steady_clock::now();
  if (start_ == Start::append && file_ && !options_.path.empty() && now >= next_look_) {
    next_look_ = now + std::chrono::seconds(1);
    if (!file_->is_at(options_.path)) {
      file_.reset();
    }
  }
}

bool RecordFile::rotates() const {
  return options_.rotation.enabled() && file_->is_regular();
}

// The wall clock only says where a period ends. The wait is on the steady one, so that a clock
// which steps to and fro does not start a file each time, and push the history out.
void RecordFile::start_period() {
  if (const double period = options_.rotation.seconds; period > 0) {
    const Seconds left = Seconds(period) - time_into_period(period);
    period_end_ = steady_clock::now() + std::chrono::ceil<steady_clock::duration>(left);
  }
}

bool RecordFile::period_is_over() const {
  return options_.rotation.seconds > 0 && file_->size() > opening_size_ &&
         steady_clock::now() >= period_end_;
}

// 0 when it is time for another file. A file takes at least one record, however long.
std::size_t RecordFile::length_that_fits(std::string_view lines) const {
  const std::uint64_t used = file_->size() + (needs_opening_ ? opening_.size() : 0);
  const bool has_records = file_->size() > opening_size_;
  if (period_is_over()) {
    return 0;
  }
  if (options_.rotation.bytes == 0 || used + lines.size() <= options_.rotation.bytes) {
    return lines.size();
  }
  const std::string_view line_end = mode_.line_end;
  std::size_t end =
      lines.substr(0, options_.rotation.bytes - std::min(used, options_.rotation.bytes))
          .rfind(line_end);
  end = end == lines.npos && !has_records ? lines.find(line_end) : end;
  return end == lines.npos ? 0 : end + line_end.size();
}

void RecordFile::rotate() {
  close();
  // A daemon lists the parts each time, since another may have made some while it waited.
  last_part_ = next_stamped_file(options_.path, start_ == Start::replace ? last_part_ : fs::path());
  std::error_code fault;
  fs::rename(resolved_path(options_.path), last_part_, fault);
  if (!fault) {
    if (start_ == Start::append) {
      remove_oldest(options_.path, options_.rotation.keep);
    }
  } else if (fault != std::errc::no_such_file_or_directory) {
    throw Error(fmt::format("{}: cannot rotate: {}", options_.path.string(), fault.message()));
  }
}

void RecordFile::write_some(std::string_view& lines) {
  if (!file_) {
    open();
  }
  std::size_t length = lines.size();
  if (rotates()) {
    length = length_that_fits(lines);
    if (length == 0 && (!lines.empty() || (needs_opening_ && period_is_over()))) {
      rotate();
      return;
    }
    if (file_->size() <= opening_size_) {
      start_period();
    }
  }
  if (needs_opening_) {
    file_->write(opening_);
    needs_opening_ = false;
    announced_ = true;
  }
  std::string_view piece = lines.substr(0, length);
  try {
    file_->write_from(piece);
  } catch (const Error&) {
    lines.remove_prefix(length - piece.size());
    throw;
  }
  lines.remove_prefix(length);
}

}  // namespace saccade::sink
