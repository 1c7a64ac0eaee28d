#pragma once

#include <optional>
#include <span>
#include <string>

#include "server/api/source_view.h"
#include "server/http/listener.h"
#include "service/service.h"
#include "sink/remote/stranded_spools.h"

namespace saccade::server {

// In Prometheus's text format. There is no status while the model loads.
std::string metrics_text(const std::optional<service::Status>& status,
                         std::span<const SourceView> sources,
                         std::span<const sink::StrandedSpool> stranded,
                         const std::optional<sink::SinkStatus>& history, bool ready,
                         const Traffic& traffic);

}  // namespace saccade::server
