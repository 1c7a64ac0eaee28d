#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "sink/sink.h"

namespace saccade::sink {

// The config's `evidence` section.
struct EvidenceOptions {
  std::filesystem::path folder;  // Empty for `evidence` in the state folder.
  std::int64_t max_mb = 10000;   // In millions of bytes.
  double pre_roll = 5;           // These three are in seconds.
  double post_roll = 5;
  double max_clip = 30;     // Events share a clip only while it stays within this.
  int picture_size = 1280;  // The longest side.
  int picture_quality = 85;
  bool draw = true;  // The box and the rule, on pictures.

  friend bool operator==(const EvidenceOptions&, const EvidenceOptions&) = default;
};

inline std::filesystem::path evidence_folder(const EvidenceOptions& options,
                                             const std::filesystem::path& state_folder) {
  return options.folder.empty() ? state_folder / "evidence" : options.folder;
}

// All that any of the rules saves. A file whose rules save clips needs a PacketFeed::Recording.
result::Evidence evidence_wanted(const result::RuleOptions& rules);

// Saves the pictures and clips that events ask for. It writes to the disk only once one does.
std::unique_ptr<Sink> make_evidence_sink(const EvidenceOptions& options,
                                         const std::filesystem::path& state_folder);

}  // namespace saccade::sink
