#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "sink/records/records.h"

namespace saccade::sink {

// A line for each event.
std::vector<std::string> format_events(const Source& source,
                                       const std::vector<result::Event>& events);

// One result's records, which all the sinks share. Each is formatted when it is first asked for,
// and only then. It refers to the result, which must outlive it.
class FrameRecords {
 public:
  enum class Form { json, csv, csv_with_attributes, csv_with_speed, csv_with_both };
  using Forms = std::bitset<5>;

  // It formats the frame in those forms at once, if the result has its own model for the labels.
  explicit FrameRecords(const FrameResult& result, Forms ahead = {});

  const FrameResult& result() const { return result_; }

  // In CSV it may be empty.
  const std::string& frame(Form form, const RecordFormat& format);

  // Not before the events have their ids and evidence.
  const std::vector<std::string>& events();

  // The forms that frame() was called for.
  Forms asked_for() const { return asked_for_; }

 private:
  const FrameResult& result_;
  std::array<std::optional<std::string>, Forms().size()> frames_;
  std::vector<std::string> events_;
  Forms asked_for_;
};

}  // namespace saccade::sink
