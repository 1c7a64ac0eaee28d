#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "sink/descriptor.h"
#include "sink/remote/message.h"

namespace saccade::sink {

// A queue of messages in a folder, which one Spool at a time may have. The messages are lines in
// numbered segments, and a cursor says how far they have been delivered. A kill at any moment
// loses none that append() has returned from, and repeats at most those that were being sent.
//
// One thread may call append() and sync() while another calls peek() and pop(). Faults are Errors.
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

  // Whether the folder has messages, and nobody has it open.
  static bool is_stranded(const std::filesystem::path& folder);

  // Files stay within the limit as long as Size::bytes stays within this.
  std::uint64_t capacity() const { return capacity_; }
  Size size() const;

  // Lines from to_line(). After a fault, `lines` holds those that were not added.
  void append(std::string_view& lines);

  // Makes what was appended proof against a loss of power.
  void sync();

  // The oldest messages. It may give fewer than there are, even none.
  Front peek(std::size_t most);

  // Removes the first of those that peek() gave last.
  void pop(std::size_t count);

  // Keeps a message that the receiver would not take, for a person to look at.
  void set_aside(const Message& message);
  static std::filesystem::path refused_path(const std::filesystem::path& folder);

 private:
  struct Segment {
    std::uint64_t number = 0;
    std::uint64_t start = 0;  // Of the first message that has not been delivered.
    std::uint64_t end = 0;    // Of the last whole line.
    std::int64_t messages = 0;
    bool damaged = false;
    std::shared_ptr<Descriptor> file;  // While it is being written or read.
  };

  std::filesystem::path path_of(std::uint64_t number) const;
  void load();
  Segment scan(std::uint64_t number, std::uint64_t start) const;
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
