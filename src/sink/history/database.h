#pragma once

#include <SQLiteCpp/Database.h>

#include <exception>
#include <filesystem>
#include <span>
#include <string>

#include "sink/descriptor.h"

// The history's file, and the versions of its schema.
namespace saccade::sink::history {

// The script at index N takes a database from version N to N + 1. One that is released never
// changes.
std::span<const char* const> migrations();

// Makes the file if there is none, and runs the scripts that it has not had, all or none. Throws,
// and changes nothing, when a later release wrote it.
SQLite::Database open_to_write(const std::filesystem::path& file,
                               std::span<const char* const> scripts = migrations());

SQLite::Database open_to_read(const std::filesystem::path& file);

// Daemons may share the database. Each locks its run's byte of a file beside it, and counts as
// running for as long as that descriptor is open.
Descriptor open_marks(const std::filesystem::path& file);
void mark_as_running(const Descriptor& marks, std::int64_t run);

// The ids of those with another name, as a list for SQL's IN.
std::string running_others(SQLite::Database& database, const std::string& run);

bool is_damage(const std::exception& error);

// Renames a closed database and its log, and gives the new name.
std::filesystem::path set_aside(const std::filesystem::path& file);

}  // namespace saccade::sink::history
