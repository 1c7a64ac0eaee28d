#pragma once

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>

#include "sink/descriptor.h"
#include "sink/history/entry.h"
#include "sink/history/heat.h"
#include "sink/history/options.h"

namespace saccade::sink::history {

// The latest events stay whatever the limit on size, for clients of the event stream that return.
constexpr std::size_t least_kept = 1000;

// One process's connection for changing the history. After anything has thrown, make a new one.
class Writer {
 public:
  // Closes the visits that earlier processes left open, but not those of one that still runs.
  Writer(const std::filesystem::path& file, const std::string& run, WallTime now);

  // All or none. Even with no entries it notes that the open visits have lasted until now.
  void write(std::span<const std::shared_ptr<const Entry>> entries, WallTime now);

  void write(const HeatGatherer::Maps& maps);

  struct Trimmed {
    std::uint64_t last_sequence = 0;  // Of this process's events that went.
    bool has_more = false;
  };

  // Deletes some of what is too old or too much, so few that it holds up no writing.
  Trimmed trim(const HistoryOptions& options, WallTime now);

  std::int64_t file_bytes();

 private:
  struct Subject {
    std::int64_t id = 0;
    std::string time_zone;
  };

  // Prepared once for each text, which must be a literal.
  template <typename... Values>
  SQLite::Statement& bound(const char* sql, const Values&... values);
  template <typename... Values>
  std::int64_t number(const char* sql, const Values&... values);

  void close_visits(const std::string& running_others, std::int64_t now);
  std::int64_t subject_of(const Entry& entry);
  void set_time_zone(const Entry& entry);
  // These two give 0 for none.
  std::int64_t find_recording(const Entry& entry);
  std::int64_t recording_of(const Entry& entry);
  void take_back_earlier_readings(const Entry& entry);
  void add(const Entry& entry, std::int64_t subject, std::int64_t now);
  void follow_visit(const Entry& entry, std::int64_t subject, std::int64_t now);
  void count(std::int64_t subject, std::int64_t time, int kind, std::int64_t amount);

  Descriptor marks_;
  SQLite::Database database_;
  std::map<const char*, SQLite::Statement> statements_;
  std::map<std::tuple<std::string, std::string, std::string>, Subject, std::less<>> subjects_;
  std::int64_t run_ = 0;
  bool log_holds_deleted_ = false;
  WallTime next_emptying_;
};

}  // namespace saccade::sink::history
