#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <set>

#include "server/http/http.h"
#include "sink/history/history.h"
#include "sink/records/frame_records.h"

namespace saccade::server {

// The first two are kept for clients that return.
enum class RecordType { event, source, frame, model, run };

struct RecordFilter {
  std::set<RecordType> types{RecordType::event, RecordType::source};
  std::set<std::string, std::less<>> sources;  // Empty takes all.

  // An empty source is the whole run.
  bool takes(RecordType type, std::string_view source) const;
};

// From the parameters `types` and `source`. Throws HttpError.
RecordFilter read_filter(const Request& request);

// Sends records to event streams, and events to the history too. It formats a frame only for a
// reader. Reading the history holds up no source.
class EventHub : public sink::Sink {
 public:
  static constexpr std::size_t most_changes = 1000;  // The `source` records that it keeps.
  static constexpr std::size_t most_missed = 5000;   // The events that a returning client gets.

  // The history must outlive it.
  explicit EventHub(sink::History& history) : history_(history) {}

  // Frames are sent from now on: the run has their labels.
  void begin(sink::RunInfo run);

  // The stream starts with the records that came after `last_id`, unless that is empty.
  std::shared_ptr<Stream> subscribe(const RecordFilter& filter, std::string_view last_id);

  // As a JSON object.
  std::string recent(const RecordFilter& filter, std::size_t limit) const;

  bool keeps_results() const override { return false; }
  void write(const result::FrameResult& result) override;
  void write_records(const result::FrameResult& result, sink::FrameRecords& records) override;
  void change(const result::SourceChange& change) override;
  void end(const result::SourceEnd& end) override;
  void change_model(const result::ModelInfo& model) override;
  void close() override;

 private:
  struct Record {
    RecordType type = RecordType::event;
    std::string source;
    std::function<void(std::string&)> append;
    std::uint64_t sequence = 0;  // Counts the events and changes, from 1.
  };

  struct Subscriber {
    RecordFilter filter;
    std::shared_ptr<Stream> stream;
    std::optional<std::string> held;  // Its messages, while those that it missed are being read.
  };

  using Kept = sink::history::StreamedEvent;

  // What the hub itself knew at one moment.
  struct Snapshot {
    std::uint64_t sequence = 0;
    std::uint64_t last_forgotten = 0;
    std::vector<Kept> changes;
  };

  template <typename Step>
  void keep_events(const Step& step, const std::vector<std::string>& records,
                   bool has_recorded_time = false);
  void keep_change(Record record);
  void send(const Record& record);
  void forget_closed();
  Snapshot snapshot(const RecordFilter& filter, std::size_t limit) const;
  sink::History::Latest latest_events(const RecordFilter& filter, std::size_t limit,
                                      const Snapshot& now) const;
  std::vector<Kept> merged(std::vector<Kept> events, const std::vector<Kept>& changes) const;
  std::string missed_since(std::string_view last_id, const RecordFilter& filter,
                           Snapshot now) const;
  std::string message_of(const Record& record) const;

  sink::History& history_;
  mutable std::mutex mutex_;
  bool frames_wanted_ = false;
  std::optional<sink::RecordFormat> format_;
  std::list<Subscriber> subscribers_;
  std::deque<Record> changes_;
  std::uint64_t last_forgotten_ = 0;  // Of those.
  std::uint64_t sequence_ = 0;
  bool closed_ = false;
};

}  // namespace saccade::server
