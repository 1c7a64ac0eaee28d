#include "sink/remote/spool_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "sink/remote/message.h"

namespace saccade::sink::spool_files {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view signature = "saccade spool ";
constexpr std::size_t block_bytes = std::size_t{1} << 18;
constexpr std::size_t number_digits = 20;
constexpr char annex_mark = '+';  // No sink's name can hold it.

std::uint64_t number_in(std::string_view digits) {
  std::uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

std::set<fs::path> list_entries(const fs::path& folder) {
  std::set<fs::path> paths;
  std::error_code fault;
  for (fs::directory_iterator entry(folder, fault), end; entry != end; entry.increment(fault)) {
    paths.insert(entry->path());
  }
  return paths;
}

std::set<std::uint64_t> list_segments(const fs::path& folder, std::string_view ending) {
  std::set<std::uint64_t> numbers;
  for (const fs::path& path : list_entries(folder)) {
    const std::string name = path.filename();
    if (name == fmt::format("{:0{}}{}", number_in(name), number_digits, ending)) {
      numbers.insert(number_in(name));
    }
  }
  return numbers;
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

// What follows the last line end was being written at a kill, and was never in the spool.
Segment scan(const fs::path& path, std::uint64_t number, std::uint64_t start) {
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

}  // namespace

// Without a sound cursor, all that is there is sent again.
Contents read_contents(const fs::path& folder) {
  const Descriptor cursor(open(cursor_path(folder).c_str(), O_RDONLY | O_CLOEXEC));
  const std::string saved = cursor.is_open() ? read_at(cursor, 0, block_bytes, folder) : "";
  const std::string_view place = verify_line(saved).value_or("0 0");
  const std::uint64_t current = number_in(place);
  const std::set<std::uint64_t> damaged = list_segments(folder, ".damaged");
  Contents contents{.next_number = std::max(current, damaged.empty() ? 0 : *damaged.rbegin()) + 1};
  for (const std::uint64_t number : list_segments(folder, ".spool")) {
    const std::uint64_t start =
        number == current ? number_in(place.substr(place.find(' ') + 1)) : 0;
    contents.segments.push_back(scan(segment_path(folder, number), number, start));
    contents.next_number = std::max(contents.next_number, number + 1);
  }
  return contents;
}

bool is_in_use(const fs::path& folder) {
  const Descriptor cursor(open(cursor_path(folder).c_str(), O_RDONLY | O_CLOEXEC));
  return cursor.is_open() && flock(cursor.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

fs::path annex_path(const fs::path& folder, int number) {
  return fmt::format("{}{}{}", folder.string(), annex_mark, number);
}

std::vector<fs::path> annexes_of(const fs::path& folder) {
  std::vector<fs::path> annexes;
  for (const fs::path& path : list_folders(folder.parent_path())) {
    if (path.filename() != folder.filename() && owner_of(path) == folder.filename()) {
      annexes.push_back(path);
    }
  }
  return annexes;
}

std::string owner_of(const fs::path& folder) {
  const std::string name = folder.filename();
  return name.substr(0, name.find(annex_mark));
}

std::set<fs::path> list_folders(const fs::path& spools) {
  std::set<fs::path> folders = list_entries(spools);
  std::erase_if(folders, [](const fs::path& path) {
    std::error_code unknown;
    return !fs::is_directory(path, unknown);
  });
  return folders;
}

fs::path cursor_path(const fs::path& folder) {
  return folder / "cursor";
}

fs::path segment_path(const fs::path& folder, std::uint64_t number) {
  return folder / fmt::format("{:0{}}.spool", number, number_digits);
}

std::string cursor_line(const Segment& front) {
  return checked_line(fmt::format("{0:0{2}} {1:0{2}}", front.number, front.start, number_digits));
}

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

void fail(const fs::path& path, std::string_view action, int code) {
  throw Error(fmt::format("{}: cannot {}: {}", path.string(), action, system_message(code)));
}

}  // namespace saccade::sink::spool_files
