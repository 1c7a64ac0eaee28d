#pragma once

#include <memory>
#include <set>
#include <string>

#include "config/config.h"
#include "service/engines.h"
#include "service/sink_set.h"

// What a run of files records for --resume, and how it carries on from that.
namespace saccade::service {

// The engines may be null. A file's size is taken before it is read, so one that grows meanwhile
// runs again.
std::shared_ptr<sink::Origins> find_origins(const config::Config& config, const Engines* engines,
                                            const sink::RunInfo& run,
                                            const std::string& appearance_hash);

// Leaves the sinks' files ready to be added to, and returns the sources that are finished. Brokers
// and webhooks are opened first, so that nothing is removed for a run that cannot start. Throws
// UsageError when the files cannot be resumed.
std::set<std::string> resume(const config::Config& config, const Engines& engines,
                             const sink::SinkContext& context, SinkSet& sinks,
                             sink::Outputs& outputs);

// Throws what resume() would, as far as that can be told without the models. Changes nothing.
void check_resume(const config::Config& config);

}  // namespace saccade::service
