#include "replay/replay.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "pipeline/sources/recording.h"
#include "pipeline/sources/source_list.h"
#include "track/analyser.h"

namespace saccade::replay {
namespace {

void list_objects(const SavedSource& source, std::size_t index, bool keeps_tracks,
                  std::vector<result::Object>& objects) {
  const SavedFrame& frame = source.frames[index];
  objects.clear();
  for (const SavedBox& box : source.boxes_of(index)) {
    objects.push_back({static_cast<const Detection&>(box), keeps_tracks ? box.track : 0});
  }
  const auto [first, last] = source.sightings.equal_range(frame.pts);
  for (auto sighting = first; keeps_tracks && sighting != last; ++sighting) {
    if (std::ranges::count(objects, sighting->second, &result::Object::track) == 0) {
      objects.push_back({{.score = std::numeric_limits<float>::lowest()}, sighting->second});
    }
  }
}

// The track's latest by that time.
std::vector<result::Attribute> attributes_of(const SavedSource& source, std::int64_t track,
                                             double pts) {
  const auto changes = source.attributes.find(track);
  if (changes == source.attributes.end() || changes->second.begin()->first > pts) {
    return {};
  }
  return std::prev(changes->second.upper_bound(pts))->second;
}

}  // namespace

const pipeline::SourceOptions& options_for(const config::Config& config, const std::string& name) {
  const pipeline::SourceOptions* best = &config.source_defaults;
  std::size_t longest = 0;
  for (const pipeline::SourceOptions& source : config.sources) {
    const std::string own = pipeline::name_in_records(source.name);
    if (own == name) {
      return source;
    }
    if (own.size() > longest && name.starts_with(own.ends_with('/') ? own : own + '/')) {
      best = &source;
      longest = own.size();
    }
  }
  return *best;
}

const pipeline::SourceOptions& options_named(const config::Config& config,
                                             const config::Flags& flags, const std::string& name) {
  const pipeline::SourceOptions& options = options_for(config, name);
  if (&options == &config.source_defaults) {
    throw UsageError("--source: " + flags.config.value_or("the config") + " has no source named " +
                     name);
  }
  return options;
}

Outcome replay(const SavedSource& source, const pipeline::SourceOptions& options,
               track::TrackerOptions tracker, bool retrack) {
  tracker.enabled = true;
  const std::unique_ptr<track::Analyser> analyser = track::make_analyser(tracker, options.rules);
  const bool keeps_tracks = !retrack && !source.tracks.empty();
  const std::optional<WallTime> filmed = source.is_camera ? std::nullopt : options.recorded_at;
  track::Observation observation{.labels = source.labels,
                                 .confidence = source.confidence,
                                 .keeps_hours = source.is_camera || filmed,
                                 .saved = keeps_tracks ? &source.tracks : nullptr};
  observation.region = options.region.value_or(observation.region);
  Outcome outcome;
  const auto keep = [&](std::vector<result::Event> events) {
    std::ranges::move(track::take_muted(events), std::back_inserter(outcome.muted_events));
    for (result::Event& event : events) {
      if (keeps_tracks) {
        event.attributes = attributes_of(source, event.track, observation.pts);
      }
      outcome.events.push_back(std::move(event));
    }
  };
  std::vector<result::Object> objects;
  for (std::size_t index = 0; index < source.frames.size(); ++index) {
    const SavedFrame& frame = source.frames[index];
    observation.pts = frame.pts;
    observation.time = filmed ? pipeline::time_of_frame(*filmed, frame.pts) : frame.time;
    observation.width = frame.width;
    observation.height = frame.height;
    list_objects(source, index, keeps_tracks, objects);
    keep(analyser->update(observation, objects));
    if (frame.before_outage) {
      keep(analyser->interrupt());
    }
  }
  keep(analyser->end_tracks());
  outcome.counts = analyser->counts();
  return outcome;
}

}  // namespace saccade::replay
