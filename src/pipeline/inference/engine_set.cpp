#include "pipeline/inference/engine_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <tuple>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "model/input_shapes.h"
#include "pipeline/inference/framing.h"

namespace saccade::pipeline {
namespace {

// A small network is built within this, and a camera's packets are kept for longer.
constexpr std::chrono::milliseconds longest_camera_wait(200);

// The memory that a build lacked may have been freed since.
constexpr std::chrono::seconds retry_after(30);

// For an idle engine to be released after a failed build, and then for its memory to be freed.
constexpr std::chrono::seconds longest_release(10);
constexpr std::chrono::seconds freeing_time(2);

// Building again from cached plans takes about a second.
constexpr std::chrono::seconds longest_idle(60);

int capacity_of(const engine::Engine& engine) {
  return engine.batch_sizes().back() * engine.lane_count();
}

}  // namespace

bool EngineSet::Slot::is_worth_building() const {
  return wanted > room && Clock::now() >= next_build;
}

EngineSet::EngineSet(EnginePtr only) : first_(Key()) {
  slots_[Key()] = {.engine = std::move(only), .room = plenty_of_frames};
}

EngineSet::EngineSet(const model::Model& detector, Factory factory, std::span<const Demand> demands)
    : input_(detector.input),
      detector_(std::make_unique<model::Model>(detector)),
      factory_(std::move(factory)) {
  const Demand own;
  prepare(demands.empty() ? std::span(&own, 1) : demands);
}

// Builds that have not begun are no longer wanted.
EngineSet::~EngineSet() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, slot] : slots_) {
    slot.wanted = 0;
  }
}

EngineSet::Key EngineSet::key_for(std::optional<model::InputSize> seen) const {
  const auto [width, height] = detector_ ? model::input_for(*detector_, seen) : model::InputSize();
  return {width, height};
}

void EngineSet::prepare(std::span<const Demand> demands) {
  while (const std::optional<Key> key = next_to_prepare(demands)) {
    build(*key);
  }
}

// A build may find that the network cannot take its shape, so each is chosen after the last.
std::optional<EngineSet::Key> EngineSet::next_to_prepare(std::span<const Demand> demands) {
  const std::lock_guard lock(mutex_);
  std::vector<Demand> known_first(demands.begin(), demands.end());
  std::ranges::stable_sort(known_first, {}, &Demand::is_guess);
  std::vector<Key> keys;
  std::map<Key, double> frames;
  for (const Demand& demand : known_first) {
    Key key = key_for(demand.seen);
    if (demand.is_guess && !frames.contains(key) && !(slots_.contains(key) && slots_[key].engine)) {
      key = first_.value_or(keys.empty() ? key : keys.front());
    }
    keys.push_back(key);
    slots_[key].is_needed = slots_[key].is_needed || !demand.is_guess;
    frames[key] += demand.frames;
  }
  for (const Key& key : keys) {
    Slot& slot = slots_[key];
    slot.wanted = std::max(slot.wanted, room_for(frames[key]));
    if (slot.is_worth_building() && room_for(frames[key]) > slot.room) {
      return key;
    }
  }
  return std::nullopt;
}

void EngineSet::prepare_comparisons() {
  {
    const std::lock_guard lock(mutex_);
    compares_ = true;
  }
  std::ranges::for_each(all(), &engine::Engine::prepare_comparisons);
}

EngineSet::EnginePtr EngineSet::find(const Picture& picture, const SourceOptions& source,
                                     Claim& claim) {
  const bool has_shapes = detector_ && detector_->shapes;
  const Key key = key_for(has_shapes ? seen_size(picture, source, input_) : std::nullopt);
  const bool paced = is_paced(source);
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[key];
  if (claim.token != slot.token) {
    claim = {slot.token, Clock::now()};
    slot.is_needed = true;
    slot.used_at = claim.since;
  }
  const int room =
      paced ? room_for(static_cast<double>(slot.token.use_count() - 1)) : plenty_of_frames;
  const bool is_behind = std::exchange(claim.has_dropped, false) && claim.has_own_shape;
  slot.wanted = std::max({slot.wanted, room, is_behind ? room_for(slot.room + 1) : 0});
  queue(key, slot);
  const bool has_failed = slot.fault && !slot.is_queued;
  if (slot.engine && (slot.room >= room || has_failed || claim.has_own_shape)) {
    claim.has_own_shape = true;
    return slot.engine;
  }
  if (has_failed && !video::is_camera(source.url, source.camera)) {
    if (may_get_memory(slot)) {
      return nullptr;
    }
    throw UsageError(*slot.fault);
  }
  const bool waits = !paced || (!slot.engine && Clock::now() < claim.since + longest_camera_wait);
  return waits && !has_failed ? nullptr : roomiest(slot);
}

void EngineSet::queue(Key key, Slot& slot) {
  if (slot.is_queued || !slot.is_worth_building()) {
    return;
  }
  if (!builder_) {
    builder_.emplace();
  }
  slot.is_queued = builder_->post({.run = [this, key] {
    build(key);
    return_free_memory();
    const std::lock_guard lock(mutex_);
    slots_[key].is_queued = false;
  }});
}

bool EngineSet::may_get_memory(const Slot& failed) const {
  return Clock::now() < failed.failed_at + longest_release && engine_count() > 1 &&
         std::ranges::any_of(slots_, [](const auto& entry) { return entry.second.is_idle(); });
}

std::ptrdiff_t EngineSet::engine_count() const {
  return std::ranges::count_if(slots_,
                               [](const auto& entry) { return entry.second.engine != nullptr; });
}

std::size_t EngineSet::bytes_beside(Key key) const {
  std::size_t bytes = 0;
  for (const auto& [other, slot] : slots_) {
    bytes += other != key && slot.engine ? slot.engine->device_bytes() : 0;
  }
  return bytes;
}

EngineSet::EnginePtr EngineSet::roomiest(const Slot& preferred) const {
  const Slot* best = &preferred;
  for (const auto& [key, slot] : slots_) {
    best = slot.room > best->room ? &slot : best;
  }
  return best->engine;
}

EngineSet::EnginePtr EngineSet::wait_for(std::optional<model::InputSize> seen) {
  const Demand demand{seen};
  prepare({&demand, 1});
  const std::lock_guard lock(mutex_);
  const Slot& slot = slots_.at(key_for(seen));
  if (!slot.engine) {
    throw UsageError(slot.fault.value_or("the engine for this picture's shape is not ready"));
  }
  return slot.engine;
}

void EngineSet::release_idle(Clock::time_point now) {
  std::vector<EnginePtr> released;  // They end outside the lock.
  const std::lock_guard lock(mutex_);
  const auto any = [&](auto test) {
    return std::ranges::any_of(slots_, [&](const auto& entry) { return test(entry.second); });
  };
  const bool lacks_memory = any([](const Slot& slot) { return slot.fault && slot.is_claimed(); });
  const bool needs_are_known =
      any([](const Slot& slot) { return slot.is_needed && slot.engine; }) &&
      !any([](const Slot& slot) { return slot.is_queued; });
  for (auto& [key, slot] : slots_) {
    slot.used_at = slot.is_claimed() ? now : slot.used_at;
    const bool was_wrong = needs_are_known && !slot.is_needed;
    if (slot.is_idle() && engine_count() > 1 &&
        (was_wrong || lacks_memory || now - slot.used_at >= longest_idle)) {
      released.push_back(std::exchange(slot, {}).engine);
    }
  }
  if (released.empty()) {
    return;
  }
  for (auto& [key, slot] : slots_) {
    if (std::exchange(slot.fault, std::nullopt)) {
      slot.next_build = now + freeing_time;
    }
    first_ = slots_.at(first_.value()).engine ? first_ : key;
  }
}

EngineSet::EnginePtr EngineSet::first() const {
  const std::lock_guard lock(mutex_);
  return slots_.at(first_.value()).engine;
}

std::vector<EngineSet::EnginePtr> EngineSet::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<EnginePtr> engines;
  for (const auto& [key, slot] : slots_) {
    if (slot.engine) {
      engines.push_back(slot.engine);
    }
  }
  return engines;
}

// Throws only while the set has no engine, which is in its constructor.
void EngineSet::build(Key key) {
  // Two at once would both count on the memory that is free, and disturb each other's timing.
  static std::mutex one_at_a_time;
  const std::lock_guard building(one_at_a_time);
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[key];
  if (!slot.is_worth_building()) {
    return;
  }
  const auto [room, compares, first] = std::tuple(slot.wanted, compares_, first_);
  const Order order{room, first.value_or(key) == key, bytes_beside(key)};
  const int capacity = slot.engine ? capacity_of(*slot.engine) : 0;
  lock.unlock();
  try {
    if (const auto model = model::with_input(*detector_, {key.first, key.second})) {
      EnginePtr engine = factory_(*model, order);
      if (capacity_of(*engine) <= capacity) {
        throw Error("the GPU has no room for larger batches");
      }
      if (compares) {
        engine->prepare_comparisons();
      }
      install(key, std::move(engine), room);
    }
  } catch (const std::exception& error) {
    if (!first) {
      throw;
    }
    const std::string fault = fmt::format(
        "{} cannot be built for {}x{}: {}; with a set model.size, all sources share one engine",
        detector_->name, key.first, key.second, error.what());
    log::warning("{}", fault);
    lock.lock();
    slot.fault = fault;
    slot.failed_at = Clock::now();
    slot.next_build = slot.failed_at + retry_after;
  }
}

void EngineSet::install(Key key, EnginePtr engine, int room) {
  const int largest = engine->batch_sizes().back();
  const bool can_grow = engine->full_capacity() > capacity_of(*engine);
  if (detector_->shapes || !can_grow) {
    detector_->graph = {};
  }
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[key];
  slot.engine.swap(engine);
  slot.room = can_grow ? room : plenty_of_frames;
  slot.fault.reset();
  slot.used_at = Clock::now();
  const bool is_news = first_ || key != Key(input_.width, input_.height);
  first_ = first_.value_or(key);
  // The engine that is replaced may end here, which takes long.
  lock.unlock();
  if (engine) {
    log::info("{} at {}x{} now has batches of up to {}", detector_->name, key.first, key.second,
              largest);
  } else if (is_news) {
    log::info("{} has an engine for an input of {}x{}", detector_->name, key.first, key.second);
  }
}

}  // namespace saccade::pipeline
