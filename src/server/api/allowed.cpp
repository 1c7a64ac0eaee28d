#include "server/api/allowed.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/store/model_store.h"
#include "server/http/http.h"
#include "video/file/standard_input.h"
#include "video/libav/libav.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;

// No message shows the value: a URL that lacks its scheme is taken for a path, password and all.
[[noreturn]] void refuse(int status, std::string_view key, std::string_view problem) {
  throw HttpError(status, fmt::format("body: {}: {}", key, problem));
}

bool is_inside(const fs::path& path, const std::vector<fs::path>& folders) {
  return std::ranges::any_of(folders, [&](const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
           folder.end();
  });
}

std::vector<fs::path> resolved_folders(const config::HttpOptions& options) {
  std::vector<fs::path> folders;
  for (const fs::path& folder : options.allowed_folders) {
    std::error_code absent;
    if (fs::path resolved = fs::canonical(folder, absent); !absent) {
      folders.push_back(std::move(resolved));
    }
  }
  return folders;
}

// By what libav makes of the content, whatever the file is called.
bool names_other_files(const fs::path& path) {
  constexpr std::array<std::string_view, 6> formats{"concat", "dash", "hls",
                                                    "imf",    "sdp",  "vobsub"};
  video::route_libav_log();
  AVIOContext* opened = nullptr;
  if (const int status = avio_open(&opened, video::file_url(path).c_str(), AVIO_FLAG_READ);
      status < 0) {
    refuse(400, "url", "cannot open the file: " + video::libav_message(status));
  }
  const video::AvFile file(opened);
  const AVInputFormat* format = nullptr;
  return av_probe_input_buffer2(opened, &format, "input.m3u8", nullptr, 0, 0) >= 0 &&
         std::ranges::count(formats, format->name) > 0;
}

}  // namespace

std::string allowed_source(const std::string& url, const config::HttpOptions& options) {
  if (video::is_standard_input(url)) {
    refuse(403, "url", "the API cannot read the daemon's standard input");
  }
  if (!is_url(url)) {
    const fs::path path = allowed_file("url", url, options);
    if (names_other_files(path)) {
      refuse(403, "url", "the file is a playlist, which could name anything; add the video itself");
    }
    return path;
  }
  const std::string scheme = lower_case(url.substr(0, url.find(':')));
  if (scheme == "file") {
    refuse(403, "url", "give a file as a path inside http.allowed_folders, not as a URL");
  }
  if (std::ranges::count(options.allowed_schemes, scheme) == 0) {
    refuse(403, "url",
           fmt::format("the scheme {} is not in http.allowed_schemes, which is [{}]",
                       scheme.substr(0, 40), join(options.allowed_schemes, ", ")));
  }
  return url;
}

fs::path allowed_file(std::string_view key, const fs::path& given,
                      const config::HttpOptions& options) {
  const std::vector<fs::path> folders = resolved_folders(options);
  bool could_be_inside = false;
  for (const fs::path& folder : folders) {
    std::error_code fault;
    const fs::path path = fs::canonical(folder / given, fault);
    if (fault) {
      could_be_inside |= is_inside(fs::weakly_canonical(folder / given, fault), folders);
    } else if (is_inside(path, folders)) {
      if (!fs::is_regular_file(path, fault)) {
        refuse(400, key, "not a plain file; the API takes no folder, pipe or device");
      }
      return path;
    }
  }
  if (could_be_inside) {
    refuse(400, key, "there is no such file");
  }
  refuse(403, key,
         fmt::format("the path is not inside http.allowed_folders{}{}",
                     folders.empty() ? ", which names no folder that exists" : "",
                     key == "url" ? "; a camera's URL starts with a scheme, such as rtsp://" : ""));
}

void require_fetched(const std::string& name) {
  const model::ModelStore store = model::default_store();
  const model::CatalogEntry* entry = nullptr;
  try {
    entry = &store.catalog().find(name);
  } catch (const UsageError& error) {
    refuse(400, "model.name", error.what());
  }
  if (!store.holds(*entry)) {
    refuse(403, "model.name",
           fmt::format("the API downloads no model; first run `saccade model get {}` on the "
                       "daemon's machine, as its user",
                       entry->name));
  }
}

}  // namespace saccade::server
