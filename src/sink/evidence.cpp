#include "sink/evidence.h"

#include "base/error.h"

namespace saccade::sink {

// PLACEHOLDER
std::unique_ptr<Sink> make_evidence_sink(const EvidenceOptions&, const std::filesystem::path&) {
  throw Error("this version cannot save evidence");
}

}  // namespace saccade::sink
