#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/pipeline.h"
#include "sink/evidence/evidence.h"
#include "sink/factory.h"
#include "sink/outputs.h"

namespace saccade::service {

bool wants_evidence(std::span<const pipeline::SourceOptions> sources);

// Keeps the sinks in some Outputs in step with a config. Only the last two calls are safe on any
// thread.
class SinkSet {
 public:
  // A daemon's sinks keep trying to open. Any other that cannot counts as one that failed, but this
  // throws when the run resumes, or would replace a file that another is writing.
  void open(sink::Outputs& outputs, std::span<const sink::SinkOptions> wanted,
            const sink::SinkContext& context);

  // Closes those that are no longer wanted, and opens the new ones and those that have failed. When
  // a new one cannot be opened, this puts the old ones back and throws.
  void change(sink::Outputs& outputs, std::span<const sink::SinkOptions> wanted,
              const sink::SinkContext& context);

  void keep_evidence(sink::Outputs& outputs, const sink::EvidenceOptions& options,
                     const std::filesystem::path& state_folder);
  bool keeps_evidence() const;

  std::vector<sink::SinkStatus> statuses() const;

  // To the sinks that follow them, if there are any. Call it at this interval.
  void show_cameras(const pipeline::Pipeline& pipeline) const;
  static constexpr std::chrono::milliseconds camera_interval{500};

 private:
  struct Member {
    sink::SinkOptions options;
    std::shared_ptr<sink::Sink> sink;  // Null when it could not be opened.
  };

  void keep_only(sink::Outputs& outputs, std::span<const sink::SinkOptions> wanted);
  std::vector<sink::SinkOptions> listed() const;
  void add(sink::Outputs& outputs, const sink::SinkOptions& options,
           const sink::SinkContext& context);

  mutable std::mutex mutex_;  // For changes, and for other threads' reading.
  std::vector<Member> members_;
  sink::EvidenceOptions evidence_options_;
  std::shared_ptr<sink::Sink> evidence_;
};

}  // namespace saccade::service
