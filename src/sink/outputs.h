#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sink/sink.h"

namespace saccade::sink {

// A run's sinks. One that fails is logged and dropped, and the others carry on; nothing here
// throws. One thread at a time may use it.
class Outputs {
 public:
  // A sink that cannot be made counts as one that failed.
  void add(const std::function<std::unique_ptr<Sink>()>& make);

  void write(const FrameResult& result);
  void end(const SourceEnd& end);
  void flush();
  void close();

  bool needs_pictures() const;
  bool any_alive() const { return !sinks_.empty(); }
  int failures() const { return failures_; }

 private:
  template <typename Call>
  void for_each(const Call& call);

  std::vector<std::unique_ptr<Sink>> sinks_;
  int failures_ = 0;
};

}  // namespace saccade::sink
