#include "embed/translation.h"

#include "base/labels.h"

namespace saccade::embed {
namespace {

Tags tags_of(const sink::Source& source) {
  return {source.tags.begin(), source.tags.end()};
}

Attributes translate(std::span<const result::Attribute> attributes) {
  Attributes named;
  for (const result::Attribute& attribute : attributes) {
    named[attribute.classifier] = {attribute.label, attribute.class_id, attribute.score};
  }
  return named;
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
  for (const result::Object& object : result.objects) {
    frame.objects.push_back({static_cast<const Detection&>(object),
                             label_of(labels, object.class_id), object.track,
                             translate(object.attributes), object.stationary});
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
      .attributes = translate(event.attributes),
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
