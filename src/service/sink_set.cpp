#include "service/sink_set.h"

#include <algorithm>
#include <cerrno>
#include <exception>

#include "sink/records/output_file.h"
#include "sink/remote/spool_handover.h"

namespace saccade::service {
namespace {

template <typename Range>
bool holds(const Range& all, const sink::SinkOptions& options) {
  return std::find(all.begin(), all.end(), options) != all.end();
}

// The same command may be running twice, and this one must not go on to its other outputs.
bool is_in_use(const std::exception& error) {
  const auto* fault = dynamic_cast<const sink::WriteError*>(&error);
  return fault != nullptr && fault->code() == EWOULDBLOCK;
}

std::vector<sink::CameraSummary> summarise_cameras(std::vector<pipeline::SourceStatus> sources) {
  std::vector<sink::CameraSummary> cameras;
  for (pipeline::SourceStatus& source : sources) {
    if (source.is_camera) {
      cameras.push_back({std::move(source.options.name), source.state, source.options.rules,
                         std::move(source.rules),
                         source.privacy ? std::optional(source.privacy->get()) : std::nullopt});
    }
  }
  return cameras;
}

}  // namespace

bool wants_evidence(std::span<const pipeline::SourceOptions> sources) {
  return std::ranges::any_of(sources, [](const pipeline::SourceOptions& source) {
    return sink::evidence_wanted(source.rules) != result::Evidence{};
  });
}

void SinkSet::open(sink::Outputs& outputs, std::span<const sink::SinkOptions> wanted,
                   const sink::SinkContext& context) {
  sink::hand_over_spools(wanted, context);
  const std::vector<sink::SinkOptions> present = listed();
  for (const sink::SinkOptions& options : wanted) {
    if (holds(present, options)) {
      continue;
    }
    try {
      add(outputs, options, context);
    } catch (const std::exception& error) {
      if (context.resume || is_in_use(error)) {
        throw;
      }
      outputs.count_failure(error);
      if (options.is_remote() && !context.daemon) {
        outputs.fail_files(error.what());
      }
      const std::lock_guard lock(mutex_);
      members_.push_back({options, nullptr});
    }
  }
}

void SinkSet::change(sink::Outputs& outputs, std::span<const sink::SinkOptions> wanted,
                     const sink::SinkContext& context) {
  const std::vector<sink::SinkOptions> before = listed();
  // The old go first, because a new one may take over an old one's file or spool.
  keep_only(outputs, wanted);
  sink::hand_over_spools(wanted, context);
  sink::SinkContext strict = context;
  strict.must_open = true;
  try {
    for (const sink::SinkOptions& options : wanted) {
      if (!holds(before, options)) {
        add(outputs, options, strict);
      }
    }
  } catch (const std::exception&) {
    keep_only(outputs, before);
    open(outputs, before, context);
    throw;
  }
  open(outputs, wanted, context);
}

void SinkSet::keep_only(sink::Outputs& outputs, std::span<const sink::SinkOptions> wanted) {
  std::vector<Member> kept;
  for (const Member& member : members_) {
    if (member.sink && outputs.has(*member.sink) && holds(wanted, member.options)) {
      kept.push_back(member);
    } else if (member.sink) {
      outputs.remove(*member.sink);
    }
  }
  const std::lock_guard lock(mutex_);
  members_.swap(kept);
}

std::vector<sink::SinkOptions> SinkSet::listed() const {
  std::vector<sink::SinkOptions> options;
  std::ranges::transform(members_, std::back_inserter(options), &Member::options);
  return options;
}

void SinkSet::add(sink::Outputs& outputs, const sink::SinkOptions& options,
                  const sink::SinkContext& context) {
  const std::shared_ptr<sink::Sink> sink = sink::make_sink(options, context);
  outputs.add(sink);
  const std::lock_guard lock(mutex_);
  members_.push_back({options, sink});
}

void SinkSet::keep_evidence(sink::Outputs& outputs, const sink::EvidenceOptions& options,
                            const std::filesystem::path& state_folder) {
  if (evidence_ && evidence_options_ == options) {
    return;
  }
  std::shared_ptr<sink::Sink> sink = sink::make_evidence_sink(options, state_folder);
  if (evidence_) {
    outputs.remove(*evidence_);
  }
  outputs.add(sink);
  const std::lock_guard lock(mutex_);
  evidence_.swap(sink);
  evidence_options_ = options;
}

bool SinkSet::keeps_evidence() const {
  const std::lock_guard lock(mutex_);
  return evidence_ != nullptr;
}

std::vector<sink::SinkStatus> SinkSet::statuses() const {
  std::vector<sink::SinkStatus> statuses;
  const auto note = [&](const std::shared_ptr<sink::Sink>& sink) {
    if (std::optional<sink::SinkStatus> status = sink ? sink->status() : std::nullopt) {
      statuses.push_back(std::move(*status));
    }
  };
  const std::lock_guard lock(mutex_);
  for (const Member& member : members_) {
    note(member.sink);
  }
  note(evidence_);
  return statuses;
}

void SinkSet::show_cameras(const pipeline::Pipeline& pipeline) const {
  const auto follows = [](const Member& member) {
    return member.sink && member.sink->follows_cameras();
  };
  std::unique_lock lock(mutex_);
  if (std::ranges::none_of(members_, follows)) {
    return;
  }
  lock.unlock();
  const std::vector<sink::CameraSummary> cameras = summarise_cameras(pipeline.sources());
  lock.lock();
  for (const Member& member : members_) {
    if (follows(member)) {
      member.sink->show_cameras(cameras);
    }
  }
}

}  // namespace saccade::service
