#include "sink/remote/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/files.h"

#include "base/threads/wait_for.h"
#include "sink/records/output_file.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

using spool_files::fail;
using spool_files::header;
using spool_files::read_lines;

constexpr std::uint64_t largest_segment = 4'000'000;
constexpr std::uint64_t largest_refused_file = 5'000'000;

int open_cursor(const fs::path& folder) {
  std::error_code fault;
  fs::create_directories(folder, fault);
  const int descriptor =
      open(spool_files::cursor_path(folder).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    throw Error(fmt::format("{}: cannot keep a spool there: {}; set state_folder", folder.string(),
                            system_message(fault ? fault.value() : errno)));
  }
  return descriptor;
}

bool is_deleted(const Descriptor& file) {
  struct stat facts{};
  return fstat(file.get(), &facts) == 0 && facts.st_nlink == 0;
}

}  // namespace

Spool::Spool(fs::path folder, std::uint64_t limit)
    : folder_(std::move(folder)),
      segment_bytes_(std::min(limit / 16, largest_segment)),
      capacity_(limit - 2 * segment_bytes_),
      cursor_(open_cursor(folder_)) {
  // Whoever looks whether it is in use has the lock for a moment.
  const auto lock = [this] {
    return flock(cursor_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  };
  if (!wait_for(std::chrono::milliseconds(50), lock) || is_deleted(cursor_)) {
    throw Error(
        fmt::format("{}: another process is using this spool; give each its own "
                    "state_folder",
                    folder_.string()));
  }
  spool_files::Contents contents = spool_files::read_contents(folder_);
  segments_ = std::move(contents.segments);
  next_number_ = contents.next_number;
  for (const Segment& segment : segments_) {
    size_.messages += segment.messages;
    size_.bytes += segment.end - segment.start;
    size_.stored += segment.end;
  }
}

Spool::~Spool() {
  if (size_.messages == 0) {
    for (const Segment& segment : segments_) {
      remove(segment);
    }
  }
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

void Spool::absorb(Spool& other) {
  // Lines leave the other only once they are safe here, and none that is here stays there.
  for (std::int64_t damaged = 0; other.size().messages > 0;) {
    const std::string lines = other.read_front(largest_segment, damaged);
    std::string_view rest = lines;
    try {
      append(rest);
      sync();
    } catch (const Error&) {
      other.pop_lines(std::string_view(lines).substr(0, lines.size() - rest.size()));
      throw;
    }
    other.pop_lines(lines);
  }
}

void Spool::remove_if_empty() {
  if (size().messages == 0) {
    for (const Segment& segment : std::exchange(segments_, {})) {
      remove(segment);
    }
    std::error_code stays;
    fs::remove(spool_files::cursor_path(folder_), stays);
    fs::remove(folder_, stays);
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
  Front found;
  const std::string bytes = read_front(most * usual_line, found.damaged);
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

std::optional<Message> Spool::peek_at(std::int64_t place) const {
  std::unique_lock lock(mutex_);
  auto holder = segments_.begin();
  for (; holder != segments_.end() && place >= holder->messages; ++holder) {
    place -= holder->messages;
  }
  if (holder == segments_.end()) {
    return std::nullopt;
  }
  const Segment segment = *holder;
  lock.unlock();
  const fs::path path = path_of(segment.number);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string lines =
      file.is_open() ? read_lines(file, segment.start, segment.end, segment.end, path) : "";
  std::string_view rest = lines;
  for (; place > 0 && !rest.empty(); --place) {
    rest.remove_prefix(rest.find('\n') + 1);
  }
  return from_line(rest.substr(0, rest.find('\n') + 1));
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
  return spool_files::segment_path(folder_, number);
}

// Whole lines of the first segment. One that has been deleted or cut short is passed over.
std::string Spool::read_front(std::size_t bytes, std::int64_t& damaged) {
  remove_delivered_segments();
  Segment front;
  if (!open_front(front)) {
    return {};
  }
  std::string lines =
      front.file ? read_lines(*front.file, front.start, front.end, bytes, path_of(front.number))
                 : "";
  if (lines.empty()) {
    advance(front.end - front.start, front.messages, true);
    damaged += front.messages;
  }
  return lines;
}

void Spool::pop_lines(std::string_view lines) {
  if (!lines.empty()) {
    advance(lines.size(), std::count(lines.begin(), lines.end(), '\n'), false);
  }
}

void Spool::start_segment() {
  sync();
  std::error_code reported_by_open;
  fs::create_directories(folder_, reported_by_open);
  const fs::path path = path_of(next_number_);
  const auto file =
      std::make_shared<Descriptor>(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file->is_open() || !write_at(file->get(), 0, header)) {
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
  if (!write_at(tail_->get(), tail_size_, piece)) {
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
  const std::string place = spool_files::cursor_line(front);
  lock.unlock();
  // If this fails, a restart only repeats more.
  write_at(cursor_.get(), 0, place);
}

}  // namespace saccade::sink
