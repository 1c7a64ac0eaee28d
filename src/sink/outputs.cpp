#include "sink/outputs.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/log.h"

namespace saccade::sink {
namespace {

auto end_in_turn(Sink::Turn turn, const SourceEnd& end) {
  return [turn, &end](Sink& sink) {
    if (sink.turn() == turn) {
      sink.end(end);
    }
  };
}

void fail_for(const std::optional<std::string>& loss, SourceEnd& end) {
  if (loss && end.state == SourceState::done && end.source->when_full == WhenFull::wait) {
    end.state = SourceState::failed;
    end.cause = "an output lacks some of it: " + *loss;
    log::error("{}: {}", end.source->name, end.cause);
  }
}

}  // namespace

template <typename Call>
void Outputs::for_each(const Call& call) {
  for (std::shared_ptr<Sink>& sink : sinks_) {
    try {
      call(*sink);
    } catch (const std::exception& error) {
      log::error("{}", error.what());
      ++failures_;
      lost_a_keeper_ = lost_a_keeper_ || sink->keeps_results();
      if (sink->turn() != Sink::Turn::last) {
        fail_files(error.what());
      }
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

void Outputs::fail_files(std::string cause) {
  if (!files_fault_) {
    files_fault_ = std::move(cause);
  }
}

void Outputs::add(std::shared_ptr<Sink> sink) {
  sinks_.push_back(std::move(sink));
}

void Outputs::remove(const Sink& sink) {
  // What it reports as it closes says nothing about later files.
  const std::optional<std::string> fault_before = files_fault_;
  for_each([&](Sink& each) {
    if (&each == &sink) {
      each.close();
    }
  });
  files_fault_ = fault_before;
  std::erase_if(sinks_, [&](const std::shared_ptr<Sink>& each) { return each.get() == &sink; });
}

void Outputs::name_evidence(const Source& source, result::Event& event, const Frame* frame) {
  for_each([&](Sink& sink) { sink.name_evidence(source, event, frame); });
}

void Outputs::change(const SourceChange& change) {
  for_each([&](Sink& sink) { sink.change(change); });
}

void Outputs::change_model(const ModelInfo& model) {
  for_each([&](Sink& sink) { sink.change_model(model); });
}

void Outputs::write(FrameRecords records) {
  for_each([&](Sink& sink) { sink.write_records(records.result(), records); });
  forms_ = records.asked_for();
}

void Outputs::end(SourceEnd end) {
  end_media(end);
  end_records(end);
}

void Outputs::end_media(const SourceEnd& end) {
  for_each(end_in_turn(Sink::Turn::media, end));
}

void Outputs::end_records(SourceEnd& end) {
  take_losses(Sink::Turn::media, end);
  for_each(end_in_turn(Sink::Turn::spool, end));
  take_losses(Sink::Turn::spool, end);
  for_each(end_in_turn(Sink::Turn::last, end));
}

void Outputs::take_losses(Sink::Turn turn, SourceEnd& end) {
  for_each([&](Sink& sink) {
    if (sink.turn() == turn) {
      fail_for(sink.take_loss(*end.source), end);
    }
  });
  fail_for(files_fault_, end);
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
