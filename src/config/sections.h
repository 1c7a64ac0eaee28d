#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/fields.h"

// The sections that have a file of their own. Each lists its keys as known_keys() does.
namespace saccade::config {

// The keys of `source_defaults`, and those of a source, which has `url` and `name` too.
Fields<pipeline::SourceOptions> source_default_fields();
Fields<pipeline::SourceOptions> source_fields();
void read_sources(const Value& value, Config& config);
std::vector<std::string> source_keys();

// These two are among a source's keys. The keys that they list are relative to the source, such as
// "zones[].name".
Fields<pipeline::SourceOptions> camera_fields();
Fields<pipeline::SourceOptions> rule_fields();
std::vector<std::string> rule_keys();

void read_tracker(const Value& value, Config& config);
std::vector<std::string> tracker_keys();

void read_sinks(const Value& value, Config& config);
std::vector<std::string> sink_keys();

void read_evidence(const Value& value, Config& config);
std::vector<std::string> evidence_keys();

void read_http(const Value& value, Config& config);
std::vector<std::string> http_keys();

}  // namespace saccade::config
