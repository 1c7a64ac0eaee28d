#include "embed/callback_sink.h"

#include <utility>

#include "embed/translation.h"

namespace saccade::embed {

CallbackSink::CallbackSink(Callbacks callbacks, Owner owner)
    : callbacks_(std::move(callbacks)), owner_(std::move(owner)) {}

// The token bounds the queue: a source gets no further ahead while its results wait here.
template <typename Result>
void CallbackSink::post(const std::function<void(const Result&)>& callback, Result result,
                        result::InFlightToken token) {
  if (callback) {
    post([&callback, result = std::move(result), token = std::move(token)] { callback(result); });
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

void CallbackSink::post_events(const result::Source& source,
                               const std::vector<result::Event>& events,
                               const result::InFlightToken& token) {
  for (const result::Event& event : events) {
    post(callbacks_.on_event, translate(source, event), token);
  }
}

void CallbackSink::write(const result::FrameResult& result) {
  if (callbacks_.on_frame) {
    post(callbacks_.on_frame, translate(result, labels_), result.token);
  }
  post_events(*result.source, result.events, result.token);
}

void CallbackSink::change(const result::SourceChange& change) {
  post_events(*change.source, change.events, nullptr);
  post(callbacks_.on_source, translate(change), nullptr);
}

void CallbackSink::end(const result::SourceEnd& end) {
  post_events(*end.source, end.events, end.token);
  // One task, so that nobody sees the pipeline idle before the host has added its next source.
  post([this, source = end.source, update = translate(end), token = end.token] {
    owner_.source_ended(*source);
    if (callbacks_.on_source) {
      callbacks_.on_source(update);
    }
  });
}

}  // namespace saccade::embed
