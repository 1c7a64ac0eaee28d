#include "model/store/model_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <fstream>
#include <utility>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "model/store/detr_converter.h"
#include "model/store/download.h"
#include "model/store/safetensors.h"

namespace saccade::model {
namespace {

namespace fs = std::filesystem;

// How long the fallback is used before the default model's servers are tried again.
constexpr std::chrono::hours retry_interval{24};

fs::path with_suffix(fs::path path, const char* suffix) {
  return path += suffix;
}

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

// The right to write one file of the store. The kernel gives it up if the process dies.
class WriteLock {
 public:
  explicit WriteLock(const fs::path& path) {
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    descriptor_ = open(with_suffix(path, ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
      const std::string cause = error ? error.message() : system_message(errno);
      throw Error(fmt::format("{}: cannot write: {}; set SACCADE_CACHE to another folder",
                              path.string(), cause));
    }
    // Where the file system has no locks, two writers only repeat each other's work.
    if (acquire(path)) {
      remove_abandoned_parts(path);
    }
  }
  ~WriteLock() { close(descriptor_); }
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;

 private:
  bool acquire(const fs::path& path) const {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) {
      return true;
    }
    if (errno != EWOULDBLOCK) {
      return false;
    }
    log::info("waiting for another process to write {}", path.string());
    return flock(descriptor_, LOCK_EX) == 0;
  }

  static void remove_abandoned_parts(const fs::path& path) {
    const std::string prefix = path.filename().string() + ".";
    std::error_code ignored;
    for (const fs::directory_entry& other : fs::directory_iterator(path.parent_path(), ignored)) {
      const std::string name = other.path().filename().string();
      if (name.starts_with(prefix) && name.ends_with(".partial")) {
        fs::remove(other.path(), ignored);
      }
    }
  }

  int descriptor_ = -1;
};

std::string hash_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string block(std::size_t{1} << 20, '\0');
  Sha256 hash;
  while (file) {
    file.read(block.data(), static_cast<std::streamsize>(block.size()));
    hash.add({block.data(), static_cast<std::size_t>(file.gcount())});
  }
  return hash.finish();
}

// What is wrong with the file that should be this entry's download. Empty when nothing is.
std::string find_fault(const fs::path& path, const CatalogEntry& entry) {
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(path, error);
  if (error || access(path.c_str(), R_OK) != 0) {
    return "cannot be read: " + (error ? error.message() : system_message(errno));
  }
  if (bytes != entry.bytes) {
    return fmt::format("has {} bytes, not {}", bytes, entry.bytes);
  }
  return hash_file(path) == entry.sha256 ? "" : "has the wrong checksum";
}

// A converted file's checksum is kept beside it, since the catalog knows only the download's.
bool conversion_is_intact(const fs::path& path) {
  std::string recorded;
  std::ifstream(with_suffix(path, ".sha256")) >> recorded;
  return is_file(path) && recorded == hash_file(path);
}

bool needs_conversion(const CatalogEntry& entry) {
  return entry.file.ends_with(".safetensors");
}

bool touched_recently(const fs::path& path) {
  std::error_code error;
  const fs::file_time_type time = fs::last_write_time(path, error);
  return !error && std::chrono::abs(fs::file_time_type::clock::now() - time) < retry_interval;
}

}  // namespace

ModelStore::ModelStore(Catalog catalog, fs::path folder)
    : catalog_(std::move(catalog)), folder_(std::move(folder)) {}

FetchedModel ModelStore::fetch(const std::string& name) const {
  return name.empty() ? fetch_default() : fetch_entry(catalog_.find(name));
}

bool ModelStore::holds(const CatalogEntry& entry) const {
  return is_file(folder_ / entry.file) ||
         (needs_conversion(entry) && is_file(converted_path(entry)));
}

std::optional<fs::path> ModelStore::intact_file(const CatalogEntry& entry) const {
  const bool converted = needs_conversion(entry);
  const fs::path path = converted ? converted_path(entry) : folder_ / entry.file;
  const bool intact = converted ? conversion_is_intact(path) : find_fault(path, entry).empty();
  return intact ? std::optional(path) : std::nullopt;
}

FetchedModel ModelStore::fetch_default() const {
  const CatalogEntry& preferred = catalog_.find(catalog_.default_name);
  const CatalogEntry& fallback = catalog_.find(catalog_.fallback_name);
  const fs::path failure_mark = folder_ / (preferred.file + ".unavailable");
  if (!holds(preferred) && holds(fallback) && touched_recently(failure_mark)) {
    log::warning("using {0}, because {1} could not be fetched; `saccade model get {1}` tries again",
                 fallback.name, preferred.name);
    return fetch_entry(fallback);
  }
  try {
    return fetch_entry(preferred);
  } catch (const UsageError& error) {
    log::warning("{}", error.what());
    log::warning("using {} instead of {}", fallback.name, preferred.name);
    std::ofstream(failure_mark) << error.what() << '\n';
  }
  return fetch_entry(fallback);
}

FetchedModel ModelStore::fetch_entry(const CatalogEntry& entry) const {
  try {
    if (needs_conversion(entry)) {
      return {entry.name, entry.family, ensure_converted(entry)};
    }
    ensure_downloaded(entry);
    return {entry.name, entry.family, folder_ / entry.file};
  } catch (const Error& error) {
    throw UsageError(fmt::format("cannot fetch {}: {}", entry.name, error.what()));
  }
}

void ModelStore::ensure_downloaded(const CatalogEntry& entry) const {
  const fs::path path = folder_ / entry.file;
  // Looking before locking lets a full folder be read-only.
  if (find_fault(path, entry).empty()) {
    return;
  }
  const WriteLock lock(path);
  const std::string fault = find_fault(path, entry);
  if (fault.empty()) {
    return;
  }
  if (is_file(path)) {
    log::warning("{} {}; fetching it again", path.string(), fault);
  }
  download_from_mirrors(entry);
}

void ModelStore::download_from_mirrors(const CatalogEntry& entry) const {
  const fs::path path = folder_ / entry.file;
  std::vector<std::string> failures;
  for (const std::string& mirror : entry.urls) {
    const std::string url = redirect_to_endpoint(mirror);
    log::info("downloading {} ({}) from {}", entry.name, format_bytes(entry.bytes),
              without_credentials(url));
    try {
      download({.url = url, .path = path, .bytes = entry.bytes, .sha256 = entry.sha256});
      return;
    } catch (const DownloadError& error) {
      failures.emplace_back(error.what());
    }
  }
  throw Error(fmt::format("{}. To do without a connection, download {} elsewhere and save it as {}",
                          join(failures, "; then "), entry.urls.front(), path.string()));
}

fs::path ModelStore::ensure_converted(const CatalogEntry& entry) const {
  fs::path path = converted_path(entry);
  if (conversion_is_intact(path)) {
    return path;
  }
  const WriteLock lock(path);
  if (conversion_is_intact(path)) {
    return path;
  }
  if (is_file(path)) {
    log::warning("{} has the wrong checksum; making it again", path.string());
  }
  ensure_downloaded(entry);
  log::info("converting {} to ONNX", entry.name);
  const std::string onnx = convert_detr(Safetensors(folder_ / entry.file));
  write_file_atomically(with_suffix(path, ".sha256"), sha256(onnx) + "\n");
  write_file_atomically(path, onnx);
  return path;
}

fs::path ModelStore::converted_path(const CatalogEntry& entry) const {
  return folder_ / fmt::format("{}.{}.v{}.onnx", fs::path(entry.file).stem().string(),
                               entry.sha256.substr(0, 8), detr_converter_version);
}

ModelStore default_store() {
  return {built_in_catalog(), fs::absolute(cache_folder() / "models")};
}

}  // namespace saccade::model
