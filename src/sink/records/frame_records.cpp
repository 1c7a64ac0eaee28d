#include "sink/records/frame_records.h"

#include "sink/records/csv.h"

namespace saccade::sink {

std::vector<std::string> format_events(const Source& source,
                                       const std::vector<result::Event>& events) {
  std::vector<std::string> lines;
  for (const result::Event& event : events) {
    RecordFormat::append_event(lines.emplace_back(), source, event);
  }
  return lines;
}

FrameRecords::FrameRecords(const FrameResult& result, Forms ahead) : result_(result) {
  for (std::size_t form = 0; form < ahead.size(); ++form) {
    if (ahead[form] && result.model) {
      frame(static_cast<Form>(form), RecordFormat({}));
    }
  }
  asked_for_.reset();
}

const std::string& FrameRecords::frame(Form form, const RecordFormat& format) {
  asked_for_.set(static_cast<std::size_t>(form));
  std::optional<std::string>& text = frames_.at(static_cast<std::size_t>(form));
  if (!text && form == Form::json) {
    format.append_frame(text.emplace(), result_);
  } else if (!text) {
    append_rows(text.emplace(), result_, format.labels_of(result_),
                {.attributes = form == Form::csv_with_attributes || form == Form::csv_with_both,
                 .speed = form == Form::csv_with_speed || form == Form::csv_with_both});
  }
  return *text;
}

const std::vector<std::string>& FrameRecords::events() {
  if (events_.empty()) {
    events_ = format_events(*result_.source, result_.events);
  }
  return events_;
}

}  // namespace saccade::sink
