#include "pipeline/output_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "pipeline/sources/source_list.h"

namespace saccade::pipeline {
namespace {

struct Format {
  std::string_view name;
  std::string_view extensions;  // The usual one first.
};

// In the order of OutputKind. Many programs keep JSON Lines in a .json file.
constexpr std::array<Format, 8> formats{{{"JSON Lines", ".jsonl .ndjson .json .txt .log"},
                                         {"CSV", ".csv .txt .log"},
                                         {"MP4", ".mp4 .m4v"},
                                         {"JSON", ".json .txt .log"},
                                         {"comma-separated text", ".txt .csv .log"},
                                         {"JSON", ".json .txt .log"},
                                         {"HTML", ".html .htm .txt"},
                                         {"a NumPy array", ".npy"}}};

// Beside videos and pictures.
constexpr std::string_view known_extensions =
    ".jsonl .ndjson .json .txt .log .csv .html .htm .npy "
    ".parquet .pq .arrow .feather .orc .avro .h5 .hdf5 .hdf .nc .mat .npz .pkl .pickle .rds .rdata "
    ".msgpack .cbor .bson .pb .pftrace .tfrecord .mcap .bag .geojson .tsv .tab .xml .yaml .yml "
    ".toml .ini .db .db3 .sqlite .sqlite3 .duckdb .mdb .accdb .dbf .sql .xls .xlsx .xlsm .xlsb "
    ".ods .numbers .doc .docx .odt .rtf .ppt .pptx .pdf .md .svg .srt .vtt .heic .heif .m3u8 .mpd "
    ".mp3 .m4a .wav .gz .gzip .bz2 .xz .zst .zstd .lz4 .br .zip .7z .rar .tar .tgz .onnx .pt .pth "
    ".engine .safetensors .py .ipynb .sh";

bool lists(std::string_view extensions, const std::string& extension) {
  return fmt::format(" {} ", extensions).find(" " + extension + " ") != std::string::npos;
}

// Also a mistyped one, such as "rtsp:/host" or "udp:host:1234". A config's folder may stand before
// it, and any folder that exists may have such a name.
bool holds_url(const std::string& path) {
  for (std::size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const bool is_scheme = starts_like_url(std::string_view(path).substr(start)) ||
                           (end > start && end < path.size() && path[end - 1] == ':');
    if (std::error_code absent;
        is_scheme && !std::filesystem::exists(path.substr(0, end), absent)) {
      return true;
    }
  }
  return path.find("://") != std::string::npos;
}

}  // namespace

void check_output_name(const std::filesystem::path& path, sink::OutputKind kind,
                       const std::string& role) {
  // It is not shown, since it may hold a password.
  if (holds_url(path.string())) {
    throw UsageError(role + ": expected a path, got a URL; it can only be written to a file");
  }
  const Format& format = formats.at(static_cast<std::size_t>(kind));
  const std::string extension = lower_case(path.extension().string());
  const bool is_media = has_media_extension(path);
  if (lists(format.extensions, extension) || !(is_media || lists(known_extensions, extension))) {
    return;
  }
  const bool is_video = kind == sink::OutputKind::video;
  if (!is_video && (is_media || extension == ".onnx")) {
    throw UsageError(
        fmt::format("{} {} is text, and must not overwrite a video, a picture or a model; choose "
                    "another path, or use --annotate for video",
                    role, path.string()));
  }
  const bool is_records = kind == sink::OutputKind::json_lines;
  throw UsageError(fmt::format("{} {} would be {}, not what {} promises; name a {} file{}", role,
                               path.string(), format.name, extension,
                               format.extensions.substr(0, format.extensions.find(' ')),
                               is_video     ? " or a folder"
                               : is_records ? ", or a .csv file for a table"
                                            : ""));
}

}  // namespace saccade::pipeline
