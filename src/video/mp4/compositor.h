#pragma once

#include <memory>
#include <string>

#include "video/image/fetcher.h"
#include "video/mp4/annotator.h"
#include "video/mp4/mp4_writer.h"
#include "video/mp4/renderer.h"

namespace saccade::video {

// Turns frames into the pictures of an annotated video, one at a time: fetches each, draws on it
// and converts it for the encoder. An Annotator has several, to work on frames side by side.
class Compositor {
 public:
  // The options must outlive it. `name` is that of its row in the timeline.
  Compositor(const AnnotatorOptions& options, VideoSize size, std::string name);

  // The result is valid until the next call.
  AVFrame& compose(const Frame& frame, const Annotator::Overlay& overlay);

 private:
  Picture on_host(const Frame& frame);

  const AnnotatorOptions& options_;
  const VideoSize size_;
  const Row row_;
  std::unique_ptr<Fetcher> fetcher_;
  Renderer renderer_;
  AvFrame canvas_;
  Scaler scaler_{Scaler::Quality::quick};
  AvFrame converted_;
};

}  // namespace saccade::video
