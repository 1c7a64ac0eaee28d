#include "server/api/event_hub.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>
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

std::string id_of(std::string_view run, std::uint64_t sequence) {
  return fmt::format("{}-{}", run, sequence);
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

void EventHub::begin(sink::RunInfo run) {
  const std::lock_guard lock(mutex_);
  format_.emplace(std::move(run));
  send({RecordType::run, "", [&](std::string& out) { format_->append_run(out); }});
}

std::shared_ptr<Stream> EventHub::subscribe(const RecordFilter& filter, std::string_view last_id) {
  auto stream = std::make_shared<Stream>(backlog_limit, ": keep-alive\n\n");
  std::unique_lock lock(mutex_);
  std::string opening;
  if (format_ && filter.takes(RecordType::run, "")) {
    opening =
        message_of({RecordType::run, "", [&](std::string& out) { format_->append_run(out); }});
  }
  const Snapshot now = snapshot(filter, last_id.empty() ? 0 : most_changes);
  const auto subscriber = subscribers_.insert(subscribers_.end(), {filter, stream, ""});
  forget_closed();
  if (!last_id.empty()) {
    lock.unlock();
    opening += missed_since(last_id, filter, now);
    lock.lock();
  }
  // With this id a browser that is cut off before any record still learns what it missed.
  opening += fmt::format("retry: 1000\nid: {}\n\n", id_of(history_.run(), now.sequence));
  stream->push(opening + *std::exchange(subscriber->held, std::nullopt));
  if (closed_) {
    stream->finish();
  }
  return stream;
}

std::string EventHub::recent(const RecordFilter& filter, std::size_t limit) const {
  std::unique_lock lock(mutex_);
  const Snapshot now = snapshot(filter, limit);
  lock.unlock();
  const std::vector<Kept> records = merged(latest_events(filter, limit, now).events, now.changes);
  std::string json = "{\"events\":[";
  for (const Kept& kept : std::span(records).last(std::min(limit, records.size()))) {
    append_separator(json);
    json += kept.record;
  }
  return json + fmt::format("],\"last_event_id\":\"{}\"}}", id_of(history_.run(), now.sequence));
}

void EventHub::write(const result::FrameResult& result) {
  sink::FrameRecords records(result);
  write_records(result, records);
}

void EventHub::write_records(const result::FrameResult& result, sink::FrameRecords& records) {
  const std::lock_guard lock(mutex_);
  if (format_) {
    history_.follow(result, format_->labels_of(result));
  }
  if (format_ && frames_wanted_) {
    send({RecordType::frame, result.source->name, [&](std::string& out) {
            out += records.frame(sink::FrameRecords::Form::json, *format_);
          }});
  }
  if (!result.events.empty() || !result.muted_events.empty()) {
    keep_events(result, records.events(),
                result.source->when_full == WhenFull::wait && result.frame.time);
  }
}

void EventHub::change(const result::SourceChange& change) {
  const result::SourceChange kept{light_copy(*change.source), change.state, change.cause,
                                  change.time};
  const std::lock_guard lock(mutex_);
  keep_events(change, sink::format_events(*change.source, change.events));
  keep_change({RecordType::source, change.source->name,
               [kept](std::string& out) { RecordFormat::append_change(out, kept); }});
}

void EventHub::end(const result::SourceEnd& end) {
  result::SourceEnd kept = end;
  kept.source = light_copy(*end.source);
  kept.token = nullptr;
  kept.events.clear();
  kept.muted_events.clear();
  history_.end(end);
  const std::lock_guard lock(mutex_);
  keep_events(end, sink::format_events(*end.source, end.events));
  keep_change({RecordType::source, end.source->name,
               [kept](std::string& out) { RecordFormat::append_end(out, kept); }});
}

void EventHub::change_model(const result::ModelInfo& model) {
  const std::lock_guard lock(mutex_);
  send({RecordType::model, "", [&](std::string& out) { RecordFormat::append_model(out, model); }});
}

void EventHub::close() {
  history_.close();
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const Subscriber& subscriber : subscribers_) {
    if (!subscriber.held) {
      subscriber.stream->finish();
    }
  }
  forget_closed();
}

template <typename Step>
void EventHub::keep_events(const Step& step, const std::vector<std::string>& records,
                           bool has_recorded_time) {
  const result::Source& source = *step.source;
  for (const result::Event& event : step.muted_events) {
    history_.add(source, event, has_recorded_time, 0, "");
  }
  for (std::size_t index = 0; index < records.size(); ++index) {
    const std::string& line = records[index];
    history_.add(source, step.events[index], has_recorded_time, ++sequence_,
                 line.substr(0, line.size() - 1));
    send({RecordType::event, source.name, [&](std::string& out) { out += line; }, sequence_});
  }
}

void EventHub::keep_change(Record record) {
  record.sequence = ++sequence_;
  send(changes_.emplace_back(std::move(record)));
  if (changes_.size() > most_changes) {
    last_forgotten_ = changes_.front().sequence;
    changes_.pop_front();
  }
}

void EventHub::send(const Record& record) {
  Stream::Chunk message;
  bool any_closed = false;
  for (Subscriber& subscriber : subscribers_) {
    if (!subscriber.stream->is_open()) {
      any_closed = true;
    } else if (subscriber.filter.takes(record.type, record.source)) {
      if (!message) {
        message = std::make_shared<const std::string>(message_of(record));
      }
      if (!subscriber.held) {
        subscriber.stream->push(message);
      } else if (subscriber.held->append(*message).size() > backlog_limit) {
        subscriber.stream->finish();
      }
    }
  }
  if (any_closed) {
    forget_closed();
  }
}

void EventHub::forget_closed() {
  std::erase_if(subscribers_,
                [](const Subscriber& one) { return !one.held && !one.stream->is_open(); });
  frames_wanted_ = std::ranges::any_of(subscribers_, [](const Subscriber& one) {
    return one.filter.types.contains(RecordType::frame);
  });
}

// With the lock.
EventHub::Snapshot EventHub::snapshot(const RecordFilter& filter, std::size_t limit) const {
  Snapshot now{.sequence = sequence_,
               .last_forgotten = filter.types.contains(RecordType::source) ? last_forgotten_ : 0};
  for (const Record& record : changes_ | std::views::reverse) {
    if (now.changes.size() < limit && filter.takes(record.type, record.source)) {
      Kept& kept = now.changes.emplace_back(Kept{history_.run(), record.sequence, ""});
      record.append(kept.record);
      kept.record.pop_back();
    }
  }
  return now;
}

sink::History::Latest EventHub::latest_events(const RecordFilter& filter, std::size_t limit,
                                              const Snapshot& now) const {
  return filter.types.contains(RecordType::event)
             ? history_.latest(filter.sources, limit, now.sequence)
             : sink::History::Latest();
}

// From two lists with the newest first, one with the oldest first.
std::vector<EventHub::Kept> EventHub::merged(std::vector<Kept> events,
                                             const std::vector<Kept>& changes) const {
  std::ranges::reverse(events);
  events.insert(events.end(), changes.begin(), changes.end());
  std::ranges::stable_sort(events, {}, [&](const Kept& kept) {
    return kept.run == history_.run() ? kept.sequence + 1 : 0;
  });
  return events;
}

// After a restart there is always a gap: the earlier process's changes of state are gone.
std::string EventHub::missed_since(std::string_view last_id, const RecordFilter& filter,
                                   Snapshot now) const {
  const std::string_view run = last_id.substr(0, last_id.find('-'));
  const std::string_view digits = last_id.substr(std::min(run.size() + 1, last_id.size()));
  std::uint64_t seen = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), seen);
  const auto is_seen = [&](const Kept& kept) { return kept.run == run && kept.sequence <= seen; };
  const auto is_foreign = [&](const Kept& kept) {
    return kept.run != run && kept.run != history_.run();
  };
  auto [events, last_forgotten] = latest_events(filter, most_missed + 1, now);
  std::erase_if(events, is_seen);
  std::erase_if(events, is_foreign);
  std::erase_if(now.changes, is_seen);
  const bool gap = run != history_.run() || events.size() > most_missed ||
                   std::max(last_forgotten, now.last_forgotten) > seen;
  events.resize(std::min(events.size(), most_missed));
  std::string messages = gap ? "event: gap\ndata: {\"type\":\"gap\"}\n\n" : "";
  for (const Kept& kept : merged(std::move(events), now.changes)) {
    messages += fmt::format("id: {}\ndata: {}\n\n", id_of(kept.run, kept.sequence), kept.record);
  }
  return messages;
}

std::string EventHub::message_of(const Record& record) const {
  std::string message = record.sequence > 0
                            ? fmt::format("id: {}\ndata: ", id_of(history_.run(), record.sequence))
                            : "data: ";
  record.append(message);
  return message += '\n';
}

}  // namespace saccade::server
