#pragma once

#include <array>
#include <string_view>

#include "gpu/device.h"
#include "result/frame.h"

namespace saccade::gpu {

inline constexpr std::array transfer_modes{Memory::pageable, Memory::pinned, Memory::managed,
                                           Memory::mapped};

// As the config spells it.
std::string_view to_string(Memory memory);

// How frames go up to the card, and how results and fetched frames come down.
struct TransferOptions {
  Memory mode = Memory::pinned;
  // For pinned and mapped: frames pass through write-combined staging buffers.
  bool write_combined = false;
  // For managed: pages move in bulk ahead of their use, rather than by faults.
  bool prefetch = true;

  friend bool operator==(const TransferOptions&, const TransferOptions&) = default;
};

// What decoders should write into. They read their own output, which write-combined memory makes
// very slow, so with that option they get pageable memory and lanes copy from it.
Memory frame_memory(const TransferOptions& options);

// Throws UsageError, with the reason, when the card cannot do this safely or the options conflict.
void check_transfer(const TransferOptions& options, const Device& device);

}  // namespace saccade::gpu
