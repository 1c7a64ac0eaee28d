#pragma once

#include <optional>
#include <string>

#include "sink/options.h"

namespace saccade::sink {

// Which certificate or key cannot be read, and why. Such a file may come later, as when another
// service issues it, so it does not make the config wrong.
std::optional<std::string> tls_file_problem(const TlsFiles& files);
std::optional<std::string> tls_file_problem(const Settings& kafka_properties);
std::optional<std::string> tls_file_problem(const RemoteOptions& options);  // Either of those.

}  // namespace saccade::sink
