#include "bench/tune/tune_decoders.h"

#include <vector>

#include "base/error.h"
#include "base/log.h"

namespace saccade::bench::tune {

DecoderCount count_decoders(int wanted, const std::function<std::shared_ptr<void>()>& open,
                            const std::function<bool()>& give_up) {
  std::vector<std::shared_ptr<void>> decoders;
  DecoderCount count;
  try {
    for (; count.opened < wanted && !give_up(); ++count.opened) {
      decoders.push_back(open());
    }
  } catch (const Error& error) {
    log::debug("after {} decoders: {}", count.opened, error.what());
    // If the first fails, the video is at fault.
    count.is_limit = count.opened > 0;
  }
  return count;
}

}  // namespace saccade::bench::tune
