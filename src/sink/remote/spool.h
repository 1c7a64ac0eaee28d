#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/descriptor.h"
#include "sink/remote/message.h"
#include "sink/remote/spool_files.h"

namespace saccade::sink {

// A queue of messages in a folder, which one Spool at a time may have. The messages are lines in
// numbered segments, and a cursor says how far they have been delivered. A kill at any moment
// loses none that append() has returned from, and repeats at most those that were being sent.
//
// One thread may call append(), absorb() and sync() while another reads and pops. Faults are
// Errors.
class Spool {
 public:
  struct Size {
    std::int64_t messages = 0;
    std::uint64_t bytes = 0;   // Of those messages.
    std::uint64_t stored = 0;  // With delivered ones that are still on the disk.
  };

  struct Front {
    std::vector<Message> messages;
    std::int64_t damaged = 0;  // Passed over since the last call.
  };

  Spool(std::filesystem::path folder, std::uint64_t limit);
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  // Files stay within the limit as long as Size::bytes stays within this.
  std::uint64_t capacity() const { return capacity_; }
  Size size() const;

  // Lines from to_line(). After a fault, `lines` holds those that were not added.
  void append(std::string_view& lines);

  // Moves the other's messages to the end of this one, whatever the capacity. No other thread may
  // be reading the other.
  void absorb(Spool& other);

  // Deletes the folder if it has nothing to keep. The spool is of no use afterwards.
  void remove_if_empty();

  // Makes what was appended proof against a loss of power.
  void sync();

  // The oldest messages. It may give fewer than there are, even none.
  Front peek(std::size_t most);

  // The message that has so many before it. Nothing if it is damaged, or there is none.
  std::optional<Message> peek_at(std::int64_t place) const;

  // Removes the first of those that peek() gave last.
  void pop(std::size_t count);

  // Keeps a message that the receiver would not take, for a person to look at.
  void set_aside(const Message& message);
  static std::filesystem::path refused_path(const std::filesystem::path& folder);

 private:
  using Segment = spool_files::Segment;

  std::filesystem::path path_of(std::uint64_t number) const;
  std::string read_front(std::size_t bytes, std::int64_t& damaged);
  void pop_lines(std::string_view lines);
  void start_segment();
  void append_piece(std::string_view piece);
  void remove_delivered_segments();
  void remove(const Segment& segment) const;
  bool open_front(Segment& front);
  void advance(std::uint64_t bytes, std::int64_t messages, bool damaged);

  const std::filesystem::path folder_;
  const std::uint64_t segment_bytes_;
  const std::uint64_t capacity_;
  Descriptor cursor_;  // Holds the lock too.

  // The appending thread's.
  std::shared_ptr<Descriptor> tail_;
  std::uint64_t tail_size_ = 0;
  std::uint64_t next_number_ = 1;
  bool unsynced_ = false;

  // The reading thread's: the length of each line that peek() gave.
  std::deque<std::size_t> peeked_;

  mutable std::mutex mutex_;  // Never held across a call to the disk.
  std::deque<Segment> segments_;
  Size size_;
};

}  // namespace saccade::sink
