#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sink/losses.h"
#include "sink/sink.h"
#include "video/mp4/annotator.h"

namespace saccade::sink {

// A source that has been restarted must not be given the file that it had.
using AnnotatorFactory =
    std::function<std::unique_ptr<video::Annotator>(const Source&, bool restarted)>;

// One annotated video for each source, each drawn and encoded on a thread of its own. A video's
// fault is logged at once and leaves the others alone; close() then throws.
class AnnotationSink : public Sink {
 public:
  // For the sources with these names. The factory is called on those threads. Once the videos of
  // them all have failed, nothing is left to write and the sink fails as a whole.
  AnnotationSink(AnnotatorFactory factory, std::set<std::string> sources);
  ~AnnotationSink() override;

  bool needs_pictures() const override { return true; }
  Turn turn() const override { return Turn::media; }
  std::optional<std::string> take_loss(const Source& source) override;
  void write(const FrameResult& result) override;
  void end(const SourceEnd& end) override;
  void close() override;

 private:
  class Video;

  [[noreturn]] void fail() const;

  AnnotatorFactory factory_;
  std::set<std::string> waiting_;  // Sources that have given no frame yet.
  std::set<std::string> started_;
  std::size_t videos_;  // One for each source, and one for each restart.
  std::atomic<std::size_t> failures_ = 0;
  Losses<std::size_t> losses_;
  std::map<std::size_t, std::unique_ptr<Video>> open_;
  std::vector<std::unique_ptr<Video>> ending_;
};

}  // namespace saccade::sink
