#include "graph/onnx/weight_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace saccade::graph {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_weight_bytes = std::uint64_t{4} << 30;

bool lies_in(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path find(const fs::path& model, const std::string& location) {
  const auto refuse = [&](std::string_view cause) {
    return UsageError(fmt::format("its weights are in '{}', {}", printable(location), cause));
  };
  constexpr std::string_view outside = "which is outside its folder; put the two files together";
  std::string name = location;
  std::ranges::replace(name, '\\', '/');
  const fs::path relative = fs::path(name).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    throw refuse(outside);
  }
  // Caches keep a model and its weights as two links into one other folder.
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  const fs::path linked_folder = fs::canonical(model, error).parent_path();
  fs::path path = fs::canonical(folder / relative, error);
  if (error) {
    path = fs::canonical(linked_folder / relative, error);
  }
  if (error) {
    throw refuse(
        fmt::format("which cannot be read ({}); copy it into the model's folder", error.message()));
  }
  if (!lies_in(path, folder) && !lies_in(path, linked_folder)) {
    throw refuse(outside);
  }
  if (!fs::is_regular_file(path, error)) {
    throw refuse("which is not a file");
  }
  return path;
}

}  // namespace

bool has_weights(const fs::path& model, const WeightStamps& stamps) {
  try {
    return std::ranges::all_of(stamps, [&](const WeightStamps::value_type& entry) {
      return FileStamp(find(model, entry.first)) == entry.second;
    });
  } catch (const UsageError&) {
    return false;
  }
}

WeightFiles::WeightFiles(fs::path model, Sha256& digest)
    : model_(std::move(model)), digest_(digest) {}

std::string WeightFiles::read(const ExternalData& data) {
  const fs::path path = find(model_, data.location);
  stamps_.try_emplace(data.location, path);
  const std::string name = printable(data.location);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || data.offset > size || data.length > size - data.offset) {
    throw UsageError(fmt::format(
        "its weights file '{}' has only {}: it is cut short, a Git LFS pointer, or another model's",
        name, format_bytes(error ? 0 : size)));
  }
  bytes_read_ += data.length;
  if (bytes_read_ > max_weight_bytes) {
    throw UsageError(
        fmt::format("its weights are past the limit of {}", format_bytes(max_weight_bytes)));
  }
  std::string bytes(data.length, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(data.offset)).read(bytes.data(), std::ssize(bytes))) {
    throw UsageError(
        fmt::format("its weights file '{}' cannot be read: {}", name, system_message(errno)));
  }
  digest_.add(bytes);
  return bytes;
}

}  // namespace saccade::graph
