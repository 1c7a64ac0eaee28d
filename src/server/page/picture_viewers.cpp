#include "server/page/picture_viewers.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/log.h"
#include "server/page/messages.h"
#include "sink/annotate/concealing.h"
#include "sink/annotate/drawing.h"

namespace saccade::server::page {

bool PictureViewers::Watch::wants_picture(Clock::time_point now) const {
  return due <= now && viewer->stream->is_open() && viewer->stream->backlog() <= allowed_backlog;
}

void PictureViewers::Viewer::send(const result::FrameResult& boxes, const std::string& jpeg) const {
  if (form == PictureForm::messages) {
    stream->push(picture_message(format, boxes, jpeg));
  } else if (form == PictureForm::motion_jpeg) {
    stream->push(motion_jpeg_part(jpeg));
  } else {
    stream->push(jpeg);
    stream->finish();
  }
}

void PictureViewers::Viewer::report(const std::string& source, std::string_view cause) const {
  if (form == PictureForm::messages) {
    stream->push(failure_message(source, cause));
  } else {
    log::warning("{}: no picture for a viewer: {}", source, cause);
    stream->finish();
  }
}

PictureViewers::PictureViewers(Scale scale) : scale_(std::move(scale)) {}

PictureViewers::~PictureViewers() {
  close();
}

std::shared_ptr<Stream> PictureViewers::add(const PictureRequest& request,
                                            sink::RecordFormat format) {
  const auto stream =
      request.form == PictureForm::messages ? make_message_stream() : std::make_shared<Stream>();
  const auto viewer = std::make_shared<const Viewer>(
      Viewer{stream, std::move(format), request.size, request.interval, request.form});
  const std::lock_guard lock(mutex_);
  if (closed_) {
    throw HttpError(503, "the run is ending");
  }
  forget_closed();
  if (viewers_.size() >= most_viewers) {
    throw HttpError(503,
                    fmt::format("too many viewers: the limit is {} of pictures", most_viewers));
  }
  const Clock::time_point now = Clock::now();
  for (const std::string& source : std::set(request.sources.begin(), request.sources.end())) {
    watches_.emplace(source, Watch{viewer, now});
  }
  viewers_.push_back(viewer);
  count_ = viewers_.size();
  look_again_soon();
  return viewer->stream;
}

void PictureViewers::write(const result::FrameResult& result) {
  if (count_ == 0 || !result.frame.buffer) {
    return;
  }
  const std::lock_guard lock(mutex_);
  std::optional<Clock::time_point> due;
  for (auto [watch, end] = watches_.equal_range(result.source->name); watch != end; ++watch) {
    if (watch->second.wants_picture(Clock::now())) {
      due = std::min(due.value_or(watch->second.due), watch->second.due);
    }
  }
  if (due) {
    enqueue(result, *due);
  }
}

void PictureViewers::end(const result::Source& source) {
  const std::lock_guard lock(mutex_);
  for (auto [watch, end] = watches_.equal_range(source.name); watch != end; ++watch) {
    if (const Viewer& viewer = *watch->second.viewer; viewer.form != PictureForm::messages) {
      viewer.stream->finish();
    }
  }
}

// A full queue keeps the sources that have waited longest. Otherwise cameras whose frames come
// together would be served in the same order each time, and the last of them never.
void PictureViewers::enqueue(const result::FrameResult& result, Clock::time_point due) {
  auto place = std::ranges::find(jobs_, result.source->name,
                                 [](const Job& job) -> auto& { return job.boxes.source->name; });
  if (place == jobs_.end() && jobs_.size() < most_waiting_frames) {
    place = jobs_.emplace(jobs_.end());
    thread_.post({[this] { serve(); }});
  } else if (place == jobs_.end()) {
    place = std::ranges::max_element(jobs_, {}, &Job::due);
    if (place->due <= due) {
      return;
    }
  }
  *place = {.boxes = result.without_pixels(), .frame = result.frame, .due = due};
}

void PictureViewers::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (const auto& viewer : viewers_) {
      viewer->stream->finish();
    }
    forget_closed();
    jobs_.clear();
  }
  thread_.post({[this] { scale_ = nullptr; }});
  thread_.finish();
}

void PictureViewers::forget_closed() {
  const auto is_closed = [](const auto& viewer) { return !viewer->stream->is_open(); };
  if (std::erase_if(viewers_, is_closed) > 0) {
    std::erase_if(watches_, [&](const auto& entry) { return is_closed(entry.second.viewer); });
    count_ = viewers_.size();
  }
}

PictureViewers::Viewers PictureViewers::claim_viewers(const std::string& source) {
  const Clock::time_point now = Clock::now();
  Viewers claimed;
  for (auto [entry, end] = watches_.equal_range(source); entry != end; ++entry) {
    Watch& watch = entry->second;
    if (watch.wants_picture(now)) {
      // Keeping to the beat holds the rate, though frames come a little after they are due.
      watch.due = std::max(watch.due + watch.viewer->interval, now + watch.viewer->interval / 2);
      claimed.push_back(watch.viewer);
    }
  }
  return claimed;
}

// Viewers that have left must be forgotten even while no frame comes.
void PictureViewers::look_again_soon() {
  if (!viewers_.empty()) {
    thread_.set_alarm(Clock::now() + std::chrono::milliseconds(500), [this] { serve(); });
  }
}

std::optional<PictureViewers::Job> PictureViewers::take_job() {
  const std::lock_guard lock(mutex_);
  forget_closed();
  look_again_soon();
  if (jobs_.empty()) {
    return std::nullopt;
  }
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  job.viewers = claim_viewers(job.boxes.source->name);
  return job;
}

void PictureViewers::send(Job& job) {
  constexpr int quality = 75;
  std::map<int, video::Image> images;
  for (const auto& viewer : job.viewers) {
    if (!images.contains(viewer->size)) {
      images[viewer->size] = scale_(job.frame, viewer->size, job.boxes.source->device);
      ++pictures_made_;
    }
  }
  job.frame = {};
  for (auto& [size, image] : images) {
    sink::conceal(image.view(), job.boxes);
    for (const bool drawn : {false, true}) {
      Viewers takers;
      for (const auto& viewer : job.viewers) {
        if (viewer->size == size && viewer->wants_drawing() == drawn) {
          takers.push_back(viewer);
        }
      }
      if (takers.empty()) {
        continue;
      }
      if (drawn) {
        sink::draw_frame(image.view(), job.boxes);
      }
      const std::string jpeg = video::encode_jpeg(image, quality);
      for (const auto& viewer : takers) {
        viewer->send(job.boxes, jpeg);
      }
    }
  }
}

void PictureViewers::serve() noexcept {
  if (std::optional<Job> job = take_job()) {
    try {
      send(*job);
    } catch (const std::exception& error) {
      for (const auto& viewer : job->viewers) {
        viewer->report(job->boxes.source->name, error.what());
      }
    }
  }
}

}  // namespace saccade::server::page
