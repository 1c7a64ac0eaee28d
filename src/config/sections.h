#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/fields.h"

// The sections that have a file of their own. Each lists its keys as known_keys() does.
namespace saccade::config {

void read_model(const Value& value, Config& config);
void read_source_model(const Value& value, pipeline::SourceOptions& source);
std::vector<std::string> model_keys();

void read_classifiers(const Value& value, Config& config);
// Gives them as the config's classifiers spell them.
std::vector<std::string> read_classifier_names(const Value& value, const Config& config);
std::vector<std::string> classifier_keys();

// Over what the source already holds. The config gives the classifiers that it may name.
void read_source(const Value& value, const Config& config, pipeline::SourceOptions& source);
void read_source_defaults(const Value& value, Config& config);
void read_sources(const Value& value, Config& config);
std::vector<std::string> source_keys();

// These two are among a source's keys. The keys that they list are relative to the source, such as
// "zones[].name".
Fields<pipeline::SourceOptions> camera_fields();
Fields<pipeline::SourceOptions> rule_fields();
std::vector<std::string> rule_keys();

// It is not one of the rules, so that rules which are saved from the page cannot take it away.
void read_hide(const Value& value, pipeline::SourceOptions& source);

void read_tracker(const Value& value, Config& config);
std::vector<std::string> tracker_keys();

void read_privacy(const Value& value, Config& config);
std::vector<std::string> privacy_keys();

void read_sinks(const Value& value, Config& config);
std::vector<std::string> sink_keys();

void read_evidence(const Value& value, Config& config);
std::vector<std::string> evidence_keys();

void read_history(const Value& value, Config& config);
std::vector<std::string> history_keys();

void read_http(const Value& value, Config& config);
std::vector<std::string> http_keys();

}  // namespace saccade::config
