#include "embed/callback_sink.h"

#include <utility>

#include "embed/translation.h"

namespace saccade::embed {

CallbackSink::CallbackSink(Callbacks callbacks, Owner owner)
    : callbacks_(std::move(callbacks)), owner_(std::move(owner)) {}

// The hold bounds the queue: a source gets no further ahead while its results wait here.
template <typename Result>
void CallbackSink::post(const std::function<void(const Result&)>& callback, Result result,
                        sink::Hold hold) {
  if (callback) {
    post([&callback, result = std::move(result), hold = std::move(hold)] { callback(result); });
  }
}

void CallbackSink::post(std::function<void()> call) {
  thread_.post({[this, call = std::move(call)] {
    try {
      call();
    } catch (...) {
      owner_.callback_failed();
      throw;
    }
  }});
}

void CallbackSink::post_events(const sink::Source& source, const std::vector<track::Event>& events,
                               const sink::Hold& hold) {
  for (const track::Event& event : events) {
    post(callbacks_.on_event, translate(source, event), hold);
  }
}

void CallbackSink::write(const sink::FrameResult& result) {
  if (callbacks_.on_frame) {
    post(callbacks_.on_frame, translate(result, labels_), result.hold);
  }
  post_events(*result.source, result.events, result.hold);
}

void CallbackSink::change(const sink::SourceChange& change) {
  post_events(*change.source, change.events, nullptr);
  post(callbacks_.on_source, translate(change), nullptr);
}

void CallbackSink::end(const sink::SourceEnd& end) {
  post_events(*end.source, end.events, end.hold);
  // One task, so that nobody sees the pipeline idle before the host has added its next source.
  post([this, source = end.source, update = translate(end), hold = end.hold] {
    owner_.source_ended(*source);
    if (callbacks_.on_source) {
      callbacks_.on_source(update);
    }
  });
}

}  // namespace saccade::embed
