#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/threads/task_thread.h"
#include "engine/engine.h"
#include "pipeline/inference/demand.h"

namespace saccade::pipeline {

// One detector's engines on one device: one for each shape of input that its sources need, and no
// larger than they need. It builds them as frames ask for them, on a thread of its own, and
// replaces one that has become too small. Safe on any thread.
class EngineSet {
 public:
  using EnginePtr = std::shared_ptr<engine::Engine>;
  using Clock = std::chrono::steady_clock;

  struct Order {
    int most_frames = 0;         // As in EngineOptions.
    bool is_first = false;       // For the shape that was built first.
    std::size_t held_bytes = 0;  // By the engines of the other shapes.
  };

  using Factory = std::function<std::unique_ptr<engine::Engine>(const model::Model&, const Order&)>;

  // What one source keeps from frame to frame. While it lives, that source counts for its shape.
  struct Claim {
    std::shared_ptr<const void> token;
    Clock::time_point since;
    bool has_own_shape = false;
    bool has_dropped = false;  // Set by its owner when frames gave way, to ask for more room.
  };

  // For every frame, whatever its shape.
  explicit EngineSet(EnginePtr only);

  // Builds for those demands, or with none for the model's own input. Throws UsageError when not
  // even the first can be met.
  EngineSet(const model::Model& detector, Factory factory, std::span<const Demand> demands);
  ~EngineSet();

  // The model's own. Empty when the set was given its one engine.
  const InputFormat& input() const { return input_; }

  // Waits for what these need to be built. A guess is met by a shape that is there. A fault is
  // logged, and is met again by the frames that needed that engine.
  void prepare(std::span<const Demand> demands);

  // As the engines', for those that come later too.
  void prepare_comparisons();

  // Never waits. Null when the frame should wait a moment and ask again. A camera's waits only
  // briefly, and then gets an engine of another shape or size until its own is there. Any other
  // gets only its own shape, and throws UsageError if that cannot be built.
  EnginePtr find(const Picture& picture, const SourceOptions& source, Claim& claim);

  // The largest engine for what is seen, as in a Demand. Waits, and throws UsageError.
  EnginePtr wait_for(std::optional<model::InputSize> seen);

  // Lets go of the engines that no source has used for a while, or that were built on a wrong
  // guess, or whose memory a failed build may need. One always stays. Call it every few seconds.
  void release_idle(Clock::time_point now = Clock::now());

  // Of the shape that was built first, while that is kept.
  EnginePtr first() const;
  std::vector<EnginePtr> all() const;

 private:
  using Key = std::pair<int, int>;

  // One shape.
  struct Slot {
    EnginePtr engine;
    int room = 0;    // The engine's, in frames at once.
    int wanted = 0;  // Likewise.
    bool is_queued = false;
    bool is_needed = false;            // By more than a guess.
    std::optional<std::string> fault;  // Of the latest build.
    Clock::time_point failed_at;
    Clock::time_point next_build;  // The earliest.
    Clock::time_point used_at;
    std::shared_ptr<const void> token = std::make_shared<bool>();  // Each claim has a copy.

    bool is_worth_building() const;
    bool is_claimed() const { return token.use_count() > 1; }
    bool is_idle() const { return engine && !is_queued && !is_claimed(); }
  };

  Key key_for(std::optional<model::InputSize> seen) const;
  std::optional<Key> next_to_prepare(std::span<const Demand> demands);
  void queue(Key key, Slot& slot);
  bool may_get_memory(const Slot& failed) const;
  std::ptrdiff_t engine_count() const;
  std::size_t bytes_beside(Key key) const;
  EnginePtr roomiest(const Slot& preferred) const;
  void build(Key key);
  void install(Key key, EnginePtr engine, int room);

  const InputFormat input_;
  const std::unique_ptr<model::Model> detector_;  // Only a build reads its graph.
  const Factory factory_;
  mutable std::mutex mutex_;
  std::map<Key, Slot> slots_;
  std::optional<Key> first_;
  bool compares_ = false;
  std::optional<TaskThread> builder_;
};

}  // namespace saccade::pipeline
