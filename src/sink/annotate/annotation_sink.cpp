#include "sink/annotate/annotation_sink.h"

#include <exception>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/threads/task_thread.h"
#include "sink/annotate/concealing.h"
#include "sink/annotate/drawing.h"

namespace saccade::sink {

class AnnotationSink::Video {
 public:
  Video(AnnotationSink& owner, std::size_t source, bool restarted)
      : owner_(owner), source_(source), restarted_(restarted) {}
  ~Video() { end(nullptr); }
  Video(const Video&) = delete;
  Video& operator=(const Video&) = delete;

  void write(const FrameResult& result) {
    thread_.post({[this, own = std::make_shared<const FrameResult>(result)] {
      attempt([&] { draw(own); });
    }});
  }

  // The token lasts until the file is closed, which bounds how many encoders are open.
  void end(InFlightToken token) {
    thread_.post({.run = [this] { attempt([&] { finish(); }); }, .token = std::move(token)});
    thread_.close();
  }

  bool finished() const { return thread_.idle(); }

 private:
  void draw(const std::shared_ptr<const FrameResult>& result) {
    if (!annotator_) {
      annotator_ = owner_.factory_(*result->source, restarted_);
    }
    annotator_->write(result->frame, [result](const BgraView& image) {
      conceal(image, *result);
      draw_frame(image, *result);
    });
  }

  void finish() {
    if (annotator_) {
      annotator_->finish();
      annotator_.reset();
    }
  }

  template <typename Step>
  void attempt(const Step& step) {
    if (failed_) {
      return;
    }
    try {
      step();
    } catch (const std::exception& error) {
      log::error("{}", error.what());
      failed_ = true;
      annotator_.reset();
      owner_.losses_.note(source_, error.what());
      ++owner_.failures_;
    }
  }

  AnnotationSink& owner_;
  const std::size_t source_;
  const bool restarted_;
  std::unique_ptr<video::Annotator> annotator_;
  bool failed_ = false;
  TaskThread thread_;
};

AnnotationSink::AnnotationSink(AnnotatorFactory factory, std::set<std::string> sources)
    : factory_(std::move(factory)), waiting_(std::move(sources)), videos_(waiting_.size()) {}

AnnotationSink::~AnnotationSink() = default;

void AnnotationSink::write(const FrameResult& result) {
  if (failures_ == videos_) {
    fail();
  }
  const Source& source = *result.source;
  auto video = open_.find(source.id);
  if (video == open_.end()) {
    const bool restarted = started_.contains(source.name);
    // A source that came later has no file.
    if (!restarted && !started_.insert(waiting_.extract(source.name)).inserted) {
      return;
    }
    videos_ += restarted ? 1 : 0;
    video = open_.emplace(source.id, std::make_unique<Video>(*this, source.id, restarted)).first;
  }
  video->second->write(result);
}

void AnnotationSink::end(const SourceEnd& end) {
  std::erase_if(ending_, [](const std::unique_ptr<Video>& video) { return video->finished(); });
  if (auto entry = open_.extract(end.source->id)) {
    entry.mapped()->end(end.token);
    ending_.push_back(std::move(entry.mapped()));
  }
}

std::optional<std::string> AnnotationSink::take_loss(const Source& source) {
  return losses_.take(source.id);
}

void AnnotationSink::close() {
  open_.clear();
  ending_.clear();
  if (failures_ > 0) {
    fail();
  }
}

void AnnotationSink::fail() const {
  throw Error(
      fmt::format("{} of {} annotated videos could not be written", failures_.load(), videos_));
}

}  // namespace saccade::sink
