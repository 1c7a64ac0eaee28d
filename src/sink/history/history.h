#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "sink/history/options.h"
#include "sink/history/query.h"
#include "sink/sink.h"

namespace saccade::sink {

// A daemon's memory of events and counts, in SQLite in the state folder. A thread of its own does
// the writing, and events wait in memory while that fails. Safe on any thread.
class History {
 public:
  // Touches no disk until configure().
  explicit History(const std::filesystem::path& state_folder);
  ~History();
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // `keep_days` covers the evidence in that folder too.
  void configure(const HistoryOptions& options, const std::filesystem::path& evidence_folder);

  // Tells this process's sequences from another's.
  const std::string& run() const;

  // Never waits. Sequences rise. With no record the event is only counted.
  void add(const Source& source, const result::Event& event, bool has_recorded_time,
           std::uint64_t sequence, std::string record);

  // For each frame and each source's end, before their events. These never wait either.
  void follow(const result::FrameResult& result, std::span<const std::string> labels);
  void end(const result::SourceEnd& end);

  // These three include all that was added before. They throw Error when it is off or unreadable.
  history::EventPage events(const history::Query& query);
  history::CountPage counts(const history::Query& query, history::Period period);
  history::HeatMap heat_map(const std::string& source, const history::Query& range);

  struct Latest {
    std::vector<history::StreamedEvent> events;  // Newest first.
    std::uint64_t last_forgotten = 0;            // This process's events up to here may be gone.
  };

  // The last to arrive, up to that sequence. Without the database, those that are in memory.
  Latest latest(const history::Names& sources, std::size_t limit, std::uint64_t through);

  // Nothing while it is off.
  std::optional<SinkStatus> status() const;

  // Stores what waits, within half a second.
  void close();

 private:
  class Keeper;

  std::shared_ptr<Keeper> keeper_;
};

}  // namespace saccade::sink
