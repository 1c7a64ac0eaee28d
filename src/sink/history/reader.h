#pragma once

#include <SQLiteCpp/Database.h>

#include <filesystem>

#include "sink/history/query.h"

namespace saccade::sink::history {

// Answers from one moment's history, and holds up no writer. The cost of each answer goes by its
// size and by the number of subjects, not by the number of events. Every call may throw.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& file);

  EventPage events(const Query& query);

  // The range is cut to whole minutes. With an attribute, only events that are still kept count.
  CountPage counts(const Query& query, Period period);

  // Of the whole days that the range touches.
  HeatMap heat_map(const std::string& source, const Query& range);

  // The last to arrive, newest first, leaving out those of that run from that sequence on, and
  // those of other daemons that run.
  std::vector<StreamedEvent> latest(const Names& sources, std::size_t limit, const std::string& run,
                                    std::uint64_t sequence);

 private:
  // Ordered by source, rule and label.
  std::vector<Subject> subjects(const Query& query);

  SQLite::Database database_;
};

}  // namespace saccade::sink::history
