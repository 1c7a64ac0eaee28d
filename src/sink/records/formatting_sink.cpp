#include "sink/records/formatting_sink.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "sink/records/csv.h"

namespace saccade::sink {
namespace {

constexpr RecordTypes frames_alone{.run = false, .event = false, .source = false, .model = false};

FrameRecords::Form csv_form_of(const RunInfo& run) {
  using Form = FrameRecords::Form;
  if (run.classifiers.empty()) {
    return run.has_speeds ? Form::csv_with_speed : Form::csv;
  }
  return run.has_speeds ? Form::csv_with_both : Form::csv_with_attributes;
}

// Null when the run's columns hold all that the objects have.
const char* missing_column(const RunInfo& run, const FrameResult& result) {
  for (const result::Object& object : result.objects) {
    if (run.classifiers.empty() && !object.attributes.empty()) {
      return "classifiers has no column for attributes";
    }
    if (!run.has_speeds && object.speed) {
      return "a source's `ground` has no column for speed";
    }
  }
  return nullptr;
}

}  // namespace

std::string_view to_string(RecordType type) {
  constexpr std::array names{"run", "frame", "event", "source", "model"};
  return names.at(static_cast<std::size_t>(type));
}

void add_members(std::string& text, std::string_view members) {
  text.insert(text.rfind('}'), members);
}

FormattingSink::FormattingSink(const SinkOptions& options, const RunInfo& run, bool daemon,
                               std::shared_ptr<const Origins> origins)
    : csv_(options.is_csv()),
      types_(csv_ ? frames_alone : options.record_types()),
      format_(run),
      run_(run),
      run_members_(daemon ? R"(,"daemon":true)" : run_members(origins.get(), options)),
      origins_(std::move(origins)) {
  if (csv_) {
    opening_ = options.path.empty() ? "" : byte_order_mark;
    opening_ += csv_header({!run.classifiers.empty(), run.has_speeds});
  }
  describe_run();
}

void FormattingSink::write(const FrameResult& result) {
  FrameRecords records(result);
  write_records(result, records);
}

void FormattingSink::write_records(const FrameResult& result, FrameRecords& records) {
  using Form = FrameRecords::Form;
  const Form csv_form = csv_form_of(run_);
  if (csv_ && !records.frame(csv_form, format_).empty()) {
    if (const char* lack = warned_ ? nullptr : missing_column(run_, result)) {
      warned_ = true;
      log::warning("a CSV output that was opened without {}; give it a new path to get one", lack);
    }
    pass_on({RecordType::frame, result.source.get(), records.frame(csv_form, format_),
             std::ssize(result.objects)},
            result.token);
  } else if (!csv_ && types_.frame) {
    pass_on({RecordType::frame, result.source.get(), records.frame(Form::json, format_)},
            result.token);
  }
  if (types_.event) {
    pass_events_on(*result.source, records.events(), result.token);
  }
}

void FormattingSink::change(const SourceChange& change) {
  if (types_.event) {
    pass_events_on(*change.source, format_events(*change.source, change.events), nullptr);
  }
  if (types_.source) {
    std::string text;
    RecordFormat::append_change(text, change);
    pass_on({RecordType::source, change.source.get(), text}, nullptr);
  }
}

void FormattingSink::end(const SourceEnd& end) {
  if (types_.event) {
    pass_events_on(*end.source, format_events(*end.source, end.events), end.token);
  }
  if (types_.source) {
    std::string text;
    RecordFormat::append_end(text, end);
    add_members(text, source_members(origins_.get(), end.source->name));
    pass_on({RecordType::source, end.source.get(), text}, end.token);
  }
}

void FormattingSink::change_model(const ModelInfo& model) {
  run_.model_name = model.name;
  run_.model_sha256 = model.sha256;
  describe_run();
  if (types_.model) {
    std::string text;
    RecordFormat::append_model(text, model);
    pass_on({RecordType::model, nullptr, text}, nullptr);
  }
}

void FormattingSink::describe_run() {
  if (types_.run) {
    opening_.clear();
    RecordFormat(run_).append_run(opening_);
    add_members(opening_, run_members_);
  }
}

void FormattingSink::pass_on(const Record& record, const InFlightToken& token) {
  const InFlightToken none;
  take(record,
       record.source != nullptr && record.source->when_full == WhenFull::drop ? none : token);
}

void FormattingSink::pass_events_on(const Source& source, const std::vector<std::string>& events,
                                    const InFlightToken& token) {
  for (const std::string& event : events) {
    pass_on({RecordType::event, &source, event}, token);
  }
}

}  // namespace saccade::sink
