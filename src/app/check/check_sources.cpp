#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <thread>

#include "app/check/check.h"
#include "base/encoding/json.h"
#include "base/secrets/secrets.h"
#include "pipeline/sources/rate_warning.h"
#include "pipeline/sources/recording.h"
#include "video/camera/camera.h"
#include "video/network/http_answer.h"

namespace saccade::app {
namespace {

using Kind = Finding::Kind;

// A camera that does not answer holds its thread until a deadline.
constexpr std::size_t most_at_once = 32;
constexpr std::size_t most_files = 1000;

// A network that sees a picture shrunk by more than this misses people who stand some way off.
constexpr float most_shrinking = 4;

struct Reading : Finding {
  int width = 0;
  int height = 0;
};

std::string_view headline(video::CameraFault fault) {
  constexpr std::array<std::string_view, 6> words{"bad URL",        "unreachable", "login refused",
                                                  "no such stream", "no video",    "undecodable"};
  return words.at(static_cast<std::size_t>(fault));
}

std::string describe(int width, int height, double rate, std::string_view decoder) {
  const std::string pace = rate > 0 ? fmt::format(" at {:.4g} frames/s", rate) : "";
  return fmt::format("{}x{}{}, decoded on {}", width, height, pace, decoder);
}

Reading try_camera(const video::ReaderOptions& options, const video::DecodeResources& resources) {
  const video::CameraProbe probe = video::probe_camera(options, resources);
  if (probe.fault) {
    return {{Kind::failure, "", fmt::format("{}: {}", headline(*probe.fault), probe.cause)}};
  }
  return {
      {Kind::fine, "",
       probe.codec + ", " + describe(probe.width, probe.height, probe.frame_rate, probe.decoder)},
      probe.width,
      probe.height};
}

std::string describe_time(const pipeline::SourceOptions& source, const video::Reader& reader) {
  std::string text;
  if (const std::optional<WallTime> time = pipeline::recorded_at(source, reader)) {
    text = source.recorded_at ? ", recorded at " : ", by its metadata recorded at ";
    append_time(text, *time);
  }
  return text;
}

Reading try_file(const pipeline::SourceOptions& source, const video::ReaderOptions& options,
                 const video::DecodeResources& resources) try {
  const std::unique_ptr<video::Reader> reader = video::open_reader(options, resources);
  const std::optional<Frame> frame = reader->next();
  if (!frame) {
    return {{Kind::failure, "", "it holds no frame"}};
  }
  const char* on_card = frame->picture.matrix == ColorMatrix::rgb ? "nvJPEG" : "NVDEC";
  return {
      {Kind::fine, "",
       describe(frame->picture.display_width, frame->picture.display_height, reader->frame_rate(),
                frame->buffer->memory == Memory::device ? on_card : "the CPU") +
           describe_time(source, *reader)},
      frame->picture.display_width,
      frame->picture.display_height};
} catch (const video::LiveStream& live) {
  if (pipeline::recording_problem(pipeline::as_camera(source))) {
    throw;
  }
  video::ReaderOptions answered = options;
  answered.answer = live.answer();
  return try_camera(answered, resources);
}

Reading try_source(const pipeline::SourceOptions& source, const video::DecodeResources& resources) {
  try {
    std::error_code absent;
    if (std::filesystem::is_other(source.url, absent)) {
      return {
          {Kind::warning, "", "not checked, since what is read from a pipe or a device is gone"}};
    }
    video::ReaderOptions options = pipeline::reader_options_of(source);
    options.interrupted = [] { return false; };
    return video::is_camera(source.url, source.camera) ? try_camera(options, resources)
                                                       : try_file(source, options, resources);
  } catch (const std::exception& error) {
    return {{Kind::failure, "", error.what()}};
  }
}

// How many times its network shrinks a source without tiles. 0 when that is not known.
float shrinking_of(const pipeline::SourceOptions& source, const Reading& reading,
                   const CheckedModels& models) {
  const auto detector = models.detectors.find(source.model);
  if (detector == models.detectors.end() || source.tiles != TileGrid{}) {
    return 0;
  }
  const InputFormat& input = detector->second->own().input;
  const Box part = source.region.value_or(Box{0, 0, 1, 1});
  const auto ratio = [](int length, int input_length) {
    return static_cast<float>(length) / static_cast<float>(input_length);
  };
  return std::max((part.right - part.left) * ratio(reading.width, input.width),
                  (part.bottom - part.top) * ratio(reading.height, input.height));
}

// Empty unless `model.size: auto` gives it another input than the model's own.
std::string describe_input(const pipeline::SourceOptions& source, const Reading& reading,
                           const CheckedModels& models) {
  const auto detector = models.detectors.find(source.model);
  if (detector == models.detectors.end() || reading.width == 0) {
    return "";
  }
  const InputFormat& own = detector->second->own().input;
  const pipeline::Demand demand = demand_of(source, {{reading.width, reading.height}}, own);
  const InputFormat& input = detector->second->fitted_to(demand).input;
  return input.width == own.width && input.height == own.height
             ? ""
             : fmt::format("; the network's input is {}x{}", input.width, input.height);
}

}  // namespace

pipeline::PictureSizes check_sources(Sources sources, const video::DecodeResources& resources,
                                     const CheckedModels& models, CheckReport& report) {
  std::vector<const pipeline::SourceOptions*> chosen;
  std::size_t files = 0;
  for (const pipeline::SourceOptions& source : sources) {
    if (video::is_camera(source.url, source.camera) || ++files <= most_files) {
      chosen.push_back(&source);
    }
  }
  std::vector<std::promise<Reading>> promises(chosen.size());
  std::vector<std::future<Reading>> readings(chosen.size());
  std::ranges::transform(promises, readings.begin(), &std::promise<Reading>::get_future);
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> workers(std::min(chosen.size(), most_at_once));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t index = next++; index < chosen.size(); index = next++) {
        promises[index].set_value(try_source(*chosen[index], resources));
      }
    });
  }
  std::vector<std::pair<std::string, float>> shrunk;
  pipeline::PictureSizes::ByUrl sizes;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    Reading finding = readings[index].get();
    finding.subject = "source " + chosen[index]->name;
    finding.text += describe_input(*chosen[index], finding, models);
    report.add(finding);
    if (finding.width > 0) {
      sizes[chosen[index]->url] = {finding.width, finding.height};
    }
    if (const std::optional<std::string> warning = pipeline::rate_warning(*chosen[index])) {
      report.warn(finding.subject, *warning);
    }
    if (const float times = shrinking_of(*chosen[index], finding, models); times > most_shrinking) {
      shrunk.emplace_back(finding.subject, times);
    }
  }
  if (!shrunk.empty()) {
    report.warn(
        shrunk[0].first + (shrunk.size() > 1 ? fmt::format(" and {} more", shrunk.size() - 1) : ""),
        fmt::format("its picture is shrunk {:.1f} times for the network, so small objects "
                    "may be missed; `tiles: auto` or a `region` would find them",
                    shrunk[0].second));
  }
  if (files > most_files) {
    report.warn("sources",
                fmt::format("only the first {} of {} files were opened", most_files, files));
  }
  return pipeline::PictureSizes(std::move(sizes));
}

}  // namespace saccade::app
