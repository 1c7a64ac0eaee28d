#include "pipeline/stages/result_writer.h"

#include <fmt/core.h>

#include <utility>

namespace saccade::pipeline {

using result::SourceState;

ResultWriter::ResultWriter(sink::Outputs& outputs, std::string run_id)
    : outputs_(outputs),
      run_id_(std::move(run_id)),
      any_alive_(outputs.any_alive()),
      needs_pictures_(outputs.needs_pictures()),
      needs_packets_(outputs.needs_packets()) {}

template <typename Use>
void ResultWriter::use_outputs(const Use& use) {
  const std::lock_guard lock(outputs_mutex_);
  use();
  any_alive_ = outputs_.any_alive();
}

// With the outputs in hand.
template <typename Step>
void ResultWriter::issue(Step& step, const Frame* frame) {
  if (!step.events.empty() || !step.muted_events.empty()) {
    const std::lock_guard lock(counts_mutex_);
    counts_.by_class.add(step.events);
    counts_.by_class.add(step.muted_events);
  }
  for (result::Event& event : step.events) {
    {
      const std::lock_guard lock(counts_mutex_);
      event.id = fmt::format("{}-{}", run_id_, ++counts_.events);
    }
    outputs_.name_evidence(*step.source, event, frame);
  }
}

void ResultWriter::write(result::FrameResult& frame) {
  sink::FrameRecords records = outputs_.format(frame);
  use_outputs([&] {
    issue(frame, &frame.frame);
    outputs_.write(std::move(records));
  });
  const std::lock_guard lock(counts_mutex_);
  ++counts_.frames;
  counts_.still += frame.still ? 1 : 0;
  counts_.detections += std::ssize(frame.objects);
}

void ResultWriter::write(result::SourceChange& change) {
  use_outputs([&] {
    issue(change);
    outputs_.change(change);
  });
}

void ResultWriter::end_media(result::SourceEnd& end, result::InFlightToken token) {
  result::SourceEnd for_media = end;
  for_media.token = std::move(token);
  use_outputs([&] {
    issue(end);
    for_media.events = end.events;
    outputs_.end_media(for_media);
  });
}

void ResultWriter::end_records(result::SourceEnd& end) {
  use_outputs([&] { outputs_.end_records(end); });
}

void ResultWriter::flush() {
  use_outputs([&] { outputs_.flush(); });
}

void ResultWriter::change_outputs(const std::function<void(sink::Outputs&)>& change) {
  use_outputs([&] {
    change(outputs_);
    needs_pictures_ = outputs_.needs_pictures();
    needs_packets_ = outputs_.needs_packets();
  });
}

void ResultWriter::add_to_totals(std::span<const result::RuleCounts> rules) {
  const std::lock_guard lock(counts_mutex_);
  for (const result::RuleCounts& counts : rules) {
    add_by_name(counts_.rules, counts);
  }
}

void ResultWriter::count_end(SourceState state) {
  const std::lock_guard lock(counts_mutex_);
  counts_.done += state == SourceState::done ? 1 : 0;
  counts_.failed += state == SourceState::failed ? 1 : 0;
  counts_.stopped += state == SourceState::stopped ? 1 : 0;
}

WrittenCounts ResultWriter::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

}  // namespace saccade::pipeline
