#include "config/sections.h"

namespace saccade::config {
namespace {

using sink::EvidenceOptions;

double read_roll(const Value& value) {
  return value.number(0, 120, "seconds from 0 to 120");
}

void read_max_mb(const Value& value, EvidenceOptions& options) {
  options.max_mb = value.integer(1, 1'000'000'000, "a positive whole number of megabytes");
}

void read_max_clip(const Value& value, EvidenceOptions& options) {
  options.max_clip = value.number(0, 600, "seconds from 0 to 600");
}

void read_picture_size(const Value& value, EvidenceOptions& options) {
  options.picture_size = static_cast<int>(value.integer(16, 8192, "pixels from 16 to 8192"));
}

void read_picture_quality(const Value& value, EvidenceOptions& options) {
  options.picture_quality = static_cast<int>(value.integer(1, 100, "a whole number from 1 to 100"));
}

Fields<EvidenceOptions> evidence_fields() {
  return {
      {"folder", [](const Value& in, EvidenceOptions& out) { out.folder = in.file_path(); }},
      {"max_mb", read_max_mb},
      {"pre_roll", [](const Value& in, EvidenceOptions& out) { out.pre_roll = read_roll(in); }},
      {"post_roll", [](const Value& in, EvidenceOptions& out) { out.post_roll = read_roll(in); }},
      {"max_clip", read_max_clip},
      {"picture_size", read_picture_size},
      {"picture_quality", read_picture_quality},
      {"draw", [](const Value& in, EvidenceOptions& out) { out.draw = in.boolean(); }},
  };
}

}  // namespace

void read_evidence(const Value& value, Config& config) {
  read_fields(value, evidence_fields(), config.evidence);
}

std::vector<std::string> evidence_keys() {
  return keys_under("evidence.", evidence_fields());
}

}  // namespace saccade::config
