#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "video/split/capacity_limits.h"

namespace saccade::video {

// An amount that is lent in parts. Safe on any thread.
class Quota {
 public:
  // Gives back what it still has when it goes. The quota must outlive it.
  class Loan {
   public:
    Loan() = default;
    ~Loan() { give_back(amount_); }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    // For an empty loan. False when less than that is left.
    bool try_take(Quota& quota, std::size_t amount);

    // Up to all that it has.
    void give_back(std::size_t amount);

    std::size_t amount() const { return amount_; }

   private:
    Quota* quota_ = nullptr;
    std::size_t amount_ = 0;
  };

  explicit Quota(std::size_t amount) : left_(amount) {}

  std::size_t left() const { return left_; }

 private:
  std::atomic<std::size_t> left_;
};

// What one device's sources share when files are split among decoders. Safe on any thread.
class DecodeCapacity : public std::enable_shared_from_this<DecodeCapacity> {
 public:
  explicit DecodeCapacity(const CapacityLimits& limits);

  // A source counts for as long as it keeps these.
  std::shared_ptr<void> count_file() { return count(files_); }
  std::shared_ptr<void> count_camera() { return count(cameras_); }

  // One file's equal share of the decoders. It is 1 beside cameras, which cannot wait.
  int decoders_for_file(bool on_card, std::size_t frame_bytes) const;

  // Whether a file that has that many may add one on a spare core.
  bool has_spare_core(int decoders) const;

  // For one file's packets that are read ahead.
  std::size_t packet_bytes_for_file() const;

  // Whether any file has had several decoders at once.
  void note_split() { has_split_ = true; }
  bool has_split() const { return has_split_; }

  Quota& spare_cores() { return spare_cores_; }
  Quota& frame_bytes(bool on_card) { return on_card ? device_bytes_ : host_bytes_; }

 private:
  int share_of(int decoders) const;  // For one file, rounded up.
  std::shared_ptr<void> count(std::atomic<int>& sources);

  const CapacityLimits limits_;
  Quota spare_cores_;
  Quota host_bytes_;
  Quota device_bytes_;
  std::atomic<int> files_ = 0;
  std::atomic<int> cameras_ = 0;
  std::atomic<bool> has_split_ = false;
};

}  // namespace saccade::video
