#include "engine/plan_cache.h"

#include <utility>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"

namespace saccade::engine {
namespace {

constexpr std::size_t max_plan_bytes = std::size_t{64} << 20;

}  // namespace

PlanCache::PlanCache(std::filesystem::path folder, std::string versions)
    : folder_(std::move(folder)), versions_(std::move(versions)) {}

std::optional<std::string> PlanCache::load(std::string_view key) const {
  std::string text;
  try {
    text = read_file(path_of(key), max_plan_bytes);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::size_t start = text.find('\n') + 1;
  if (!text.starts_with(header(key, std::string_view(text).substr(start)))) {
    log::debug("{}: stale or damaged; building it again", path_of(key).string());
    return std::nullopt;
  }
  return text.substr(start);
}

void PlanCache::store(std::string_view key, std::string_view plan) const {
  try {
    write_file_atomically(path_of(key), header(key, plan).append(plan));
  } catch (const Error& error) {
    std::call_once(warned_, [&] {
      log::warning("{}; plans will be built again at the next start", error.what());
    });
  }
}

std::filesystem::path PlanCache::path_of(std::string_view key) const {
  return folder_ / (sha256(key).substr(0, 32) + ".plan");
}

std::string PlanCache::header(std::string_view key, std::string_view plan) const {
  return fmt::format("{} | {} | {}\n", versions_, key, sha256(plan));
}

}  // namespace saccade::engine
