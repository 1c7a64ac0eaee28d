#include "embed/translation.h"

#include <utility>

#include "sink/records.h"

namespace saccade::embed {
namespace {

Tags tags_of(const sink::Source& source) {
  return {source.tags.begin(), source.tags.end()};
}

Attributes translate(std::span<const Trait> traits) {
  Attributes attributes;
  for (const Trait& trait : traits) {
    attributes[trait.classifier] = {trait.label, trait.class_id, trait.score};
  }
  return attributes;
}

RuleEvent::Kind translate(track::EventKind kind) {
  switch (kind) {
    case track::EventKind::enter:
      return RuleEvent::Kind::enter;
    case track::EventKind::exit:
      return RuleEvent::Kind::exit;
    case track::EventKind::dwell:
      return RuleEvent::Kind::dwell;
    case track::EventKind::cross:
      break;
  }
  return RuleEvent::Kind::cross;
}

SourceUpdate::State translate(sink::SourceState state) {
  switch (state) {
    case sink::SourceState::waiting:
    case sink::SourceState::connecting:
      return SourceUpdate::State::connecting;
    case sink::SourceState::running:
      return SourceUpdate::State::running;
    case sink::SourceState::reconnecting:
      return SourceUpdate::State::reconnecting;
    case sink::SourceState::done:
      return SourceUpdate::State::done;
    case sink::SourceState::failed:
      return SourceUpdate::State::failed;
    case sink::SourceState::stopped:
      break;
  }
  return SourceUpdate::State::stopped;
}

}  // namespace

AnalysedFrame translate(const sink::FrameResult& result, std::span<const std::string> labels) {
  if (result.model) {
    labels = result.model->labels;
  }
  AnalysedFrame frame{.source = result.source->name,
                      .tags = tags_of(*result.source),
                      .index = result.frame.index,
                      .pts = result.frame.pts,
                      .time = result.frame.time,
                      .width = result.frame.picture.display_width,
                      .height = result.frame.picture.display_height,
                      .still = result.still};
  for (const Detection& detection : result.detections) {
    const bool has_label = std::cmp_less(detection.class_id, labels.size());
    const std::size_t index = frame.objects.size();
    frame.objects.push_back(
        {detection, has_label ? labels[detection.class_id] : std::to_string(detection.class_id),
         result.tracks.empty() ? 0 : result.tracks[index],
         translate(sink::traits_of(result, index)),
         !result.stationary.empty() && result.stationary[index]});
  }
  return frame;
}

RuleEvent translate(const sink::Source& source, const track::Event& event) {
  const bool inward = event.direction == track::Direction::in;
  return {
      .kind = translate(event.kind),
      .id = event.id,
      .source = source.name,
      .tags = tags_of(source),
      .rule = event.rule,
      .track = event.track,
      .label = event.label,
      .box = event.box,
      .pts = event.pts,
      .time = event.time,
      .duration = event.duration,
      .direction = inward ? RuleEvent::Direction::in : RuleEvent::Direction::out,
      .picture = event.picture,
      .clip = event.clip,
      .attributes = translate(event.traits),
      .reason = std::string(event.kind == track::EventKind::exit ? to_string(event.reason) : ""),
      .clip_offset = event.clip_offset};
}

SourceUpdate translate(const sink::SourceChange& change) {
  return {change.source->name, translate(change.state), change.cause};
}

SourceUpdate translate(const sink::SourceEnd& end) {
  return {end.source->name, translate(end.state), end.cause, end.frames, end.damaged};
}

}  // namespace saccade::embed
