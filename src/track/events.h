#pragma once

#include "result/event.h"
#include "track/options.h"

// What rules report.
namespace saccade::track {

using result::Direction;
using result::Event;
using result::EventKind;
using result::ExitReason;
using result::RuleCounts;

}  // namespace saccade::track
