#include "replay/export/crops.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/files.h"
#include "base/threads/cores.h"
#include "replay/replay.h"
#include "sink/annotate/concealing.h"
#include "sink/evidence/evidence_paths.h"

namespace saccade::replay {
namespace {

namespace fs = std::filesystem;

constexpr int jpeg_quality = 95;

// Records round a frame's `pts`.
constexpr double pts_slack = 1e-5;

struct Sighting {
  std::size_t frame = 0;
  const SavedBox* box = nullptr;
  // A whole object beats one that the picture's edge cuts. Then the score decides, then the area.
  std::tuple<bool, float, float> merit;
};

std::map<std::int64_t, Sighting> best_sightings(const SavedSource& source) {
  std::map<std::int64_t, Sighting> best;
  for (std::size_t index = 0; index < source.frames.size(); ++index) {
    const SavedFrame& frame = source.frames[index];
    for (const SavedBox& object : source.boxes_of(index)) {
      const Box& box = object.box;
      const bool is_whole = box.left >= 1 && box.top >= 1 && box.right <= frame.width - 1.0 &&
                            box.bottom <= frame.height - 1.0;
      const Sighting sighting{
          index,
          &object,
          {is_whole, object.score, (box.right - box.left) * (box.bottom - box.top)}};
      if (object.track != 0) {
        Sighting& kept = best.emplace(object.track, sighting).first->second;
        kept = sighting.merit > kept.merit ? sighting : kept;
      }
    }
  }
  return best;
}

// Only plain files are opened, whatever the records name.
std::optional<std::string> problem_with(const SavedSource& source) {
  if (source.is_camera) {
    return "it is a camera, whose frames are gone";
  }
  if (std::error_code absent; !fs::is_regular_file(source.path, absent)) {
    return "there is no file " + source.path;
  }
  if (source.file_size && source.file_size != fs::file_size(source.path)) {
    return source.path + " has changed since the run";
  }
  return std::nullopt;
}

// Also those of any source that has the same file, or its folder, under another name.
result::Polygons areas_to_hide(const SavedSource& source, const config::Config& config) {
  const pipeline::SourceOptions& named = options_for(config, source.name);
  result::Polygons areas = *named.hide;
  const std::string file = fs::canonical(source.path).string() + '/';
  for (const pipeline::SourceOptions& other : config.sources) {
    std::error_code absent;
    const fs::path place = other.hide->empty() ? fs::path() : fs::canonical(other.url, absent);
    if (&other != &named && !place.empty() && file.starts_with((place / "").string())) {
      areas.insert(areas.end(), other.hide->begin(), other.hide->end());
    }
  }
  return areas;
}

// At least one pixel.
video::Image cut(const video::Image& image, const Box& box) {
  constexpr std::ptrdiff_t pixel_bytes = 4;
  const auto within = [](float edge, int least, int most) {
    return std::clamp(static_cast<int>(std::lround(edge)), least, most);
  };
  const int left = within(box.left, 0, image.width - 1);
  const int top = within(box.top, 0, image.height - 1);
  video::Image part{within(box.right, left + 1, image.width) - left,
                    within(box.bottom, top + 1, image.height) - top};
  for (std::ptrdiff_t row = top; row < top + part.height; ++row) {
    const auto start = image.pixels.begin() + (row * image.width + left) * pixel_bytes;
    part.pixels.insert(part.pixels.end(), start, start + part.width * pixel_bytes);
  }
  return part;
}

}  // namespace

CropSaver::CropSaver(std::span<const ExportedSource> sources, const config::Config& config,
                     fs::path folder)
    : folder_(std::move(folder)), blur_(config.privacy.blur) {
  require_tracks(sources);
  for (const ExportedSource& source : sources) {
    tracks_ += source.tracks.size();
    if (source.tracks.empty()) {
      continue;
    }
    if (const std::optional<std::string> problem = problem_with(source)) {
      log::error("{}: {}", source.name, *problem);
    } else {
      add_file(source, config);
    }
  }
  if (files_.empty()) {
    throw UsageError("crops are cut from the run's own files, and none of them is there");
  }
}

void CropSaver::add_file(const ExportedSource& source, const config::Config& config) {
  const pipeline::SourceOptions& named = options_for(config, source.name);
  File& file = files_.emplace_back();
  file.options = {.name = source.name,
                  .url = fs::absolute(source.path).string(),
                  .model = named.model,
                  .hide = areas_to_hide(source, config),
                  .region = named.region,
                  .tiles = named.tiles};
  if (source.is_private && blur_.empty() && file.options.hide->empty()) {
    throw UsageError(source.name +
                     ": the run had `hide` or `privacy.blur`; give its config with -c, so that "
                     "the crops are concealed too");
  }
  std::map<std::size_t, std::vector<Crop>> by_frame;
  for (const auto& [track, best] : best_sightings(source)) {
    const std::string label = sink::plain_name(source.labels[best.box->class_id]);
    by_frame[best.frame].push_back(
        {folder_ / source.stem / fmt::format("{}-{}.jpg", label, track), best.box->box});
  }
  for (auto& [index, crops] : by_frame) {
    file.frames.push_back({&source.frames[index], std::move(crops)});
  }
}

std::vector<fs::path> CropSaver::paths() const {
  std::vector<fs::path> paths;
  for (const File& file : files_) {
    for (const WantedFrame& frame : file.frames) {
      for (const Crop& crop : frame.crops) {
        paths.push_back(crop.path);
      }
    }
  }
  return paths;
}

void CropSaver::save_without_model() {
  for (const File& file : files_) {
    decode_and_save(file);
  }
}

void CropSaver::decode_and_save(const File& file) try {
  const auto privacy = std::make_shared<result::CurrentPrivacy>();
  privacy->set({*file.options.hide, blur_});
  result::FrameResult result{std::make_shared<result::Source>(result::Source{.privacy = privacy})};
  const std::unique_ptr<video::Reader> reader =
      video::open_reader({.name = file.options.name,
                          .url = file.options.url,
                          .start = std::max(0.0, file.frames.front().saved->pts - pts_slack)},
                         {.decoder = video::DecoderChoice::cpu,
                          .host_pool = std::make_shared<gpu::BufferPool>(gpu::PoolOptions{}),
                          .cpu_threads = available_cores()});
  for (const WantedFrame& wanted : file.frames) {
    while (!result.frame.buffer || result.frame.pts < wanted.saved->pts - pts_slack) {
      std::optional<Frame> frame = reader->next();
      if (!frame) {
        throw Error("it ends before its records do");
      }
      result.frame = std::move(*frame);
    }
    save(wanted, result);
  }
} catch (const Error& error) {
  log::error("{}: {}", file.options.name, error.what());
}

std::vector<pipeline::SourceOptions> CropSaver::frames_to_analyse() {
  std::vector<pipeline::SourceOptions> sources;
  for (const File& file : files_) {
    for (const WantedFrame& frame : file.frames) {
      pipeline::SourceOptions& source = sources.emplace_back(file.options);
      source.name += fmt::format(" at {} s ({})", frame.saved->pts, sources.size());
      source.start = std::max(0.0, frame.saved->pts - pts_slack);
      source.max_frames = 1;
      by_source_[source.name] = &frame;
    }
  }
  return sources;
}

void CropSaver::write(const result::FrameResult& result) {
  save(*by_source_.at(result.source->name), result);
}

void CropSaver::save(const WantedFrame& wanted, const result::FrameResult& result) {
  video::Image image =
      snapshotter_.take(result.frame, std::numeric_limits<int>::max(), result.source->device);
  if (std::abs(result.frame.pts - wanted.saved->pts) > pts_slack ||
      image.width != wanted.saved->width || image.height != wanted.saved->height) {
    throw Error(
        fmt::format("the file lacks the frame that the records have at {} s", wanted.saved->pts));
  }
  sink::conceal(image.view(), result);
  for (const Crop& crop : wanted.crops) {
    write_file_atomically(crop.path, video::encode_jpeg(cut(image, crop.box), jpeg_quality));
    ++saved_;
  }
}

void CropSaver::check_complete() const {
  if (saved_ < tracks_) {
    throw Error(fmt::format("{} of the {} tracks have no crop", tracks_ - saved_, tracks_));
  }
}

}  // namespace saccade::replay
