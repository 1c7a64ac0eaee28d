#include "sink/resume/earlier_output.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sink/records/csv.h"
#include "sink/records/output_file.h"
#include "sink/records/record_lines.h"
#include "sink/records/stamped_files.h"
#include "sink/resume/progress_file.h"
#include "video/mp4/annotator.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t head_bytes = 4096;

Descriptor open_to_read(const fs::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != text.npos;
}

Author files_if(bool condition) {
  return condition ? Author::files : Author::other;
}

// A loss of power leaves zeros where a block had not been written.
bool is_lost_block(std::string_view line) {
  return contains(line, std::string_view("\0\0\0\0", 4));
}

// A file's rows are the same from a daemon and a run of files. Only the run leaves a progress file.
Author author_of_rows(const Descriptor& file, const fs::path& path, bool has_progress) {
  Author author = Author::files;
  std::ptrdiff_t columns = 0;
  bool has_rows = false;
  const auto visit = [&](std::string_view row, std::uint64_t offset) {
    has_rows = offset > 0;
    if (offset == 0) {
      row.remove_prefix(byte_order_mark.size());
      author = files_if(is_csv_header(row));
      columns = std::ranges::count(row, ',') + 1;
    } else if (is_cameras_row(row)) {
      author = Author::daemon;
    } else {
      author = files_if(is_like_our_rows(row, columns) || is_lost_block(row));
    }
    return author == Author::files;
  };
  const std::optional<std::string> rest = read_lines(file, path, true, visit);
  has_rows |= columns > 0 && rest != "";
  return author == Author::files && has_rows && !has_progress ? Author::unmarked : author;
}

// Events are the same from a camera and a file. Without other records beside them, it takes the
// `settings` of a `run` record or a progress file to show that they are not a daemon's.
Author author_of_json_lines(const Descriptor& file, const fs::path& path, bool has_progress) {
  Author author = Author::files;
  bool has_run = false;
  bool is_vouched_for = has_progress;
  std::int64_t lines = 0;
  const auto visit = [&](std::string_view line, std::uint64_t offset) {
    ++lines;
    if (!line.starts_with(record_start)) {
      author = files_if(is_lost_block(line));
    } else if (is_daemons_record(line)) {
      author = Author::daemon;
    } else if (type_of(line) == "run") {
      // Only a daemon starts another run in the same file.
      author = offset == 0 ? files_if(contains(line, R"(,"model":{"name":)")) : Author::daemon;
      has_run = true;
      is_vouched_for |= contains(line, R"(,"settings":{)");
    } else {
      is_vouched_for |= has_run && (type_of(line) == "frame" || type_of(line) == "source");
    }
    return author == Author::files;
  };
  const std::optional<std::string> rest = read_lines(file, path, false, visit);
  if (author != Author::files) {
    return author;
  }
  if (!rest || !(starts_like_record(*rest) || is_lost_block(*rest))) {
    return Author::other;
  }
  return is_vouched_for || lines == (has_run ? 1 : 0) ? Author::files : Author::unmarked;
}

Author author_of_records(const fs::path& path, bool has_progress) {
  const Descriptor file = open_to_read(path);
  const std::string head = read_at(file, 0, head_bytes);
  if (head.empty()) {
    return Author::other;  // It cannot be read.
  }
  const std::string columns = std::string(byte_order_mark).append(csv_columns);
  if (head.starts_with(columns) || columns.starts_with(head)) {
    return author_of_rows(file, path, has_progress);
  }
  return starts_like_record(head) ? author_of_json_lines(file, path, has_progress) : Author::other;
}

Author author_of_output(const fs::path& path) {
  const Author author = author_of_records(path, has_content(progress_path(path)));
  const std::optional<std::uint64_t> closed_at = read_voucher(path).size;
  const bool was_added_to = closed_at && fs::file_size(path) > *closed_at;
  return author == Author::files && was_added_to ? Author::other : author;
}

// A daemon's parts may lie beside a later run's progress file.
Author author_of_part(const fs::path& part, const fs::path& output) {
  if (!has_content(part)) {
    return Author::nobody;
  }
  const Voucher voucher = read_voucher(output);
  const std::string run = first_run_id(part);
  return author_of_records(part, run.empty() ? voucher.rotates : run == voucher.run);
}

// The start of the first `mdat` box, where x264 states its options.
std::string start_of_media(const Descriptor& file) {
  constexpr int most_boxes = 4;
  std::uint64_t offset = 0;
  for (int box = 0; box < most_boxes; ++box) {
    std::string head = read_at(file, offset, head_bytes);
    if (head.size() < 8 || head.substr(4, 4) == "mdat") {
      return head;
    }
    std::uint64_t size = 0;
    for (const char byte : head.substr(0, 4)) {
      size = size << 8 | static_cast<unsigned char>(byte);
    }
    offset += size;
  }
  return {};
}

// Version 0.1.0 left no mark. Its encoder's options are unusual, but anyone may use them, so they
// count only together with a name that Saccade gave.
Author author_of_video(const fs::path& path, const Descriptor& file) {
  const std::string brand = read_at(file, 4, 12);
  if (brand.starts_with("ftyp") && brand.ends_with(video::mark_of_files)) {
    return Author::files;
  }
  if (brand.starts_with("ftyp") && brand.ends_with(video::mark_of_daemon)) {
    return Author::daemon;
  }
  const std::string media = start_of_media(file);
  for (const std::string_view option : {" me=dia subme=1 ", " bframes=0 ", " crf=23.0 "}) {
    if (!contains(media, option)) {
      return Author::other;
    }
  }
  return path.string().ends_with(annotated_suffix) ? Author::files : Author::unmarked;
}

// Detections have no track's id, and ground truth since MOT16 has nine columns.
bool is_tracks(std::string_view head) {
  const std::vector<std::string> lines = split_lines(head.substr(0, head.rfind('\n')));
  return !lines.empty() && std::ranges::all_of(lines, [](const std::string& line) {
    return std::ranges::count(line, ',') == 9 && line.ends_with(",-1,-1,-1") &&
           line[line.find(',') + 1] != '-' && !contains(line, " ");
  });
}

void refuse_unless_replaceable(Author author, const fs::path& path, const std::string& role) {
  if (author != Author::nobody && author != Author::files) {
    throw UsageError(fmt::format(
        "{} {} exists, and {}; choose another path, or give --overwrite to replace it", role,
        path.string(),
        author == Author::daemon     ? "holds a daemon's results"
        : author == Author::unmarked ? "may hold a daemon's results"
                                     : "is not what an earlier run of this kind wrote"));
  }
}

}  // namespace

OutputKind kind_of(const SinkOptions& options) {
  return options.is_csv() ? OutputKind::csv : OutputKind::json_lines;
}

Author author_of(const fs::path& path, OutputKind kind) {
  if (!has_content(path)) {
    return Author::nobody;
  }
  const fs::path real = resolved_path(path);
  const Descriptor file = open_to_read(real);
  const std::string head = read_at(file, 0, head_bytes);
  switch (kind) {
    case OutputKind::json_lines:
    case OutputKind::csv:
      return author_of_output(real);
    case OutputKind::video:
      return author_of_video(real, file);
    case OutputKind::trace:
      return files_if(
          head.starts_with("{\"traceEvents\":[\n],\"otherData\":{\"dropped_spans\"") ||
          head.starts_with("{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name"));
    case OutputKind::tracks:
      return files_if(is_tracks(head));
    case OutputKind::report_json:
      return files_if(head.starts_with(R"({"benchmark":")") && contains(head, R"(","answer":")"));
    case OutputKind::report_page:
      return files_if(head.starts_with("<!DOCTYPE html>") &&
                      contains(head, "style-src 'unsafe-inline'; img-src data:\">\n<link"));
    case OutputKind::tensor:
      // NumPy itself puts a comma between these two.
      return files_if(head.starts_with("\x93NUMPY") &&
                      contains(head.substr(0, head.find('}') + 1), ")}"));
  }
  return Author::other;
}

void check_replaceable(const fs::path& path, OutputKind kind, const std::string& role) {
  const Author author = author_of(path, kind);
  refuse_unless_replaceable(author, path, role);
  if (author == Author::files && was_resumed(path)) {
    throw UsageError(fmt::format(
        "{} {} holds what runs with --resume have gathered; add to it with `saccade run --resume`, "
        "choose another path, or give --overwrite to replace it",
        role, path.string()));
  }
}

void check_replaceable(const SinkOptions& options) {
  check_replaceable(options.path, kind_of(options), "the output");
  if (options.rotation.enabled()) {
    for (const fs::path& part : stamped_files(options.path)) {
      refuse_unless_replaceable(author_of_part(part, options.path), part, "the rotated output");
    }
  }
}

std::vector<fs::path> parts_from_files(const fs::path& output) {
  std::vector<fs::path> parts = stamped_files(output);
  std::erase_if(
      parts, [&](const fs::path& part) { return author_of_part(part, output) != Author::files; });
  return parts;
}

// A daemon must come back after a loss of power, and after someone has cut its file's start off.
void check_appendable(const SinkOptions& options) {
  constexpr std::size_t longest_record = 1 << 20;
  const std::string head =
      has_content(options.path) ? read_at(open_to_read(options.path), 0, longest_record) : "";
  const auto is_ours = [&](std::string_view line) {
    line.remove_prefix(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    return options.is_csv() ? line.starts_with(csv_columns) || csv_columns.starts_with(line)
                            : starts_like_record(line);
  };
  const std::size_t second_line = head.find('\n') + 1;
  if (!is_ours(head) && !(second_line < head.size() && is_ours(head.substr(second_line))) &&
      head.find_first_not_of('\0') < head_bytes) {
    throw UsageError(fmt::format(
        "the output {} holds something else than {}, and a daemon only adds to its outputs; move "
        "it away, or choose another path",
        options.path.string(), options.is_csv() ? "Saccade's rows" : "Saccade's records"));
  }
}

}  // namespace saccade::sink
