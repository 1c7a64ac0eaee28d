#pragma once

#include "config/config.h"

namespace saccade::app {

// `saccade run`. Returns the exit status.
int run(const config::Flags& flags);

}  // namespace saccade::app
