#include "sink/remote/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"

#include "sink/output_file.h"
#include "sink/worker.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view signature = "saccade spool ";
constexpr std::string_view header = "saccade spool 1\n";
constexpr std::uint64_t largest_segment = 4'000'000;
constexpr std::uint64_t largest_refused_file = 5'000'000;
constexpr std::size_t block_bytes = std::size_t{1} << 18;
constexpr std::size_t number_digits = 20;

[[noreturn]] void fail(const fs::path& path, std::string_view action, int code = errno) {
  throw Error(fmt::format("{}: cannot {}: {}", path.string(), action, system_message(code)));
}

std::uint64_t number_in(std::string_view digits) {
  std::uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

std::set<std::uint64_t> list_segments(const fs::path& folder, std::string_view ending = ".spool") {
  std::set<std::uint64_t> numbers;
  std::error_code fault;
  for (fs::directory_iterator entry(folder, fault), end; entry != end; entry.increment(fault)) {
    const std::string name = entry->path().filename();
    if (name == fmt::format("{:0{}}{}", number_in(name), number_digits, ending)) {
      numbers.insert(number_in(name));
    }
  }
  return numbers;
}

int open_cursor(const fs::path& folder) {
  std::error_code fault;
  fs::create_directories(folder, fault);
  const int descriptor = open((folder / "cursor").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    throw Error(fmt::format("{}: cannot keep a spool there: {}; set state_folder", folder.string(),
                            system_message(fault ? fault.value() : errno)));
  }
  return descriptor;
}

std::string read_at(const Descriptor& file, std::uint64_t offset, std::size_t length,
                    const fs::path& path) {
  std::string bytes(length, '\0');
  const ssize_t count = pread(file.get(), bytes.data(), length, static_cast<off_t>(offset));
  if (count < 0) {
    fail(path, "read");
  }
  bytes.resize(count);
  return bytes;
}

// At least one whole line, unless the file ends first.
std::string read_lines(const Descriptor& file, std::uint64_t start, std::uint64_t end,
                       std::size_t length, const fs::path& path) {
  for (;; length *= 2) {
    std::string bytes = read_at(file, start, std::min<std::uint64_t>(length, end - start), path);
    const std::size_t whole = bytes.rfind('\n') + 1;
    if (whole > 0 || bytes.size() < length) {
      bytes.resize(whole);
      return bytes;
    }
  }
}

bool write_at(const Descriptor& file, std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
    offset += std::max<ssize_t>(count, 0);
  }
  return true;
}

}  // namespace

Spool::Spool(fs::path folder, std::uint64_t limit)
    : folder_(std::move(folder)),
      segment_bytes_(std::min(limit / 16, largest_segment)),
      capacity_(limit - 2 * segment_bytes_),
      cursor_(open_cursor(folder_)) {
  // After a reload, the sink that had it may still be letting go.
  const auto lock = [this] {
    return flock(cursor_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  };
  if (!wait_for(std::chrono::milliseconds(500), lock)) {
    throw Error(
        fmt::format("{}: another process is using this spool; give each its own "
                    "state_folder",
                    folder_.string()));
  }
  load();
}

Spool::~Spool() {
  if (size_.messages == 0) {
    for (const Segment& segment : segments_) {
      remove(segment);
    }
  }
}

bool Spool::is_stranded(const fs::path& folder) {
  const Descriptor cursor(open((folder / "cursor").c_str(), O_RDONLY | O_CLOEXEC));
  return !list_segments(folder).empty() && flock(cursor.get(), LOCK_SH | LOCK_NB) == 0;
}

Spool::Size Spool::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

void Spool::append(std::string_view& lines) {
  while (!lines.empty()) {
    if (!tail_ || tail_size_ >= segment_bytes_) {
      start_segment();
    }
    const std::uint64_t room = segment_bytes_ - std::min(tail_size_, segment_bytes_);
    const std::size_t last = lines.find('\n', std::min<std::uint64_t>(room, lines.size() - 1));
    append_piece(lines.substr(0, last + 1));
    lines.remove_prefix(last + 1);
  }
}

void Spool::sync() {
  if (std::exchange(unsynced_, false) && tail_) {
    const Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    fsync(folder.get());
    if (fdatasync(tail_->get()) != 0) {
      fail(folder_, "write");
    }
  }
}

Spool::Front Spool::peek(std::size_t most) {
  constexpr std::size_t usual_line = 1024;
  peeked_.clear();
  remove_delivered_segments();
  Segment front;
  if (!open_front(front)) {
    return {};
  }
  const std::string bytes = front.file ? read_lines(*front.file, front.start, front.end,
                                                    most * usual_line, path_of(front.number))
                                       : "";
  if (bytes.empty()) {
    advance(front.end - front.start, front.messages, true);
    return {.damaged = front.messages};
  }
  Front found;
  for (std::string_view rest = bytes; !rest.empty() && found.messages.size() < most;) {
    const std::string_view line = rest.substr(0, rest.find('\n') + 1);
    if (std::optional<Message> message = from_line(line)) {
      found.messages.push_back(std::move(*message));
      peeked_.push_back(line.size());
    } else if (found.messages.empty()) {
      advance(line.size(), 1, true);
      ++found.damaged;
    } else {
      break;
    }
    rest.remove_prefix(line.size());
  }
  return found;
}

void Spool::pop(std::size_t count) {
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < count; ++index, peeked_.pop_front()) {
    bytes += peeked_.at(0);
  }
  advance(bytes, static_cast<std::int64_t>(count), false);
}

void Spool::set_aside(const Message& message) {
  const fs::path path = refused_path(folder_);
  std::error_code fault;
  if (fs::file_size(path, fault) >= largest_refused_file && !fault) {
    fs::rename(path, folder_ / "refused-before.jsonl", fault);
  }
  OutputFile(path, {.append = true}).write(message.json + '\n');
}

fs::path Spool::refused_path(const fs::path& folder) {
  return folder / "refused.jsonl";
}

fs::path Spool::path_of(std::uint64_t number) const {
  return folder_ / fmt::format("{:0{}}.spool", number, number_digits);
}

// Without a sound cursor, all that is there is sent again.
void Spool::load() {
  const std::string saved = read_at(cursor_, 0, block_bytes, folder_);
  const std::string_view place = verify_line(saved).value_or("0 0");
  const std::uint64_t current = number_in(place);
  const std::set<std::uint64_t> damaged = list_segments(folder_, ".damaged");
  next_number_ = std::max(current, damaged.empty() ? 0 : *damaged.rbegin()) + 1;
  for (const std::uint64_t number : list_segments(folder_)) {
    const std::uint64_t start =
        number == current ? number_in(place.substr(place.find(' ') + 1)) : 0;
    const Segment& segment = segments_.emplace_back(scan(number, start));
    size_.messages += segment.messages;
    size_.bytes += segment.end - segment.start;
    size_.stored += segment.end;
    next_number_ = std::max(next_number_, number + 1);
  }
}

// What follows the last line end was being written at a kill, and was never in the spool.
Spool::Segment Spool::scan(std::uint64_t number, std::uint64_t start) const {
  const fs::path path = path_of(number);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) {
    fail(path, "read");
  }
  const std::string head = read_at(file, 0, 2 * header.size(), path);
  if (head.starts_with(signature) && number_in(head.substr(signature.size())) > 1) {
    throw Error(
        fmt::format("{}: a newer version of Saccade wrote this spool; run that one, or "
                    "move the folder away",
                    path.string()));
  }
  Segment segment{number,
                  std::max<std::uint64_t>(start, head.starts_with(header) ? header.size() : 0)};
  segment.end = segment.start;
  while (true) {
    const std::string lines = read_lines(file, segment.end, UINT64_MAX, block_bytes, path);
    if (lines.empty()) {
      segment.damaged = segment.end == 0 && !header.starts_with(head);
      return segment;
    }
    segment.end += lines.size();
    segment.messages += std::count(lines.begin(), lines.end(), '\n');
  }
}

void Spool::start_segment() {
  sync();
  std::error_code reported_by_open;
  fs::create_directories(folder_, reported_by_open);
  const fs::path path = path_of(next_number_);
  const auto file =
      std::make_shared<Descriptor>(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file->is_open() || !write_at(*file, 0, header)) {
    fail(path, "write");
  }
  tail_ = file;
  tail_size_ = header.size();
  const std::lock_guard lock(mutex_);
  if (segments_.size() > 1) {
    segments_.back().file.reset();
  }
  segments_.push_back({next_number_++, tail_size_, tail_size_, 0, false, file});
  size_.stored += tail_size_;
}

// A piece that failed is written again in the same place, so a part of it does no harm.
void Spool::append_piece(std::string_view piece) {
  if (!write_at(*tail_, tail_size_, piece)) {
    fail(folder_, "write");
  }
  unsynced_ = true;
  tail_size_ += piece.size();
  const std::int64_t count = std::count(piece.begin(), piece.end(), '\n');
  const std::lock_guard lock(mutex_);
  segments_.back().end = tail_size_;
  segments_.back().messages += count;
  size_.messages += count;
  size_.bytes += piece.size();
  size_.stored += piece.size();
}

// The last one stays, since more may be appended to it.
void Spool::remove_delivered_segments() {
  std::unique_lock lock(mutex_);
  while (segments_.size() > 1 && segments_.front().start == segments_.front().end) {
    const Segment segment = std::move(segments_.front());
    segments_.pop_front();
    size_.stored -= segment.end;
    lock.unlock();
    remove(segment);
    lock.lock();
  }
}

void Spool::remove(const Segment& segment) const {
  const fs::path path = path_of(segment.number);
  std::error_code absent;
  if (segment.damaged) {
    fs::rename(path, fs::path(path).replace_extension(".damaged"), absent);
  } else {
    fs::remove(path, absent);
  }
}

// False when it has nothing to read. One that has been deleted is left without a file.
bool Spool::open_front(Segment& front) {
  std::unique_lock lock(mutex_);
  if (segments_.empty() || segments_.front().start == segments_.front().end) {
    return false;
  }
  front = segments_.front();
  lock.unlock();
  if (!front.file) {
    const fs::path path = path_of(front.number);
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno != ENOENT) {
      fail(path, "read");
    }
    front.file = descriptor < 0 ? nullptr : std::make_shared<Descriptor>(descriptor);
    lock.lock();
    segments_.front().file = front.file;
  }
  return true;
}

void Spool::advance(std::uint64_t bytes, std::int64_t messages, bool damaged) {
  std::unique_lock lock(mutex_);
  Segment& front = segments_.front();
  front.start += bytes;
  // Damage on the disk may have added or removed line ends since they were counted.
  messages = front.start == front.end ? front.messages : std::min(messages, front.messages - 1);
  front.messages -= messages;
  front.damaged |= damaged;
  size_.messages -= messages;
  size_.bytes -= bytes;
  const std::string place =
      fmt::format("{0:0{2}} {1:0{2}}", front.number, front.start, number_digits);
  lock.unlock();
  // If this fails, a restart only repeats more.
  write_at(cursor_, 0, checked_line(place));
}

}  // namespace saccade::sink
