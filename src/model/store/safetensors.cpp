#include "model/store/safetensors.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/files.h"

namespace saccade::model {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t file_limit = std::size_t{2} << 30;
constexpr std::size_t length_size = sizeof(std::uint64_t);

}  // namespace

Safetensors::Safetensors(std::filesystem::path path)
    : path_(std::move(path)), bytes_(read_file(path_, file_limit)) {
  std::uint64_t header_size = 0;
  if (bytes_.size() < length_size) {
    fail("too short to be a safetensors file");
  }
  std::memcpy(&header_size, bytes_.data(), length_size);
  if (header_size > bytes_.size() - length_size) {
    fail("not a safetensors file, or cut short");
  }
  try {
    read_header(header_size);
  } catch (const nlohmann::json::exception& error) {
    fail(fmt::format("damaged header: {}", error.what()));
  }
}

void Safetensors::read_header(std::size_t header_size) {
  const std::size_t data_offset = length_size + header_size;
  const auto header = nlohmann::json::parse(bytes_.substr(length_size, header_size));
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      continue;
    }
    const auto begin = entry.at("data_offsets").at(0).get<std::size_t>();
    const auto end = entry.at("data_offsets").at(1).get<std::size_t>();
    if (begin > end || end > bytes_.size() - data_offset) {
      fail(fmt::format("tensor {} lies outside the file", name));
    }
    entries_[name] = {.type = entry.at("dtype").get<std::string>(),
                      .shape = entry.at("shape").get<std::vector<std::int64_t>>(),
                      .offset = data_offset + begin,
                      .size = end - begin};
  }
}

std::vector<float> Safetensors::floats(const std::string& name,
                                       const std::vector<std::int64_t>& shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    fail(fmt::format("tensor {} is missing", name));
  }
  const Entry& entry = found->second;
  if (entry.type != "F32") {
    fail(fmt::format("tensor {} is {}, not F32", name, entry.type));
  }
  const std::size_t count =
      std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>());
  if (entry.shape != shape || entry.size != count * sizeof(float)) {
    fail(fmt::format("tensor {} has the wrong shape", name));
  }
  std::vector<float> values(count);
  std::memcpy(values.data(), bytes_.data() + entry.offset, entry.size);
  return values;
}

void Safetensors::fail(const std::string& cause) const {
  throw UsageError(fmt::format("{}: {}", path_.string(), cause));
}

}  // namespace saccade::model
