#pragma once

#include <string>
#include <string_view>

#include "result/event.h"

// Where evidence lies under its folder: DATE/SOURCE/TIME-RULE-KIND-ID-CHECK.jpg, or .mp4. CHECK is
// a hash of the rest and of this layout's version, which tells our files from anyone else's.
namespace saccade::sink {

enum class EvidenceKind { picture, clip };

// Anyone's text as one part of a path, in ASCII letters, digits, `-` and `_`.
std::string plain_name(std::string_view name);

// Only ASCII letters, digits and `-_./`, so it needs no escaping in a URL.
std::string evidence_path(std::string_view source, const result::Event& event, EvidenceKind kind);

// Whether evidence_path could have given it. Such a path cannot lead out of the folder.
bool is_evidence_path(std::string_view path);

}  // namespace saccade::sink
