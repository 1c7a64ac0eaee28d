#include "video/split/decode_capacity.h"

#include <algorithm>

namespace saccade::video {

bool Quota::Loan::try_take(Quota& quota, std::size_t amount) {
  std::size_t left = quota.left_;
  while (left >= amount) {
    if (quota.left_.compare_exchange_weak(left, left - amount)) {
      quota_ = &quota;
      amount_ = amount;
      return true;
    }
  }
  return false;
}

void Quota::Loan::give_back(std::size_t amount) {
  amount = std::min(amount, amount_);
  if (amount > 0) {
    quota_->left_ += amount;
    amount_ -= amount;
  }
}

DecodeCapacity::DecodeCapacity(const CapacityLimits& limits)
    : limits_(limits),
      spare_cores_(limits.spare_cores),
      host_bytes_(limits.host_bytes),
      device_bytes_(limits.device_bytes) {}

int DecodeCapacity::decoders_for_file(bool on_card, std::size_t frame_bytes) const {
  constexpr std::size_t most_surfaces = 32;
  const std::size_t fitting = limits_.card_decoder_bytes / (most_surfaces * frame_bytes + 1);
  const int all = on_card ? static_cast<int>(std::min<std::size_t>(fitting, limits_.card_decoders))
                          : limits_.cpu_decoders;
  const int share = cameras_ > 0 ? 1 : share_of(all);
  return limits_.decoders_per_file > 0 ? std::min(share, limits_.decoders_per_file) : share;
}

bool DecodeCapacity::has_spare_core(int decoders) const {
  return cameras_ == 0 && spare_cores_.left() > 0 &&
         (limits_.decoders_per_file == 0 || decoders < limits_.decoders_per_file) &&
         decoders < share_of(limits_.spare_cores) + share_of(limits_.card_decoders);
}

std::size_t DecodeCapacity::packet_bytes_for_file() const {
  constexpr std::size_t for_all = 512 << 20;
  return for_all / std::max(files_.load(), 1);
}

int DecodeCapacity::share_of(int decoders) const {
  return 1 + std::max(decoders - 1, 0) / std::max(files_.load(), 1);
}

std::shared_ptr<void> DecodeCapacity::count(std::atomic<int>& sources) {
  ++sources;
  return {&sources, [kept = shared_from_this()](std::atomic<int>* counted) { --*counted; }};
}

std::shared_ptr<DecodeCapacity> make_decode_capacity(const CapacityLimits& limits) {
  return std::make_shared<DecodeCapacity>(limits);
}

}  // namespace saccade::video
