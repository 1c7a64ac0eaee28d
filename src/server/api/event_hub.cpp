#include "server/api/event_hub.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <sstream>

#include "base/encoding/json.h"
#include "base/text.h"

namespace saccade::server {
namespace {

using sink::RecordFormat;

constexpr std::size_t backlog_limit = 4'000'000;

RecordType read_type(std::string_view word) {
  constexpr std::array<std::string_view, 5> names{"event", "source", "frame", "model", "run"};
  const auto* found = std::ranges::find(names, lower_case(trim(word)));
  if (found == names.end()) {
    throw HttpError(400, fmt::format("types: expected event, source, frame, model or run, got {}",
                                     word.substr(0, 40)));
  }
  return static_cast<RecordType>(found - names.begin());
}

// The source itself would keep a removed camera's packets alive.
std::shared_ptr<const result::Source> light_copy(const result::Source& source) {
  return std::make_shared<const result::Source>(result::Source{
      .id = source.id, .name = source.name, .tags = source.tags, .when_full = source.when_full});
}

}  // namespace

bool RecordFilter::takes(RecordType type, std::string_view source) const {
  return types.contains(type) && (sources.empty() || source.empty() || sources.contains(source));
}

RecordFilter read_filter(const Request& request) {
  RecordFilter filter;
  std::set<RecordType> types;
  for (const auto& [name, value] : request.query) {
    if (name == "source") {
      filter.sources.insert(value);
    } else if (name == "types") {
      std::istringstream words(value);
      for (std::string word; std::getline(words, word, ',');) {
        types.insert(read_type(word));
      }
    }
  }
  if (!types.empty()) {
    filter.types = std::move(types);
  }
  return filter;
}

EventHub::EventHub() : id_prefix_(sink::make_run_id().substr(0, 8) + "-") {}

void EventHub::begin(sink::RunInfo run) {
  const std::lock_guard lock(mutex_);
  format_.emplace(std::move(run));
  send({RecordType::run, "", [&](std::string& out) { format_->append_run(out); }});
}

std::shared_ptr<Stream> EventHub::subscribe(RecordFilter filter, std::string_view last_id) {
  auto stream = std::make_shared<Stream>(backlog_limit, ": keep-alive\n\n");
  const std::lock_guard lock(mutex_);
  std::string opening;
  if (format_ && filter.takes(RecordType::run, "")) {
    opening =
        message_of({RecordType::run, "", [&](std::string& out) { format_->append_run(out); }});
  }
  if (!last_id.empty()) {
    opening += missed_since(last_id, filter);
  }
  // With this id a browser that is cut off before any record still learns what it missed.
  stream->push(opening + fmt::format("retry: 1000\nid: {}\n\n", id_of(count_)));
  if (closed_) {
    stream->finish();
  }
  subscribers_.push_back({std::move(filter), stream});
  forget_closed();
  return stream;
}

std::string EventHub::recent(const RecordFilter& filter, std::size_t limit) const {
  const std::lock_guard lock(mutex_);
  const std::vector<const Record*> records = kept_after(0, filter);
  std::string json = "{\"events\":[";
  for (const Record* record : std::span(records).last(std::min(limit, records.size()))) {
    append_separator(json);
    record->append(json);
    json.pop_back();
  }
  return json + fmt::format("],\"last_event_id\":\"{}\"}}", id_of(count_));
}

void EventHub::write(const result::FrameResult& result) {
  sink::FrameRecords records(result);
  write_records(result, records);
}

void EventHub::write_records(const result::FrameResult& result, sink::FrameRecords& records) {
  if (result.events.empty() && !frames_wanted_) {
    return;
  }
  const std::lock_guard lock(mutex_);
  if (format_) {
    send({RecordType::frame, result.source->name, [&](std::string& out) {
            out += records.frame(sink::FrameRecords::Form::json, *format_);
          }});
  }
  keep_events(*result.source, records.events());
}

void EventHub::change(const result::SourceChange& change) {
  const result::SourceChange kept{light_copy(*change.source), change.state, change.cause,
                                  change.time};
  const std::lock_guard lock(mutex_);
  keep_events(*change.source, sink::format_events(*change.source, change.events));
  keep({RecordType::source, change.source->name,
        [kept](std::string& out) { RecordFormat::append_change(out, kept); }});
}

void EventHub::end(const result::SourceEnd& end) {
  result::SourceEnd kept = end;
  kept.source = light_copy(*end.source);
  kept.token = nullptr;
  kept.events.clear();
  const std::lock_guard lock(mutex_);
  keep_events(*end.source, sink::format_events(*end.source, end.events));
  keep({RecordType::source, end.source->name,
        [kept](std::string& out) { RecordFormat::append_end(out, kept); }});
}

void EventHub::change_model(const result::ModelInfo& model) {
  const std::lock_guard lock(mutex_);
  send({RecordType::model, "", [&](std::string& out) { RecordFormat::append_model(out, model); }});
}

void EventHub::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const Subscriber& subscriber : subscribers_) {
    subscriber.stream->finish();
  }
  forget_closed();
}

void EventHub::keep_events(const result::Source& source, const std::vector<std::string>& events) {
  for (const std::string& event : events) {
    keep({RecordType::event, source.name, [event](std::string& out) { out += event; }});
  }
}

void EventHub::keep(Record record) {
  const auto cache = static_cast<std::size_t>(record.type);
  std::deque<Record>& records = history_.at(cache);
  record.number = ++count_;
  send(records.emplace_back(std::move(record)));
  if (records.size() > history_limit) {
    last_forgotten_.at(cache) = records.front().number;
    records.pop_front();
  }
}

void EventHub::send(const Record& record) {
  Stream::Chunk message;
  bool any_closed = false;
  for (const Subscriber& subscriber : subscribers_) {
    if (!subscriber.stream->is_open()) {
      any_closed = true;
    } else if (subscriber.filter.takes(record.type, record.source)) {
      if (!message) {
        message = std::make_shared<const std::string>(message_of(record));
      }
      subscriber.stream->push(message);
    }
  }
  if (any_closed) {
    forget_closed();
  }
}

void EventHub::forget_closed() {
  std::erase_if(subscribers_, [](const Subscriber& one) { return !one.stream->is_open(); });
  frames_wanted_ = std::ranges::any_of(subscribers_, [](const Subscriber& one) {
    return one.filter.types.contains(RecordType::frame);
  });
}

std::string EventHub::id_of(std::uint64_t number) const {
  return id_prefix_ + std::to_string(number);
}

std::string EventHub::message_of(const Record& record) const {
  std::string message = record.number > 0 ? "id: " + id_of(record.number) + "\ndata: " : "data: ";
  record.append(message);
  return message += '\n';
}

std::string EventHub::missed_since(std::string_view last_id, const RecordFilter& filter) const {
  std::uint64_t seen = 0;
  bool gap = !last_id.starts_with(id_prefix_);
  if (!gap) {
    std::from_chars(last_id.data() + id_prefix_.size(), last_id.data() + last_id.size(), seen);
  }
  for (const RecordType type : {RecordType::event, RecordType::source}) {
    gap |= filter.types.contains(type) && last_forgotten_.at(static_cast<std::size_t>(type)) > seen;
  }
  std::string messages = gap ? "event: gap\ndata: {\"type\":\"gap\"}\n\n" : "";
  for (const Record* record : kept_after(seen, filter)) {
    messages += message_of(*record);
  }
  return messages;
}

std::vector<const EventHub::Record*> EventHub::kept_after(std::uint64_t number,
                                                          const RecordFilter& filter) const {
  std::vector<const Record*> found;
  for (const std::deque<Record>& records : history_) {
    for (const Record& record : records) {
      if (record.number > number && filter.takes(record.type, record.source)) {
        found.push_back(&record);
      }
    }
  }
  std::ranges::sort(found, {}, &Record::number);
  return found;
}

}  // namespace saccade::server
