#pragma once

#include <cstddef>
#include <memory>

namespace saccade::video {

// How far one device's files may be split among decoders. By default they are not.
struct CapacityLimits {
  int cpu_decoders = 1;
  int card_decoders = 1;
  std::size_t card_decoder_bytes = 0;  // For the surfaces of all those.
  int spare_cores = 0;                 // That decode beside the card.
  int decoders_per_file = 0;           // 0 for no limit of its own.
  // For frames that are decoded before their turn.
  std::size_t host_bytes = 0;
  std::size_t device_bytes = 0;
};

class DecodeCapacity;
std::shared_ptr<DecodeCapacity> make_decode_capacity(const CapacityLimits& limits = {});

}  // namespace saccade::video
