#include "sink/outputs.h"

#include <algorithm>
#include <exception>

#include "base/log.h"

namespace saccade::sink {

template <typename Call>
void Outputs::for_each(const Call& call) {
  for (std::shared_ptr<Sink>& sink : sinks_) {
    try {
      call(*sink);
    } catch (const std::exception& error) {
      log::error("{}", error.what());
      ++failures_;
      lost_a_keeper_ = lost_a_keeper_ || sink->keeps_results();
      sink.reset();
    }
  }
  std::erase(sinks_, nullptr);
}

void Outputs::add(const std::function<std::unique_ptr<Sink>()>& make) {
  try {
    sinks_.push_back(make());
  } catch (const std::exception& error) {
    count_failure(error);
  }
}

void Outputs::count_failure(const std::exception& error) {
  log::error("{}", error.what());
  ++failures_;
  lost_a_keeper_ = true;
}

void Outputs::add(std::shared_ptr<Sink> sink) {
  sinks_.push_back(std::move(sink));
}

void Outputs::remove(const Sink& sink) {
  for_each([&](Sink& each) {
    if (&each == &sink) {
      each.close();
    }
  });
  std::erase_if(sinks_, [&](const std::shared_ptr<Sink>& each) { return each.get() == &sink; });
}

void Outputs::name_evidence(const Source& source, track::Event& event) {
  for_each([&](Sink& sink) { sink.name_evidence(source, event); });
}

void Outputs::change(const SourceChange& change) {
  for_each([&](Sink& sink) { sink.change(change); });
}

void Outputs::change_model(const Model& model) {
  for_each([&](Sink& sink) { sink.change_model(model); });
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

bool Outputs::has(const Sink& sink) const {
  return std::ranges::any_of(sinks_, [&](const auto& each) { return each.get() == &sink; });
}

bool Outputs::needs_pictures() const {
  return std::ranges::any_of(sinks_, &Sink::needs_pictures);
}

bool Outputs::needs_packets() const {
  return std::ranges::any_of(sinks_, &Sink::needs_packets);
}

bool Outputs::any_alive() const {
  return !lost_a_keeper_ || std::ranges::any_of(sinks_, &Sink::keeps_results);
}

}  // namespace saccade::sink
