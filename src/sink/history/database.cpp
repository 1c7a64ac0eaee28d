#include "sink/history/database.h"

#include <SQLiteCpp/Transaction.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <array>
#include <cerrno>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace saccade::sink::history {
namespace {

namespace fs = std::filesystem;

constexpr int busy_timeout_ms = 2000;

// Times are in microseconds since 1970, and each `kind` is a Kind.
constexpr std::array all_migrations{R"sql(
CREATE TABLE runs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, alive INTEGER NOT NULL);
CREATE TABLE subjects (
  id INTEGER PRIMARY KEY, source TEXT NOT NULL, rule TEXT NOT NULL, label TEXT NOT NULL,
  time_zone TEXT NOT NULL, UNIQUE (source, rule, label));
CREATE TABLE events (
  number INTEGER PRIMARY KEY, run INTEGER NOT NULL, sequence INTEGER NOT NULL,
  stored INTEGER NOT NULL, subject INTEGER NOT NULL, kind INTEGER NOT NULL, time INTEGER NOT NULL,
  record TEXT NOT NULL, recording INTEGER REFERENCES recordings ON DELETE CASCADE);
CREATE INDEX events_by_recording ON events (recording, time) WHERE recording IS NOT NULL;
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_by_subject ON events (subject, kind, time);
CREATE INDEX events_by_arrival ON events (subject);
CREATE INDEX events_by_age ON events (stored);
CREATE TABLE attributes (
  number INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, value TEXT NOT NULL COLLATE NOCASE,
  subject INTEGER NOT NULL, kind INTEGER NOT NULL, time INTEGER NOT NULL,
  PRIMARY KEY (number, value)) WITHOUT ROWID;
CREATE INDEX attributes_by_subject ON attributes (value, subject, kind, time);
CREATE TABLE counts (
  span INTEGER NOT NULL, subject INTEGER NOT NULL, start INTEGER NOT NULL,
  entered INTEGER NOT NULL, exited INTEGER NOT NULL, dwells INTEGER NOT NULL,
  crossed_in INTEGER NOT NULL, crossed_out INTEGER NOT NULL,
  PRIMARY KEY (span, subject, start)) WITHOUT ROWID;
CREATE TABLE recordings (
  id INTEGER PRIMARY KEY, source TEXT NOT NULL, start INTEGER NOT NULL, run INTEGER NOT NULL,
  source_id INTEGER NOT NULL, UNIQUE (source, start), UNIQUE (run, source_id));
CREATE TABLE recorded_counts (
  recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE, subject INTEGER NOT NULL,
  start INTEGER NOT NULL, kind INTEGER NOT NULL, count INTEGER NOT NULL,
  PRIMARY KEY (recording, start, subject, kind)) WITHOUT ROWID;
CREATE TABLE visits (
  run INTEGER NOT NULL, source_id INTEGER NOT NULL, rule TEXT NOT NULL, track INTEGER NOT NULL,
  stored INTEGER NOT NULL, subject INTEGER NOT NULL, kind INTEGER NOT NULL, time INTEGER NOT NULL,
  record TEXT NOT NULL, PRIMARY KEY (run, source_id, rule, track)) WITHOUT ROWID;
CREATE TABLE heat_maps (
  id INTEGER PRIMARY KEY, source TEXT NOT NULL, day INTEGER NOT NULL, label TEXT NOT NULL,
  time_zone TEXT NOT NULL, UNIQUE (source, day, label));
CREATE TABLE heat_cells (
  map INTEGER NOT NULL REFERENCES heat_maps ON DELETE CASCADE, cell INTEGER NOT NULL,
  milliseconds INTEGER NOT NULL, PRIMARY KEY (map, cell)) WITHOUT ROWID;
)sql"};

std::size_t version_of(SQLite::Database& database, std::size_t newest) {
  const std::size_t version = database.execAndGet("PRAGMA user_version").getUInt();
  if (version > newest) {
    throw Error(fmt::format("it has format {}, from a newer Saccade, and this one reads up to {}",
                            version, newest));
  }
  return version;
}

struct flock mark_of(std::int64_t run) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = run, .l_len = 1};
}

}  // namespace

std::span<const char* const> migrations() {
  return all_migrations;
}

SQLite::Database open_to_write(const fs::path& file, std::span<const char* const> scripts) {
  SQLite::Database database(file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                            busy_timeout_ms);
  const bool is_old = version_of(database, scripts.size()) < scripts.size();
  // With these a commit outlives the process without waiting for the disk. A power cut may undo the
  // last few, and damages nothing.
  database.exec(R"sql(
    PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 40000000;
    PRAGMA cache_size = -16000; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON)sql");
  if (is_old) {
    SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
    // Asked again, since another daemon may have come first.
    for (const char* script : scripts.subspan(version_of(database, scripts.size()))) {
      database.exec(script);
    }
    database.exec(fmt::format("PRAGMA user_version = {}", scripts.size()));
    transaction.commit();
  }
  return database;
}

SQLite::Database open_to_read(const fs::path& file) {
  return {file.string(), SQLite::OPEN_READONLY | SQLite::OPEN_NOMUTEX, busy_timeout_ms};
}

Descriptor open_marks(const fs::path& file) {
  const int marks = open((file.parent_path() / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (marks < 0) {
    throw Error(system_message(errno));
  }
  return Descriptor(marks);
}

void mark_as_running(const Descriptor& marks, std::int64_t run) {
  const struct flock mark = mark_of(run);
  if (fcntl(marks.get(), F_OFD_SETLK, &mark) != 0) {
    throw Error(system_message(errno));
  }
}

std::string running_others(SQLite::Database& database, const std::string& run) {
  const Descriptor marks = open_marks(database.getFilename());
  std::vector<std::string> ids;
  SQLite::Statement rows(database, "SELECT id FROM runs WHERE name != ?");
  for (rows.bind(1, run); rows.executeStep();) {
    struct flock mark = mark_of(rows.getColumn(0).getInt64());
    if (fcntl(marks.get(), F_OFD_GETLK, &mark) == 0 && mark.l_type != F_UNLCK) {
      ids.push_back(rows.getColumn(0).getString());
    }
  }
  return join(ids, ",");
}

bool is_damage(const std::exception& error) {
  const auto* fault = dynamic_cast<const SQLite::Exception*>(&error);
  return fault != nullptr &&
         (fault->getErrorCode() == SQLITE_CORRUPT || fault->getErrorCode() == SQLITE_NOTADB);
}

fs::path set_aside(const fs::path& file) {
  fs::path kept;
  for (int number = 1; kept.empty() || fs::exists(kept); ++number) {
    kept = file.parent_path() / fmt::format("damaged-{}.db", number);
  }
  for (const char* suffix : {"-wal", "-shm", ""}) {
    if (fs::exists(file.string() + suffix)) {
      fs::rename(file.string() + suffix, kept.string() + suffix);
    }
  }
  return kept;
}

}  // namespace saccade::sink::history
