#pragma once

#include <string>

#include "bench/measurement.h"
#include "bench/tune/tune.h"

namespace saccade::bench::tune {

// Such as "batch 16, lanes auto, decoder cpu, transfer pinned". The CPU has no route to name.
std::string describe(const Setting& setting, bool on_card);

// Such as "850 frames/s, p99 4.1 ms".
std::string describe(const Reading& reading);

bool meets_limit(const Tuning& tuning);

// The config's `pipeline` section, under comments that say what it achieves.
std::string to_yaml(const Tuning& tuning);

Report to_report(const Tuning& tuning);

// The lowest of the limits that are known, or 0 when cameras were not counted.
int most_cameras(const Tuning& tuning);

}  // namespace saccade::bench::tune
