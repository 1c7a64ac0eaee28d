#include "server/page/evidence_files.h"

#include "base/encoding/json.h"
#include "sink/evidence/evidence_paths.h"

namespace saccade::server::page {
namespace {

namespace fs = std::filesystem;

// The folder itself may be a link, but a link inside it leads to something that we did not save.
bool is_saved(const fs::path& folder, const std::string& path) {
  if (!sink::is_evidence_path(path)) {
    return false;
  }
  std::error_code fault;
  const fs::path file = fs::canonical(folder, fault) / path;
  return !fault && fs::canonical(file, fault) == file && fs::is_regular_file(file, fault);
}

}  // namespace

Response serve_evidence(const Request& request, const fs::path& folder) {
  const std::optional<std::string> path = request.parameter("path");
  if (!path) {
    throw HttpError(400, "path: expected an event's picture or clip");
  }
  if (!is_saved(folder, *path)) {
    throw HttpError(404, "no such picture or clip: it is not saved yet, or has been deleted");
  }
  const std::string name = fs::path(*path).filename().string();
  return {.content_type = name.ends_with(".mp4") ? "video/mp4" : "image/jpeg",
          .headers = {{"Cache-Control", "private, max-age=3600"},
                      {"Content-Disposition", "inline; filename=\"" + name + '"'}},
          .file = folder / *path};
}

Response list_saved_evidence(const Request& request, const fs::path& folder) {
  std::string json = R"({"saved":[)";
  for (const auto& [name, path] : request.query) {
    if (name == "path" && is_saved(folder, path)) {
      append_separator(json);
      append_string(json, path);
    }
  }
  return json_response(json + "]}");
}

}  // namespace saccade::server::page
