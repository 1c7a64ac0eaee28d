#include "sink/record_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/log.h"
#include "sink/csv.h"
#include "sink/descriptor.h"
#include "sink/json.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using std::chrono::system_clock;

constexpr std::string_view stamp_pattern = "00000000T000000.000000Z";

std::string read_at(const Descriptor& file, std::uint64_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), length, offset), 0));
  return bytes;
}

void check_header(const fs::path& path, const Descriptor& file, std::string_view ours) {
  const std::string head = read_at(file, 0, ours.size());
  if (!ours.starts_with(head) && !head.starts_with(ours.substr(byte_order_mark.size()))) {
    throw Error(fmt::format("{}: cannot add rows: it has other columns; choose another path",
                            path.string()));
  }
}

// Whether the text starts a JSON record and does not finish it.
bool is_torn_record(std::string_view text) {
  constexpr std::string_view start = R"({"type":")";
  if (!text.starts_with(start)) {
    return start.starts_with(text);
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
void mend_last_line(const fs::path& path, OutputFile& output, bool csv, std::string_view opening) {
  constexpr std::uint64_t longest_line = 1 << 20;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (csv) {
    check_header(path, file, opening);
  }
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

system_clock::time_point time_of_change(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? system_clock::from_time_t(status.st_mtime)
                                          : system_clock::now();
}

// Such as events-20260301T083000.250000Z.jsonl.
fs::path rotated_name(const fs::path& file) {
  std::string stamp;
  append_time(stamp, system_clock::now());
  std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
  return file.parent_path() / (file.stem().string() + "-" + stamp + file.extension().string());
}

bool is_rotated_from(const fs::path& file, const std::string& name) {
  const std::string start = file.stem().string() + "-";
  const std::string end = file.extension().string();
  const auto matches = [](char wanted, char found) {
    return wanted == '0' ? found >= '0' && found <= '9' : found == wanted;
  };
  return name.size() == start.size() + stamp_pattern.size() + end.size() &&
         name.starts_with(start) && name.ends_with(end) &&
         std::equal(stamp_pattern.begin(), stamp_pattern.end(), name.begin() + start.size(),
                    matches);
}

// The newest is named, because a clock that was set back would make it look old.
void remove_oldest(const fs::path& file, const fs::path& newest, std::size_t keep) {
  std::vector<fs::path> rotated;
  std::error_code fault;
  for (fs::directory_iterator entry(file.parent_path(), fault), end; entry != end;
       entry.increment(fault)) {
    if (entry->path() != newest && is_rotated_from(file, entry->path().filename())) {
      rotated.push_back(entry->path());
    }
  }
  std::sort(rotated.begin(), rotated.end());
  rotated.push_back(newest);
  for (std::size_t index = 0; index + keep < rotated.size(); ++index) {
    if (!fs::remove(rotated[index], fault) && fault) {
      log::warning("{}: cannot remove: {}", rotated[index].string(), fault.message());
    }
  }
}

}  // namespace

RecordFile::RecordFile(const SinkOptions& options, Start start, std::string opening,
                       const std::atomic<bool>* abandoned)
    : path_(options.path),
      rotation_(options.rotation),
      csv_(options.is_csv()),
      start_(start),
      mode_{start != Start::replace, csv_ ? csv_line_end : "\n", abandoned},
      opening_(std::move(opening)) {}

void RecordFile::open() {
  file_.emplace(path_, mode_);
  const bool has_lines = !path_.empty() && file_->size() > 0;
  period_ = period_of(has_lines ? time_of_change(path_) : system_clock::now());
  try {
    if (has_lines) {
      mend_last_line(path_, *file_, csv_, opening_);
    }
  } catch (const Error&) {
    file_.reset();
    throw;
  }
  const bool is_new = path_.empty() || file_->size() == 0;
  opening_size_ = is_new ? opening_.size() : 0;
  needs_opening_ = is_new || (start_ == Start::append && !csv_ && !announced_);
}

void RecordFile::write_from(std::string_view& lines) {
  notice_removal();
  try {
    do {
      write_some(lines);
    } while (!lines.empty() || !file_);
  } catch (const WriteError& error) {
    // A named pipe may get another reader, and a network disk may come back.
    if (start_ == Start::append && !path_.empty() && error.code() != ENOSPC) {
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
  const auto now = std::chrono::steady_clock::now();
  if (start_ == Start::append && file_ && !path_.empty() && now >= next_look_) {
    next_look_ = now + std::chrono::seconds(1);
    if (!file_->is_at(path_)) {
      file_.reset();
    }
  }
}

bool RecordFile::rotates() const {
  return rotation_.enabled() && file_->is_regular();
}

// Periods are counted from midnight in UTC, so a restart does not shift them.
std::int64_t RecordFile::period_of(system_clock::time_point time) const {
  const double seconds = std::chrono::duration<double>(time.time_since_epoch()).count();
  return rotation_.seconds > 0 ? static_cast<std::int64_t>(seconds / rotation_.seconds) : 0;
}

// 0 when it is time for another file. A file takes at least one record, however long.
std::size_t RecordFile::length_that_fits(std::string_view lines) const {
  const std::uint64_t used = file_->size() + (needs_opening_ ? opening_.size() : 0);
  const bool has_records = file_->size() > opening_size_;
  if (has_records && period_ != period_of(system_clock::now())) {
    return 0;
  }
  if (rotation_.bytes == 0 || used + lines.size() <= rotation_.bytes) {
    return lines.size();
  }
  const std::string_view line_end = mode_.line_end;
  std::size_t end =
      lines.substr(0, rotation_.bytes - std::min(used, rotation_.bytes)).rfind(line_end);
  end = end == lines.npos && !has_records ? lines.find(line_end) : end;
  return end == lines.npos ? 0 : end + line_end.size();
}

void RecordFile::rotate() {
  close();
  std::error_code fault;
  const fs::path file = fs::canonical(path_, fault);
  const fs::path rotated = rotated_name(file);
  if (!fault) {
    fs::rename(file, rotated, fault);
  }
  if (!fault) {
    remove_oldest(file, rotated, rotation_.keep);
    if (start_ == Start::replace && rotations_++ == rotation_.keep) {
      log::warning("{}: rotation is deleting this run's own first results; `keep` is {}",
                   path_.string(), rotation_.keep);
    }
  } else if (fault != std::errc::no_such_file_or_directory) {
    throw Error(fmt::format("{}: cannot rotate: {}", path_.string(), fault.message()));
  }
}

void RecordFile::write_some(std::string_view& lines) {
  if (!file_) {
    open();
  }
  std::size_t length = lines.size();
  if (rotates()) {
    length = length_that_fits(lines);
    const bool is_old = file_->size() > opening_size_ && period_ != period_of(system_clock::now());
    if (length == 0 && (!lines.empty() || (needs_opening_ && is_old))) {
      rotate();
      return;
    }
    period_ = length > 0 ? period_of(system_clock::now()) : period_;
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
