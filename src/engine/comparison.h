#pragma once

#include <cstdint>
#include <memory>

// What a lane needs to leave out the frames that have not changed.
namespace saccade::engine {

// What one engine remembers of the last frame that it analysed for one source. Only a lane whose
// turn it is may touch it.
struct Reference {
  std::shared_ptr<std::uint32_t> cells;  // In the device's memory, from the first comparison on.
  std::int64_t period = -1;
};

struct Comparison {
  std::shared_ptr<Reference> reference;  // With none, the frame is simply analysed.
  // Counts from 0. The first frame of a period to reach a lane is analysed whatever it shows. All
  // the frames of one period have the same size and format.
  std::int64_t period = 0;
};

// A batch's place in the order in which an engine's batches are compared. That must be the order of
// each source's frames, whichever lanes they are in.
class ComparisonTurn {
  struct Signal;

 public:
  // Hands out turns, to one thread at a time.
  class Queue {
   public:
    ComparisonTurn next();

   private:
    std::shared_ptr<Signal> last_;
  };

  ComparisonTurn(ComparisonTurn&&) = default;
  ComparisonTurn& operator=(ComparisonTurn&&) = delete;
  ~ComparisonTurn() { pass(); }

  // Until all earlier turns have passed.
  void wait() const;

  // Waits, and lets the next one go.
  void pass();

 private:
  ComparisonTurn(std::shared_ptr<Signal> previous, std::shared_ptr<Signal> own);

  std::shared_ptr<Signal> previous_;
  std::shared_ptr<Signal> own_;
};

}  // namespace saccade::engine
