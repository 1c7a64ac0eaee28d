#include "pipeline/sizing/budget.h"

#include <algorithm>

namespace saccade::pipeline {
namespace {

constexpr std::size_t gigabyte = std::size_t{1} << 30;

// The largest cards have 7 decoders. Files that start and end need about 4 streams on each, and the
// parts of a split file hardly more than one. Each further decoder takes time to open and to close.
constexpr int streams_that_fill_a_card = 32;
constexpr int parts_that_fill_a_card = 9;

// Each waits for its batch of JPEGs, and several batches are under way at once.
constexpr int pictures_that_fill_a_card = 96;

// Of the card's free memory, in percent. The rest is for CUDA's own modules and graphs.
constexpr std::size_t engine_share = 45;
constexpr std::size_t decoder_share = 30;
constexpr std::size_t pool_share = 15;
// Managed memory lies on the card too, and takes the decoders' share when they are not used.
constexpr std::size_t managed_share_beside_decoders = 5;

int automatic_open_sources(const Machine& machine, video::DecoderChoice decoder, bool of_pictures) {
  if (!machine.free_device_memory) {
    // The network takes most of the cores, so a few decoders keep up with it.
    return std::clamp(machine.cores / 2, 4, 8);
  }
  if (decoder == video::DecoderChoice::cpu) {
    return std::clamp(machine.cores, 4, streams_that_fill_a_card);
  }
  const std::size_t fitting = *machine.free_device_memory / 100 * decoder_share / decoder_memory;
  return static_cast<int>(std::clamp<std::size_t>(
      fitting, 1, of_pictures ? pictures_that_fill_a_card : streams_that_fill_a_card));
}

std::size_t host_pool_budget(const Machine& machine, const PipelineOptions& options) {
  const std::size_t wanted = options.host_memory_mb > 0
                                 ? options.host_memory_mb * megabyte
                                 : std::min(machine.host_memory / 4, 8 * gigabyte);
  if (!machine.free_device_memory || options.transfer.mode != Memory::managed) {
    return wanted;
  }
  const std::size_t share =
      options.decoder == video::DecoderChoice::cpu ? decoder_share : managed_share_beside_decoders;
  return std::min(wanted, *machine.free_device_memory / 100 * share);
}

// They demux, feed the card's decoders and lanes, track and write.
constexpr int cores_beside_decoding = 3;

// Frames that wait for their turn get what the decoders leave of their share.
video::CapacityLimits plan_splitting(const Machine& machine, const PipelineOptions& options,
                                     const Budget& budget) {
  constexpr std::size_t most_waiting = 12 * gigabyte;
  video::CapacityLimits limits{.cpu_decoders = machine.cores,
                               .decoders_per_file = options.max_decoders_per_file,
                               .host_bytes = budget.host_pool / 2};
  if (!machine.free_device_memory || options.decoder == video::DecoderChoice::cpu) {
    return limits;
  }
  const std::size_t share = *machine.free_device_memory / 100 * decoder_share;
  limits.card_decoders = parts_that_fill_a_card;
  limits.card_decoder_bytes = share / 3;
  const std::size_t taken =
      std::max(limits.card_decoder_bytes, budget.open_sources * decoder_memory);
  limits.device_bytes = std::min(share - std::min(taken, share), most_waiting);
  if (options.decoder == video::DecoderChoice::both) {
    limits.spare_cores = std::max(machine.cores - cores_beside_decoding, 1);
  }
  return limits;
}

}  // namespace

std::size_t engine_budget(std::size_t planned, std::size_t held, std::size_t free) {
  const std::size_t left = std::max(planned - std::min(held, planned), planned / 8);
  return std::max<std::size_t>(std::min(left, free / 2), 1);
}

Budget plan_budget(const Machine& machine, const PipelineOptions& options, std::size_t source_count,
                   bool of_pictures) {
  const int allowed = options.max_open_sources > 0
                          ? options.max_open_sources
                          : automatic_open_sources(machine, options.decoder, of_pictures);
  Budget budget;
  budget.open_sources = static_cast<int>(std::clamp<std::size_t>(source_count, 1, allowed));
  const int decoding_cores = machine.free_device_memory ? machine.cores : machine.cores / 4;
  budget.decoder_threads = std::clamp(decoding_cores / budget.open_sources, 1, 16);
  budget.host_pool = host_pool_budget(machine, options);
  // The decoders keep their reference frames in the host pool too.
  budget.frames_in_flight = budget.host_pool / 4;
  if (machine.free_device_memory) {
    const std::size_t percent = *machine.free_device_memory / 100;
    budget.engine = percent * engine_share;
    budget.device_pool = std::min(percent * pool_share, 4 * gigabyte);
    if (options.decoder != video::DecoderChoice::cpu) {
      budget.frames_in_flight = std::min(budget.frames_in_flight, budget.device_pool / 4 * 3);
    }
  }
  budget.splitting = plan_splitting(machine, options, budget);
  budget.device_pool += budget.splitting.device_bytes;
  return budget;
}

}  // namespace saccade::pipeline
