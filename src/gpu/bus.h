#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "gpu/device.h"
#include "gpu/pcie.h"
#include "gpu/transfer.h"

// Timed crossings between the host and a card, by the paths that frames take.
namespace saccade::gpu {

enum class Direction { up, down, both_in_turn, both_at_once };

struct Traffic {
  TransferOptions options;
  Direction direction = Direction::up;
  std::size_t bytes = 0;  // Of one copy.
  int copies = 1;         // In each direction. Each has its own buffers, so no cache can serve it.
  int streams = 1;        // That share the copies. Both directions at once get this many each.

  bool goes_up() const { return direction != Direction::down; }
  bool goes_down() const { return direction != Direction::up; }
  std::size_t total_bytes() const { return bytes * copies * (goes_up() && goes_down() ? 2 : 1); }
};

// The buffers and streams for some traffic. It takes up to twice its total bytes on the card.
class TransferPath {
 public:
  virtual ~TransferPath() = default;

  // Puts the data back where it starts, and then returns the seconds that all of it took to cross.
  virtual double cross() = 0;

  // Whether the far side holds every byte that was sent.
  virtual bool arrived() const = 0;
};

class Bus {
 public:
  virtual ~Bus() = default;

  // Throws Error when the memory cannot be had.
  virtual std::unique_ptr<TransferPath> open(const Traffic& traffic) = 0;

  virtual std::size_t free_bytes() const = 0;  // On the card.

  // Safe on any thread, while another crosses.
  virtual std::optional<PcieLink> link() const = 0;
};

std::unique_ptr<Bus> open_bus(const Device& device);

}  // namespace saccade::gpu
