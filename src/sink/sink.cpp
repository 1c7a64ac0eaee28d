#include "sink/sink.h"

#include <array>

namespace saccade::sink {

std::string_view to_string(SourceState state) {
  constexpr std::array names{"done",       "failed",  "stopped",     "waiting",
                             "connecting", "running", "reconnecting"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace saccade::sink
