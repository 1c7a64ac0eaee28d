#include "sink/history/writer.h"

#include <SQLiteCpp/Transaction.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/encoding/json.h"
#include "sink/history/database.h"
#include "sink/history/local_time.h"

namespace saccade::sink::history {
namespace {

constexpr std::int64_t events_per_trim = 500;
constexpr std::size_t most_cached_subjects = 50'000;

bool is_opening(Kind kind) {
  return kind == Kind::enter || kind == Kind::crowd;
}

// The `exit` or `clear` that follows an opening entry after that many microseconds.
Entry ending_of(Entry entry, std::int64_t duration) {
  const bool is_crowd = entry.kind == Kind::crowd;
  entry.kind = is_crowd ? Kind::clear : Kind::exit;
  entry.time += duration;
  if (entry.record.empty()) {
    return entry;
  }
  auto record = nlohmann::ordered_json::parse(entry.record);
  const auto lengthen = [&](const char* key) {
    record[key] =
        std::round(record.value(key, 0.0) * second + static_cast<double>(duration)) / second;
  };
  std::string time;
  append_time(time, WallTime(std::chrono::microseconds(entry.time)));
  record["kind"] = is_crowd ? "clear" : "exit";
  record["id"] = record.value("id", "") + "-end";
  record["time"] = time;
  lengthen("pts");
  lengthen("duration");
  record["reason"] = to_string(result::ExitReason::ended);
  if (is_crowd) {
    record["count"] = 0;
  }
  for (const char* key : {"picture", "clip", "clip_offset", "speed"}) {
    record.erase(key);
  }
  for (const auto& attribute : record.value("attributes", nlohmann::ordered_json::object())) {
    if (const auto labels = attribute.find("labels"); labels != attribute.end()) {
      for (const auto& label : labels->items()) {
        entry.attributes.push_back(label.key());
      }
    } else {
      entry.attributes.push_back(attribute.value("text", attribute.value("label", "")));
    }
  }
  entry.record = record.dump();
  return entry;
}

}  // namespace

template <typename... Values>
SQLite::Statement& Writer::bound(const char* sql, const Values&... values) {
  SQLite::Statement& statement = statements_.try_emplace(sql, database_, sql).first->second;
  statement.reset();
  SQLite::bind(statement, values...);
  return statement;
}

// The last row's first column, or 0.
template <typename... Values>
std::int64_t Writer::number(const char* sql, const Values&... values) {
  std::int64_t found = 0;
  for (SQLite::Statement& rows = bound(sql, values...); rows.executeStep();) {
    found = rows.getColumn(0).getInt64();
  }
  return found;
}

Writer::Writer(const std::filesystem::path& file, const std::string& run, WallTime now)
    : marks_(open_marks(file)), database_(open_to_write(file)) {
  SQLite::Transaction transaction(database_, SQLite::TransactionBehavior::IMMEDIATE);
  run_ = number(
      "INSERT INTO runs (name, alive) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET alive = ?2 "
      "RETURNING id",
      run, microseconds_of(now));
  mark_as_running(marks_, run_);
  close_visits(running_others(database_, run), microseconds_of(now));
  transaction.commit();
}

// Each lasted for as long as its process is known to have.
void Writer::close_visits(const std::string& running_others, std::int64_t now) {
  const std::string ended = fmt::format("run != {} AND run NOT IN ({})", run_, running_others);
  SQLite::Statement rows(database_,
                         "SELECT subject, kind, time, record, max(0, alive - stored) FROM visits "
                         "JOIN runs ON runs.id = run WHERE " +
                             ended + " ORDER BY stored");
  while (rows.executeStep()) {
    const Entry opening{.kind = static_cast<Kind>(rows.getColumn(1).getInt()),
                        .time = rows.getColumn(2).getInt64(),
                        .record = rows.getColumn(3).getString()};
    add(ending_of(opening, rows.getColumn(4).getInt64()), rows.getColumn(0).getInt64(), now);
  }
  database_.exec("DELETE FROM visits WHERE " + ended);
}

void Writer::write(std::span<const std::shared_ptr<const Entry>> entries, WallTime now) {
  const std::int64_t stored = microseconds_of(now);
  SQLite::Transaction transaction(database_, SQLite::TransactionBehavior::IMMEDIATE);
  for (const std::shared_ptr<const Entry>& entry : entries) {
    if (entry->read_since) {
      set_time_zone(*entry);
      take_back_earlier_readings(*entry);
      continue;
    }
    const std::int64_t subject = subject_of(*entry);
    add(*entry, subject, stored);
    follow_visit(*entry, subject, stored);
  }
  bound("UPDATE runs SET alive = ?2 WHERE id = ?1 AND EXISTS (SELECT 1 FROM visits WHERE run = ?1)",
        run_, stored)
      .exec();
  transaction.commit();
}

void Writer::write(const HeatGatherer::Maps& maps) {
  SQLite::Transaction transaction(database_, SQLite::TransactionBehavior::IMMEDIATE);
  for (const auto& [key, cells] : maps) {
    const std::int64_t map = number(
        "INSERT INTO heat_maps VALUES (NULL, ?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET "
        "time_zone = ?4 RETURNING id",
        key.source, LocalTime(key.time_zone).start_of(Period::day, key.quarter), key.label,
        key.time_zone);
    for (const auto& [cell, milliseconds] : cells) {
      bound(
          "INSERT INTO heat_cells VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET "
          "milliseconds = milliseconds + ?3",
          map, cell, milliseconds)
          .exec();
    }
  }
  transaction.commit();
}

std::int64_t Writer::subject_of(const Entry& entry) {
  const auto key = std::tie(entry.source, entry.rule, entry.label);
  const auto known = subjects_.find(key);
  if (known != subjects_.end() && known->second.time_zone == entry.time_zone) {
    return known->second.id;
  }
  if (known != subjects_.end() || subjects_.size() >= most_cached_subjects) {
    subjects_.clear();
  }
  set_time_zone(entry);
  const std::int64_t id = number(
      "INSERT INTO subjects (source, rule, label, time_zone) VALUES (?1, ?2, ?3, ?4) "
      "ON CONFLICT DO UPDATE SET time_zone = ?4 RETURNING id",
      entry.source, entry.rule, entry.label, entry.time_zone);
  subjects_.emplace(key, Subject{id, entry.time_zone});
  return id;
}

void Writer::set_time_zone(const Entry& entry) {
  if (bound("UPDATE subjects SET time_zone = ?2 WHERE source = ?1 AND time_zone != ?2",
            entry.source, entry.time_zone)
          .exec() > 0) {
    subjects_.clear();
  }
}

// Within a millisecond, since the start is worked out from a rounded pts.
std::int64_t Writer::find_recording(const Entry& entry) {
  return entry.recording_start ? number(
                                     "SELECT id FROM recordings WHERE source = ?1 AND "
                                     "start BETWEEN ?2 - 1000 AND ?2 + 1000",
                                     entry.source, *entry.recording_start)
                               : 0;
}

std::int64_t Writer::recording_of(const Entry& entry) {
  const std::int64_t known =
      entry.is_from_file ? number("SELECT id FROM recordings WHERE run = ? AND source_id = ?", run_,
                                  entry.source_id)
                         : 0;
  if (known != 0 || !entry.recording_start) {
    return known;
  }
  return number(
      "INSERT INTO recordings VALUES (nullif(?1, 0), ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET "
      "run = ?4, source_id = ?5 RETURNING id",
      find_recording(entry), entry.source, *entry.recording_start, run_, entry.source_id);
}

// A daemon reads its files again at each start, perhaps by other rules or only in part, though what
// they show happened once.
void Writer::take_back_earlier_readings(const Entry& entry) {
  const std::int64_t recording = find_recording(entry);
  if (recording == 0) {
    return;
  }
  SQLite::Statement& rows = bound(
      "DELETE FROM recorded_counts WHERE recording = ? AND start > ? AND start <= ? "
      "RETURNING subject, start, kind, count",
      recording, *entry.read_since, entry.time);
  while (rows.executeStep()) {
    count(rows.getColumn(0).getInt64(), rows.getColumn(1).getInt64(), rows.getColumn(2).getInt(),
          -rows.getColumn(3).getInt64());
  }
  bound("DELETE FROM events WHERE recording = ? AND time > ? AND time <= ?", recording,
        *entry.read_since, entry.time)
      .exec();
}

void Writer::add(const Entry& entry, std::int64_t subject, std::int64_t now) {
  const int kind = static_cast<int>(entry.kind);
  const std::int64_t recording = recording_of(entry);
  if (entry.kind <= Kind::cross_out) {
    count(subject, entry.time, kind, 1);
    if (recording != 0) {
      bound(
          "INSERT INTO recorded_counts VALUES (?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = "
          "count + 1",
          recording, subject, entry.time, kind)
          .exec();
    }
  }
  if (entry.record.empty()) {
    return;
  }
  bound("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))", run_,
        static_cast<std::int64_t>(entry.sequence), now, subject, kind, entry.time, entry.record,
        recording)
      .exec();
  const std::int64_t event = database_.getLastInsertRowid();
  for (const std::string& value : entry.attributes) {
    bound("INSERT OR IGNORE INTO attributes VALUES (?, ?, ?, ?, ?)", event, value, subject, kind,
          entry.time)
        .exec();
  }
}

// A recording's visits need no closing: their real exits come when it is read again.
void Writer::follow_visit(const Entry& entry, std::int64_t subject, std::int64_t now) {
  if (is_opening(entry.kind) && !entry.recording_start) {
    bound("INSERT OR REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", run_, entry.source_id,
          entry.rule, entry.track, now, subject, static_cast<int>(entry.kind), entry.time,
          entry.record)
        .exec();
  } else if (entry.kind == Kind::exit || entry.kind == Kind::clear) {
    bound("DELETE FROM visits WHERE run = ? AND source_id = ? AND rule = ? AND track = ?", run_,
          entry.source_id, entry.rule, entry.track)
        .exec();
  }
}

void Writer::count(std::int64_t subject, std::int64_t time, int kind, std::int64_t amount) {
  for (const std::int64_t span : {one_minute, quarter_hour}) {
    bound(
        "INSERT INTO counts VALUES (?1, ?2, ?3, ?5 * (?4 = 0), ?5 * (?4 = 1), ?5 * (?4 = 2), "
        "?5 * (?4 = 3), ?5 * (?4 = 4)) ON CONFLICT DO UPDATE SET "
        "entered = entered + excluded.entered, exited = exited + excluded.exited, "
        "dwells = dwells + excluded.dwells, crossed_in = crossed_in + excluded.crossed_in, "
        "crossed_out = crossed_out + excluded.crossed_out",
        span, subject, time / span * span, kind, amount)
        .exec();
  }
}

Writer::Trimmed Writer::trim(const HistoryOptions& options, WallTime now) {
  const std::int64_t limit = options.max_mb * 1'000'000;
  const auto free_bytes = [&] {
    return number("PRAGMA freelist_count") * number("PRAGMA page_size");
  };
  Trimmed trimmed;
  const auto note = [&](SQLite::Statement& deleted) {
    while (deleted.executeStep()) {
      trimmed.has_more = true;
      if (deleted.getColumn(0).getInt64() == run_) {
        trimmed.last_sequence =
            std::max<std::uint64_t>(trimmed.last_sequence, deleted.getColumn(1).getInt64());
      }
    }
  };
  if (options.keep_days > 0) {
    const auto age = static_cast<std::int64_t>(options.keep_days * 86400 * second);
    note(
        bound("DELETE FROM events WHERE number IN "
              "(SELECT number FROM events WHERE stored < ? LIMIT ?) RETURNING run, sequence",
              microseconds_of(now) - age, events_per_trim));
    // The write-ahead log holds their text until it is emptied.
    log_holds_deleted_ = log_holds_deleted_ || trimmed.has_more;
    if (log_holds_deleted_ && !trimmed.has_more && now >= next_emptying_) {
      log_holds_deleted_ = database_.execAndGet("PRAGMA wal_checkpoint(TRUNCATE)").getInt() != 0;
      next_emptying_ = now + std::chrono::minutes(1);
    }
  }
  if (file_bytes() - free_bytes() > limit) {
    note(
        bound("DELETE FROM events WHERE number IN (SELECT number FROM events WHERE number <= "
              "(SELECT max(number) FROM events) - ? ORDER BY number LIMIT ?) "
              "RETURNING run, sequence",
              static_cast<std::int64_t>(least_kept), events_per_trim));
    // Heat maps go back as far as events do, and go by themselves when no event is left to go.
    const std::int64_t oldest =
        trimmed.has_more ? number("SELECT min(stored) FROM events") : microseconds_of(now);
    bound(
        "DELETE FROM heat_maps WHERE id IN (SELECT id FROM heat_maps ORDER BY id LIMIT 20) AND "
        "day < ?",
        oldest - 86400 * second)
        .exec();
  }
  if (file_bytes() > limit && free_bytes() > 0) {
    const std::int64_t before = file_bytes();
    database_.exec("PRAGMA incremental_vacuum(250)");
    trimmed.has_more = trimmed.has_more || file_bytes() < before;
  }
  return trimmed;
}

std::int64_t Writer::file_bytes() {
  return number("PRAGMA page_count") * number("PRAGMA page_size");
}

}  // namespace saccade::sink::history
