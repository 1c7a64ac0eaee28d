#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sink/options.h"

// Tells what an earlier run of files wrote, which a command may replace, from anything else. It
// goes by a file's content, and by its progress file where the content cannot tell.
namespace saccade::sink {

enum class OutputKind { json_lines, csv, video, trace, tracks, report_json, report_page, tensor };

OutputKind kind_of(const SinkOptions& options);

enum class Author {
  nobody,    // It is missing or empty, or a pipe or a device.
  files,     // A run of files, or another command that ends by itself.
  daemon,    // All of it or some.
  unmarked,  // It looks like ours, but nothing shows which of those two wrote it.
  other,     // Another program, or Saccade as another kind of output.
};

// Records are read to their end, since a daemon may have added to them.
Author author_of(const std::filesystem::path& path, OutputKind kind);

// These two throw UsageError unless the author is nobody, or a run of files that was not resumed.
// The role is for the message, such as "the trace". A sink that rotates replaces its earlier parts
// too.
void check_replaceable(const std::filesystem::path& path, OutputKind kind, const std::string& role);
void check_replaceable(const SinkOptions& options);

// Those of an output's rotated parts that a run of files wrote.
std::vector<std::filesystem::path> parts_from_files(const std::filesystem::path& output);

// Throws UsageError when the sink's file holds anything but records in the sink's format.
void check_appendable(const SinkOptions& options);

}  // namespace saccade::sink
