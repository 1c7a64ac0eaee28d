#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "pipeline/stages/rule_totals.h"
#include "sink/outputs.h"

namespace saccade::pipeline {

struct WrittenCounts {
  std::int64_t frames = 0;
  std::int64_t still = 0;  // Among those frames.
  std::int64_t detections = 0;
  std::size_t done = 0;
  std::size_t failed = 0;
  std::size_t stopped = 0;
  std::int64_t events = 0;
  // Summed by name over the sources that have ended and the rules that were edited, for the first
  // 100 names.
  std::vector<result::RuleCounts> rules;
  ClassTotals by_class;
};

// Lets several threads take turns at the outputs. It gives events their ids, and counts what is
// written. Safe on any thread.
class ResultWriter {
 public:
  // The outputs are this object's alone until it is destroyed.
  ResultWriter(sink::Outputs& outputs, std::string run_id);

  void write(result::FrameResult& frame);
  void write(result::SourceChange& change);

  // A source's end comes in two steps. The sinks of pictures and videos get it first, with this
  // hold in place of its own. The second step may find that it has failed.
  void end_media(result::SourceEnd& end, result::InFlightToken token);
  void end_records(result::SourceEnd& end);

  void flush();

  // Calls that between two results.
  void change_outputs(const std::function<void(sink::Outputs&)>& change);

  bool any_alive() const { return any_alive_; }
  bool needs_pictures() const { return needs_pictures_; }
  bool needs_packets() const { return needs_packets_; }

  void add_to_totals(std::span<const result::RuleCounts> rules);
  void count_end(result::SourceState state);
  WrittenCounts counts() const;

 private:
  template <typename Use>
  void use_outputs(const Use& use);
  template <typename Step>
  void issue(Step& step, const Frame* frame = nullptr);

  sink::Outputs& outputs_;
  const std::string run_id_;
  std::atomic<bool> any_alive_;
  std::atomic<bool> needs_pictures_;
  std::atomic<bool> needs_packets_;
  std::mutex outputs_mutex_;
  mutable std::mutex counts_mutex_;
  WrittenCounts counts_;
};

}  // namespace saccade::pipeline
