#include "sink/outputs.h"

#include <algorithm>
#include <exception>

#include "base/log.h"

namespace saccade::sink {

template <typename Call>
void Outputs::for_each(const Call& call) {
  for (std::unique_ptr<Sink>& sink : sinks_) {
    try {
      call(*sink);
    } catch (const std::exception& error) {
      log::error("{}", error.what());
      ++failures_;
      sink.reset();
    }
  }
  std::erase(sinks_, nullptr);
}

void Outputs::add(const std::function<std::unique_ptr<Sink>()>& make) {
  try {
    sinks_.push_back(make());
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    ++failures_;
  }
}

void Outputs::write(const FrameResult& result) {
  for_each([&](Sink& sink) { sink.write(result); });
}

void Outputs::end(const SourceEnd& end) {
  for_each([&](Sink& sink) { sink.end(end); });
}

void Outputs::flush() {
  for_each([](Sink& sink) { sink.flush(); });
}

void Outputs::close() {
  for_each([](Sink& sink) { sink.close(); });
  sinks_.clear();
}

bool Outputs::needs_pictures() const {
  return std::any_of(sinks_.begin(), sinks_.end(),
                     [](const std::unique_ptr<Sink>& sink) { return sink->needs_pictures(); });
}

}  // namespace saccade::sink
