#include "app/commands.h"

namespace saccade::app {

// PLACEHOLDER
void add_check_command(CLI::App&, Action&) {}

}  // namespace saccade::app
