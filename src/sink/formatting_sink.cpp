#include "sink/formatting_sink.h"

#include <array>
#include <utility>

#include "base/log.h"
#include "sink/csv.h"

namespace saccade::sink {
namespace {

constexpr RecordTypes frames_alone{.run = false, .event = false, .source = false, .model = false};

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
      daemon_(daemon),
      origins_(std::move(origins)) {
  if (csv_) {
    opening_ = options.path.empty() ? "" : byte_order_mark;
    opening_ += csv_header(!run.classifiers.empty());
  }
  describe_run();
}

void FormattingSink::write(const FrameResult& result) {
  if (csv_ && !result.detections.empty()) {
    if (run_.classifiers.empty() && !result.traits.empty() && !std::exchange(warned_, true)) {
      log::warning(
          "a CSV output that was opened without classifiers has no column for attributes; give it "
          "a new path to get one");
    }
    append_rows(text_, result, format_.labels_of(result), !run_.classifiers.empty());
    pass_on(RecordType::frame, result.source.get(), result.hold, std::ssize(result.detections));
  } else if (!csv_ && types_.frame) {
    format_.append_frame(text_, result);
    pass_on(RecordType::frame, result.source.get(), result.hold);
  }
  pass_events_on(*result.source, result.events, result.hold);
}

void FormattingSink::change(const SourceChange& change) {
  pass_events_on(*change.source, change.events, nullptr);
  if (types_.source) {
    RecordFormat::append_change(text_, change);
    pass_on(RecordType::source, change.source.get(), nullptr);
  }
}

void FormattingSink::end(const SourceEnd& end) {
  pass_events_on(*end.source, end.events, end.hold);
  if (types_.source) {
    RecordFormat::append_end(text_, end);
    add_members(text_, source_members(origins_.get(), end.source->name));
    pass_on(RecordType::source, end.source.get(), end.hold);
  }
}

void FormattingSink::change_model(const Model& model) {
  run_.model_name = model.name;
  run_.model_sha256 = model.sha256;
  describe_run();
  if (types_.model) {
    RecordFormat::append_model(text_, model);
    pass_on(RecordType::model, nullptr, nullptr);
  }
}

void FormattingSink::describe_run() {
  if (types_.run) {
    opening_.clear();
    RecordFormat(run_).append_run(opening_);
    add_members(opening_, daemon_ ? R"(,"daemon":true)" : run_members(origins_.get()));
  }
}

void FormattingSink::pass_on(RecordType type, const Source* source, const Hold& hold,
                             std::int64_t count) {
  const Hold none;
  take({type, source, text_, count},
       source != nullptr && source->when_full == WhenFull::drop ? none : hold);
  text_.clear();
}

void FormattingSink::pass_events_on(const Source& source, const std::vector<track::Event>& events,
                                    const Hold& hold) {
  if (!types_.event) {
    return;
  }
  for (const track::Event& event : events) {
    RecordFormat::append_event(text_, source, event);
    pass_on(RecordType::event, &source, hold);
  }
}

}  // namespace saccade::sink
