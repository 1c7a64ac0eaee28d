#pragma once

#include <functional>
#include <memory>

namespace saccade::bench::tune {

struct DecoderCount {
  int opened = 0;
  bool is_limit = false;  // The driver refused the next.
};

// Keeps opening decoders until `open` throws Error, there are `wanted`, or `give_up` says so. Then
// it closes them all.
DecoderCount count_decoders(int wanted, const std::function<std::shared_ptr<void>()>& open,
                            const std::function<bool()>& give_up);

}  // namespace saccade::bench::tune
