#pragma once

#include "server/context.h"
#include "server/page/picture_viewers.h"
#include "server/page/video_viewers.h"
#include "sink/sink.h"

namespace saccade::server::page {

// Hands results to whoever watches. It is in the run even while nothing listens.
class ViewerSink : public sink::Sink {
 public:
  ViewerSink();

  bool keeps_results() const override { return false; }
  void write(const result::FrameResult& result) override;
  void end(const result::SourceEnd& end) override;
  void close() override;

  VideoViewers video;
  PictureViewers pictures;
};

// The handlers of the page's routes.
Response own_file(const Request& request, const Context& context);
Response live_view(const Request& request, const Context& context);
Response thumbnails(const Request& request, const Context& context);
Response snapshot(const Request& request, const Context& context);
Response motion_jpeg(const Request& request, const Context& context);
Response count_viewers(const Request& request, const Context& context);
Response evidence(const Request& request, const Context& context);
Response saved_evidence(const Request& request, const Context& context);

}  // namespace saccade::server::page
