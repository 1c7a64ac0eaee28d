#include "server/api/source_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "base/config_value.h"
#include "base/error.h"
#include "base/files.h"
#include "base/storage/state_folder.h"
#include "base/text.h"
#include "server/api/json_tree.h"
#include "server/http/descriptor.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using config::Node;

constexpr JsonLimits json_limits{.values = source_store_limit, .depth = config::depth_limit};
constexpr std::string_view ending = "\n]}\n";
constexpr std::string_view separator = ",\n";

// A smaller file is as quick to write whole, and so stays free of gaps and needs no spare copy.
constexpr std::size_t least_patched_size = 16'000;

// The store itself is replaced at each change, so it cannot carry the lock.
Descriptor lock_beside(const fs::path& store) {
  if (const std::error_code fault = make_state_folder(store.parent_path())) {
    fail_to_write(store, fault.value());
  }
  const fs::path path = store.string() + ".lock";
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) {
    fail_to_write(store, errno);
  }
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      fail_to_write(store, errno);
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(fmt::format("{}: another process has kept it locked for 10 s", store.string()));
    }
    std::this_thread::sleep_for(1ms);
  }
  return file;
}

std::string padded(std::string json, std::size_t room) {
  json.resize(room, ' ');
  return json;
}

void check_version(const Node& root) {
  const Node* version = find_member(root, "version");
  if (version == nullptr) {
    root.place.refuse("", "damaged: it has no version");
  }
  const std::int64_t number = config::Value(*version, "version").integer(1, 1'000'000, "a number");
  if (number > source_store_version) {
    root.place.refuse("", fmt::format("its format is version {}, from a newer Saccade; this one "
                                      "reads version {}",
                                      number, source_store_version));
  }
}

}  // namespace

SourceStore::SourceStore(const fs::path& state_folder, int shard_index, std::string_view stem)
    : file_(state_folder / fmt::format("{}{}.json", stem,
                                       shard_index == 0 ? "" : fmt::format("-{}", shard_index))) {}

SourceStore::Entries SourceStore::read() const {
  std::error_code reported_by_reading;
  if (fs::status(path(), reported_by_reading).type() == fs::file_type::not_found) {
    return {};
  }
  Node root = parse_json(read_text_file(path(), source_store_limit), path().string(), json_limits);
  check_version(root);
  Node* sources = root.find("sources");
  if (sources == nullptr || sources->kind != Node::Kind::list) {
    root.place.refuse("", "damaged: it has no list of sources");
  }
  std::set<std::string> names;
  for (Node& entry : sources->children) {
    for (Node& member : entry.children) {
      member.key = lower_case(member.key);
    }
    const std::string name = member_text(entry, "name");
    if (name.empty() || !names.insert(name).second) {
      root.place.refuse("", "damaged: each source needs a name of its own");
    }
  }
  return std::move(sources->children);
}

void SourceStore::update(const std::string& name,
                         const std::function<void(std::optional<Node>&)>& change) {
  const Descriptor lock = lock_beside(path());
  if (!file_.is_as_left()) {
    // Its size is then zero, so it is written whole, which gives the lines their places.
    file_.forget();
    lines_ = {};
    for (const Node& entry : read()) {
      append_json(lines_.put(member_text(entry, "name"), {}).json, entry);
    }
  }
  Line* line = lines_.find(name);
  std::optional<Node> settings;
  if (line != nullptr) {
    settings = parse_json(line->json, path().string(), json_limits);
  }
  change(settings);
  Patches patches;
  if (settings) {
    std::string json;
    append_json(json, *settings);
    patches = line != nullptr ? replace(*line, std::move(json)) : append(name, std::move(json));
  } else if (line != nullptr) {
    patches = remove(name);
  }
  if (patches.empty()) {
    write_whole();
  } else {
    file_.patch(patches);
  }
}

SourceStore::Patches SourceStore::append(const std::string& name, std::string json) {
  Line& line = lines_.put(name, {std::move(json)});
  line.room = line.json.size() + slack_;
  if (file_.size() < least_patched_size ||
      file_.size() + separator.size() + line.room > source_store_limit) {
    return {};
  }
  const std::size_t end = file_.size() - ending.size();
  line.offset = end + separator.size();
  return {{end, fmt::format("{}{}{}", separator, padded(line.json, line.room), ending)}};
}

SourceStore::Patches SourceStore::replace(Line& line, std::string json) {
  constexpr std::size_t least_slack = 64;
  line.json = std::move(json);
  if (file_.size() < least_patched_size) {
    return {};
  }
  if (line.json.size() > line.room) {
    // The others are likely to grow as well, and doubling keeps such rewrites few.
    slack_ = std::max(2 * slack_, least_slack);
    return {};
  }
  return {{line.offset, padded(line.json, line.room)}};
}

SourceStore::Patches SourceStore::remove(const std::string& name) {
  const Line line = *lines_.find(name);
  lines_.erase(name);
  vacated_ += line.room + separator.size();
  if (file_.size() < least_patched_size || vacated_ > file_.size() / 2 || lines_.size() == 0) {
    return {};
  }
  // Each line but the first has a comma before it. When the first goes, so does the next's comma.
  const std::size_t comma = std::max(line.offset, lines_.begin()->offset) - separator.size();
  return {{line.offset, padded("", line.room)}, {comma, " "}};
}

void SourceStore::write_whole() {
  // Should this fail, the lines hold a change that the file lacks.
  file_.forget();
  std::string text = fmt::format("{{\"version\": {}, \"sources\": [", source_store_version);
  std::size_t size = text.size() + ending.size();
  for (const Line& line : lines_) {
    size += separator.size() + line.json.size();
  }
  if (size > source_store_limit) {
    throw Error(fmt::format("{}: the sources would take more than the limit of {}", path().string(),
                            format_bytes(source_store_limit)));
  }
  // Spaces may take half of what the limit leaves.
  slack_ = size < least_patched_size
               ? 0
               : std::min(slack_, (source_store_limit - size) / 2 / lines_.size());
  for (Line& line : lines_) {
    text += &line == &*lines_.begin() ? "\n" : separator;
    line.offset = text.size();
    line.room = line.json.size() + slack_;
    text += padded(line.json, line.room);
  }
  text += ending;
  vacated_ = 0;
  file_.replace(std::move(text));
}

}  // namespace saccade::server
