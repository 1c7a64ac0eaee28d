#include "app/commands.h"

namespace saccade::app {

// PLACEHOLDER
void add_track_command(CLI::App&, Action&) {}

}  // namespace saccade::app
