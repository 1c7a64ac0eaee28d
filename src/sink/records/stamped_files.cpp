#include "sink/records/stamped_files.h"

#include <algorithm>
#include <chrono>
#include <string>

#include "base/encoding/json.h"
#include "sink/records/output_file.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view stamp_pattern = "00000000T000000.000000Z";

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

struct Naming {
  explicit Naming(const fs::path& output) {
    const fs::path file = resolved_path(output);
    const std::string name = file.filename();
    folder = file.parent_path();
    end = name.ends_with(annotated_suffix) ? annotated_suffix : file.extension().native();
    start = name.substr(0, name.size() - end.size()) + "-";
  }

  bool matches(const std::string& name) const {
    const auto fits = [](char wanted, char found) {
      return wanted == '0' ? is_digit(found) : found == wanted;
    };
    return name.size() == start.size() + stamp_pattern.size() + end.size() &&
           name.starts_with(start) && name.ends_with(end) &&
           std::equal(stamp_pattern.begin(), stamp_pattern.end(), name.begin() + start.size(),
                      fits);
  }

  fs::path folder;
  std::string start;
  std::string end;
};

std::string one_later(std::string stamp) {
  for (auto letter = stamp.rbegin(); letter != stamp.rend(); ++letter) {
    if (*letter == '9') {
      *letter = '0';
    } else if (is_digit(*letter)) {
      ++*letter;
      break;
    }
  }
  return stamp;
}

}  // namespace

std::vector<fs::path> stamped_files(const fs::path& output) {
  const Naming naming(output);
  std::vector<fs::path> files;
  std::error_code fault;
  for (fs::directory_iterator entry(naming.folder, fault), end; entry != end;
       entry.increment(fault)) {
    if (naming.matches(entry->path().filename())) {
      files.push_back(entry->path());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

fs::path next_stamped_file(const fs::path& output, fs::path newest) {
  const Naming naming(output);
  if (!naming.matches(newest.filename())) {
    const std::vector<fs::path> files = stamped_files(output);
    newest = files.empty() ? fs::path() : files.back();
  }
  std::string stamp;
  append_time(stamp, std::chrono::system_clock::now());
  std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
  if (!newest.empty()) {
    const std::string name = newest.filename();
    stamp = std::max(stamp, one_later(name.substr(naming.start.size(), stamp_pattern.size())));
  }
  return naming.folder / (naming.start + stamp + naming.end);
}

fs::path unused_file(const fs::path& output) {
  return has_content(output) ? next_stamped_file(output) : output;
}

}  // namespace saccade::sink
