#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "server/extension.h"
#include "server/page/assets.h"
#include "server/page/evidence_files.h"
#include "server/page/messages.h"
#include "server/page/picture_viewers.h"
#include "server/page/video_viewers.h"
#include "service/service.h"

namespace saccade::server {
namespace page {
namespace {

constexpr std::size_t most_thumbnails = 64;
constexpr std::chrono::milliseconds thumbnail_interval{2000};
constexpr std::chrono::milliseconds live_picture_interval{100};

PictureViewers::Scale make_scale() {
  return [snapshotter = std::make_shared<video::Snapshotter>()](
             const Frame& frame, int size, const std::optional<gpu::Device>& device) {
    return snapshotter->take(frame, size, device);
  };
}

class ViewerSink : public sink::Sink {
 public:
  bool keeps_results() const override { return false; }

  void write(const sink::FrameResult& result) override {
    video.write(result);
    pictures.write(result);
  }

  void end(const sink::SourceEnd& end) override { video.end(*end.source); }

  void close() override {
    video.close();
    pictures.close();
  }

  VideoViewers video;
  PictureViewers pictures{make_scale()};
};

int read_size(const Request& request, int usual, int most) {
  constexpr int least = 64;
  const std::string text = request.parameter("size").value_or(std::to_string(usual));
  int size = 0;
  const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (stop != text.data() + text.size() || fault != std::errc() || size < least || size > most) {
    throw HttpError(400, fmt::format("size: expected a whole number from {} to {}", least, most));
  }
  return size;
}

pipeline::SourceStatus find_source(const service::Service& service, const Request& request) {
  const std::optional<std::string> name = request.parameter("source");
  if (!name) {
    throw HttpError(400, "source: expected a source's name");
  }
  for (pipeline::SourceStatus& source : service.sources()) {
    if (source.options.name == *name) {
      return std::move(source);
    }
  }
  throw HttpError(404, "there is no source of that name");
}

bool is_open_camera(const pipeline::SourceStatus& source) {
  using enum sink::SourceState;
  return source.is_camera && source.packets && source.state != done && source.state != failed &&
         source.state != stopped;
}

Response stream_response(std::shared_ptr<Stream> stream) {
  // The header keeps nginx from holding messages back.
  return {.content_type = "application/octet-stream",
          .headers = {{"X-Accel-Buffering", "no"}},
          .stream = std::move(stream)};
}

class Page : public Extension {
 public:
  explicit Page(const Host& host) : host_(host) {}

  std::shared_ptr<sink::Sink> sink() override { return viewers_; }

  std::optional<Response> handle_public(const Request& request) override {
    std::optional<Response> asset = serve_asset(request);
    if (asset) {
      check_parameters(request, "");
    }
    return asset;
  }

  std::optional<Response> handle(const Request& request) override {
    const Route* route = find_route(request.path);
    if (route == nullptr) {
      return std::nullopt;
    }
    if (request.method != "GET") {
      Response refusal = error_response(405, "this path takes only GET");
      refusal.headers.emplace_back("Allow", "GET, HEAD");
      return refusal;
    }
    check_parameters(request, route->parameters);
    return (this->*route->handler)(request);
  }

  void detach() override { viewers_->close(); }

 private:
  struct Route {
    std::string_view path;
    std::string_view parameters;
    Response (Page::*handler)(const Request&) const;
  };

  static const Route* find_route(std::string_view path) {
    static constexpr Route routes[] = {
        {"/api/v1/live", "source, format, size", &Page::live},
        {"/api/v1/thumbnails", "source, size", &Page::thumbnails},
        {"/api/v1/viewers", "", &Page::viewers},
        {"/api/v1/evidence", "path", &Page::evidence},
        {"/api/v1/evidence/saved", "path", &Page::saved_evidence},
    };
    const Route* found = std::ranges::find(routes, path, &Route::path);
    return found == std::end(routes) ? nullptr : found;
  }

  std::shared_ptr<service::Service> ready_service() const {
    std::shared_ptr<service::Service> service = host_.service();
    if (!service) {
      throw HttpError(503, "not ready: the model is loading, or the run is ending");
    }
    return service;
  }

  Response live(const Request& request) const {
    const std::string kind = request.parameter("format").value_or("video");
    if (kind != "video" && kind != "pictures") {
      throw HttpError(400, "format: expected video or pictures");
    }
    const int size = read_size(request, 1280, 1920);
    const auto service = ready_service();
    const pipeline::SourceStatus source = find_source(*service, request);
    if (!is_open_camera(source)) {
      throw HttpError(404, "that source is a file, or has ended: only a camera has a live view");
    }
    const std::string& name = source.options.name;
    const sink::RecordFormat format(service->status().run);
    if (kind == "video") {
      return stream_response(viewers_->video.add(source.packets, name, format));
    }
    return stream_response(viewers_->pictures.add({{name}, size, live_picture_interval}, format));
  }

  Response thumbnails(const Request& request) const {
    PictureRequest pictures{.size = read_size(request, 480, 640), .interval = thumbnail_interval};
    for (const auto& [name, value] : request.query) {
      if (name == "source") {
        pictures.sources.push_back(value);
      }
    }
    if (pictures.sources.empty() || pictures.sources.size() > most_thumbnails) {
      throw HttpError(400, fmt::format("source: expected from 1 to {} names, got {}",
                                       most_thumbnails, pictures.sources.size()));
    }
    const sink::RecordFormat format(ready_service()->status().run);
    return stream_response(viewers_->pictures.add(pictures, format));
  }

  Response viewers(const Request& /*request*/) const {
    return json_response(fmt::format(
        R"({{"video":{},"pictures":{},"limit":{},"pictures_made":{}}})", viewers_->video.count(),
        viewers_->pictures.count(), most_viewers, viewers_->pictures.pictures_made()));
  }

  std::filesystem::path evidence_folder() const {
    return sink::evidence_folder(host_.config()->evidence, host_.state_folder());
  }

  Response evidence(const Request& request) const {
    return serve_evidence(request, evidence_folder());
  }

  Response saved_evidence(const Request& request) const {
    return list_saved_evidence(request, evidence_folder());
  }

  const Host& host_;
  const std::shared_ptr<ViewerSink> viewers_ = std::make_shared<ViewerSink>();
};

}  // namespace
}  // namespace page

std::unique_ptr<Extension> make_page(const Host& host) {
  return std::make_unique<page::Page>(host);
}

}  // namespace saccade::server
