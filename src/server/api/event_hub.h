#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <set>

#include "server/http/http.h"
#include "sink/records/frame_records.h"

namespace saccade::server {

// The first two are kept in the history.
enum class RecordType { event, source, frame, model, run };

struct RecordFilter {
  std::set<RecordType> types{RecordType::event, RecordType::source};
  std::set<std::string, std::less<>> sources;  // Empty takes all.

  // An empty source is the whole run.
  bool takes(RecordType type, std::string_view source) const;
};

// From the parameters `types` and `source`. Throws HttpError.
RecordFilter read_filter(const Request& request);

// Sends records to event streams, and keeps the latest. It formats a frame only for a reader.
class EventHub : public sink::Sink {
 public:
  static constexpr std::size_t history_limit = 1000;  // Of each type.

  EventHub();

  // Frames are sent from now on: the run has their labels.
  void begin(sink::RunInfo run);

  // The stream starts with the records that came after `last_id`, unless that is empty.
  std::shared_ptr<Stream> subscribe(RecordFilter filter, std::string_view last_id);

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
    std::uint64_t number = 0;  // Counts those that are kept, from 1.
  };

  struct Subscriber {
    RecordFilter filter;
    std::shared_ptr<Stream> stream;
  };

  void keep_events(const result::Source& source, const std::vector<std::string>& events);
  void keep(Record record);
  void send(const Record& record);
  void forget_closed();
  std::string id_of(std::uint64_t number) const;
  std::string message_of(const Record& record) const;
  std::string missed_since(std::string_view last_id, const RecordFilter& filter) const;
  std::vector<const Record*> kept_after(std::uint64_t number, const RecordFilter& filter) const;

  const std::string id_prefix_;  // Tells this process's ids from an earlier one's.
  std::atomic<bool> frames_wanted_ = false;
  mutable std::mutex mutex_;
  std::optional<sink::RecordFormat> format_;
  std::vector<Subscriber> subscribers_;
  // Apart, so that a camera that keeps reconnecting pushes out no event.
  std::array<std::deque<Record>, 2> history_;
  std::array<std::uint64_t, 2> last_forgotten_{};
  std::uint64_t count_ = 0;
  bool closed_ = false;
};

}  // namespace saccade::server
