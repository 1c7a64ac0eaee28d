#include "server/source_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/state_folder.h"
#include "base/text.h"
#include "config/value.h"
#include "server/descriptor.h"
#include "server/json_tree.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using config::Node;

[[noreturn]] void fail(const fs::path& path, int code) {
  throw Error(fmt::format("{}: cannot write: {}", path.string(), system_message(code)));
}

// The store itself is replaced at each change, so it cannot carry the lock.
Descriptor lock_beside(const fs::path& store) {
  if (const std::error_code fault = make_state_folder(store.parent_path())) {
    fail(store, fault.value());
  }
  const fs::path path = store.string() + ".lock";
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) {
    fail(store, errno);
  }
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      fail(store, errno);
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(fmt::format("{}: another process has kept it locked for 10 s", store.string()));
    }
    std::this_thread::sleep_for(1ms);
  }
  return file;
}

bool write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// Unlike an AtomicFile, others can never read it, and a kill leaves no pile of copies behind.
void replace_privately(const fs::path& path, std::string_view bytes) {
  const std::string partial = path.string() + ".partial";
  unlink(partial.c_str());
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_all(file, bytes) || fsync(file.get()) != 0 ||
      std::rename(partial.c_str(), path.c_str()) != 0) {
    const int code = errno;
    unlink(partial.c_str());
    fail(path, code);
  }
  if (const Descriptor folder(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC)); folder) {
    fsync(folder.get());
  }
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

SourceStore::SourceStore(const fs::path& state_folder, int shard_index)
    : path_(state_folder /
            (shard_index == 0 ? "sources.json" : fmt::format("sources-{}.json", shard_index))) {}

SourceStore::Entries SourceStore::read() const {
  std::error_code reported_by_reading;
  if (fs::status(path_, reported_by_reading).type() == fs::file_type::not_found) {
    return {};
  }
  Node root = parse_json(read_text_file(path_, source_store_limit), path_.string(),
                         {.values = source_store_limit, .depth = config::depth_limit});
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

void SourceStore::update(const std::function<void(Entries&)>& change) const {
  const Descriptor lock = lock_beside(path_);
  Entries entries = read();
  change(entries);
  write(entries);
}

void SourceStore::write(const Entries& entries) const {
  std::string text = fmt::format("{{\"version\": {}, \"sources\": [", source_store_version);
  for (const Node& entry : entries) {
    text += &entry == entries.data() ? "\n" : ",\n";
    append_json(text, entry);
  }
  text += "\n]}\n";
  if (text.size() > source_store_limit) {
    throw Error(fmt::format("{}: the sources would take more than the limit of {}", path_.string(),
                            format_bytes(source_store_limit)));
  }
  replace_privately(path_, text);
}

}  // namespace saccade::server
