#pragma once

#include <filesystem>
#include <memory>

#include "sink/sink.h"

namespace saccade::sink {

// The config's `evidence` section.
struct EvidenceOptions {
  std::filesystem::path folder;  // Empty for `evidence` in the state folder.

  friend bool operator==(const EvidenceOptions&, const EvidenceOptions&) = default;
};

inline std::filesystem::path evidence_folder(const EvidenceOptions& options,
                                             const std::filesystem::path& state_folder) {
  return options.folder.empty() ? state_folder / "evidence" : options.folder;
}

// Saves the pictures and clips that events ask for. It touches the disk only once one does.
std::unique_ptr<Sink> make_evidence_sink(const EvidenceOptions& options,
                                         const std::filesystem::path& state_folder);

}  // namespace saccade::sink
