#include "bench/source_check.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/secrets/secrets.h"
#include "video/file/demuxer.h"

namespace saccade::bench {

void check_readable(std::span<const pipeline::SourceOptions> sources) {
  constexpr std::size_t most_opened = 28;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const pipeline::SourceOptions& source = sources[index];
    try {
      std::error_code unknown;
      if (is_url(source.url) || std::filesystem::is_other(source.url, unknown)) {
        throw Error("a benchmark reads its sources many times, so each must be a file");
      }
      if (index < most_opened) {
        const video::Demuxer opened(source.url, [] { return false; });
      }
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", source.name, error.what()));
    }
  }
}

bool is_still(const std::string& path) {
  return video::Demuxer(path, [] { return false; }).stream().single_picture;
}

}  // namespace saccade::bench
