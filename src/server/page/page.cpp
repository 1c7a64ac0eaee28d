#include "server/page/page.h"

#include <fmt/core.h>

#include "base/threads/shutdown.h"
#include "base/threads/wait_for.h"
#include "server/page/assets.h"
#include "server/page/evidence_files.h"
#include "server/page/messages.h"
#include "service/service.h"

namespace saccade::server::page {
namespace {

constexpr int least_size = 64;
constexpr std::size_t most_thumbnails = 64;
constexpr std::chrono::milliseconds thumbnail_interval{2000};
constexpr std::chrono::milliseconds live_picture_interval{100};
constexpr int most_stream_fps = 30;

// A camera that sleeps gives a frame only with each keyframe.
constexpr std::chrono::seconds snapshot_wait{10};

PictureViewers::Scale make_scale() {
  return [snapshotter = std::make_shared<video::Snapshotter>()](const Frame& frame, int size,
                                                                std::optional<int> device) {
    return snapshotter->take(frame, size, device);
  };
}

pipeline::SourceStatus find_source(const service::Service& service, const Request& request) {
  const std::optional<std::string> name = request.parameter("source");
  if (!name) {
    throw HttpError(400, "source: expected a source's name");
  }
  for (pipeline::SourceStatus& source : service.sources(name)) {
    if (source.options.name == *name) {
      return std::move(source);
    }
  }
  throw HttpError(404, "there is no source of that name");
}

bool is_open_camera(const pipeline::SourceStatus& source) {
  using enum result::SourceState;
  return source.is_camera && source.packets && source.state != done && source.state != failed &&
         source.state != stopped;
}

pipeline::SourceStatus find_camera(const Request& request, const Context& context) {
  pipeline::SourceStatus source = find_source(*context.ready_service(), request);
  if (!is_open_camera(source)) {
    throw HttpError(404, "that source is a file, or has ended: only a camera has a live view");
  }
  return source;
}

int read_size(const Request& request) {
  return request.number("size", 1280, least_size, 1920);
}

sink::RecordFormat record_format(const Context& context) {
  return sink::RecordFormat(context.ready_service()->status().run);
}

Response stream_response(std::shared_ptr<Stream> stream) {
  return {.content_type = "application/octet-stream", .stream = std::move(stream)};
}

std::filesystem::path evidence_folder(const Context& context) {
  return sink::evidence_folder(context.host.config()->evidence, context.state_folder);
}

}  // namespace

ViewerSink::ViewerSink() : pictures(make_scale()) {}

void ViewerSink::write(const result::FrameResult& result) {
  video.write(result);
  pictures.write(result);
}

void ViewerSink::end(const result::SourceEnd& end) {
  video.end(*end.source);
  pictures.end(*end.source);
}

void ViewerSink::close() {
  video.close();
  pictures.close();
}

Response own_file(const Request& request, const Context& /*context*/) {
  return serve_asset(request).value();
}

Response live_view(const Request& request, const Context& context) {
  const std::string kind = request.parameter("format").value_or("video");
  if (kind != "video" && kind != "pictures") {
    throw HttpError(400, "format: expected video or pictures");
  }
  const int size = read_size(request);
  const pipeline::SourceStatus source = find_camera(request, context);
  const std::string& name = source.options.name;
  const sink::RecordFormat format = record_format(context);
  if (kind == "video" && source.is_private) {
    throw HttpError(403, std::string(private_video_refusal));
  }
  if (kind == "video") {
    return stream_response(context.viewers.video.add(source.packets, name, format, source.privacy));
  }
  return stream_response(
      context.viewers.pictures.add({{name}, size, live_picture_interval}, format));
}

Response thumbnails(const Request& request, const Context& context) {
  PictureRequest pictures{.size = request.number("size", 480, least_size, 640),
                          .interval = thumbnail_interval};
  for (const auto& [name, value] : request.query) {
    if (name == "source") {
      pictures.sources.push_back(value);
    }
  }
  if (pictures.sources.empty() || pictures.sources.size() > most_thumbnails) {
    throw HttpError(400, fmt::format("source: expected from 1 to {} names, got {}", most_thumbnails,
                                     pictures.sources.size()));
  }
  return stream_response(context.viewers.pictures.add(pictures, record_format(context)));
}

// No frame is kept for this, since that would take one from the pool for every camera.
Response snapshot(const Request& request, const Context& context) {
  const int size = read_size(request);
  const pipeline::SourceStatus source = find_camera(request, context);
  if (source.state != result::SourceState::running) {
    throw HttpError(503,
                    fmt::format("that camera has no picture: it is {}", to_string(source.state)));
  }
  const std::shared_ptr<Stream> stream = context.viewers.pictures.add(
      {.sources = {source.options.name}, .size = size, .form = PictureForm::one_jpeg},
      record_format(context));
  wait_for(snapshot_wait, [&] { return !stream->is_open() || shutting_down(); });
  stream->finish();
  const std::vector<Stream::Chunk> chunks = stream->take().chunks;
  if (chunks.empty()) {
    throw HttpError(503, "that camera has given no picture; try again");
  }
  return {.content_type = "image/jpeg", .body = *chunks.front()};
}

Response motion_jpeg(const Request& request, const Context& context) {
  const int size = read_size(request);
  const std::chrono::milliseconds interval(1000 / request.number("fps", 10, 1, most_stream_fps));
  const pipeline::SourceStatus source = find_camera(request, context);
  return {.content_type = motion_jpeg_type(),
          .stream = context.viewers.pictures.add(
              {{source.options.name}, size, interval, PictureForm::motion_jpeg},
              record_format(context))};
}

Response count_viewers(const Request& /*request*/, const Context& context) {
  const ViewerSink& viewers = context.viewers;
  return json_response(fmt::format(R"({{"video":{},"pictures":{},"limit":{},"pictures_made":{}}})",
                                   viewers.video.count(), viewers.pictures.count(), most_viewers,
                                   viewers.pictures.pictures_made()));
}

Response evidence(const Request& request, const Context& context) {
  return serve_evidence(request, evidence_folder(context));
}

Response saved_evidence(const Request& request, const Context& context) {
  return list_saved_evidence(request, evidence_folder(context));
}

}  // namespace saccade::server::page
