#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "sink/options.h"
#include "sink/records.h"
#include "sink/sink.h"

namespace saccade::sink {

// What a source would be analysed with now. Null for one that the run does not have.
using ModelLookup = std::function<const Model*(const std::string& source)>;

// For --resume: the names of the sources that an earlier run finished. Leaves the sinks' files with
// those sources' records alone. Throws UsageError when these sinks cannot be resumed, or were
// written with another model or a classifier that this run lacks.
std::set<std::string> prepare_resume(std::span<const SinkOptions> sinks, const RunInfo& run,
                                     const ModelLookup& model_of = {});

}  // namespace saccade::sink
