#include "embed/translation.h"

#include "base/labels.h"
#include "tasks/pose/decoding.h"
#include "tasks/segment/mask.h"

namespace saccade::embed {
namespace {

Tags tags_of(const result::Source& source) {
  return {source.tags.begin(), source.tags.end()};
}

Attributes translate(std::span<const result::Attribute> attributes) {
  Attributes named;
  for (const result::Attribute& attribute : attributes) {
    named[attribute.classifier] = embed::translate(attribute);
  }
  return named;
}

RuleEvent::Kind translate(result::EventKind kind) {
  switch (kind) {
    case result::EventKind::enter:
      return RuleEvent::Kind::enter;
    case result::EventKind::exit:
      return RuleEvent::Kind::exit;
    case result::EventKind::dwell:
      return RuleEvent::Kind::dwell;
    case result::EventKind::crowd:
      return RuleEvent::Kind::crowd;
    case result::EventKind::clear:
      return RuleEvent::Kind::clear;
    case result::EventKind::cross:
      break;
  }
  return RuleEvent::Kind::cross;
}

SourceUpdate::State translate(result::SourceState state) {
  switch (state) {
    case result::SourceState::waiting:
    case result::SourceState::connecting:
      return SourceUpdate::State::connecting;
    case result::SourceState::running:
      return SourceUpdate::State::running;
    case result::SourceState::reconnecting:
      return SourceUpdate::State::reconnecting;
    case result::SourceState::done:
      return SourceUpdate::State::done;
    case result::SourceState::failed:
      return SourceUpdate::State::failed;
    case result::SourceState::stopped:
      break;
  }
  return SourceUpdate::State::stopped;
}

std::vector<Keypoint> keypoints_of(const result::Object& object, const result::Extras& extras) {
  std::vector<Keypoint> keypoints;
  if (object.extra.kind == result::ExtraKind::keypoints) {
    const std::span<const float> values = extras[object.extra];
    for (std::size_t at = 0; at < values.size(); at += tasks::keypoint_values) {
      keypoints.push_back({values[at], values[at + 1], values[at + 2]});
    }
  }
  return keypoints;
}

Mask mask_of(const result::Object& object, const result::Extras& extras) {
  return object.extra.kind == result::ExtraKind::mask
             ? tasks::MaskView(extras.mask(object.extra)).runs()
             : Mask();
}

std::vector<Corner> corners_of(const result::Object& object, const result::Extras& extras) {
  std::vector<Corner> corners;
  if (object.extra.kind == result::ExtraKind::corners) {
    const std::span<const float> values = extras[object.extra];
    for (std::size_t at = 0; at < values.size(); at += 2) {
      corners.push_back({values[at], values[at + 1]});
    }
  }
  return corners;
}

}  // namespace

Attribute translate(const result::Attribute& attribute) {
  Attribute answer{.class_id = attribute.class_id,
                   .score = attribute.score,
                   .vector = attribute.vector,
                   .labels = {attribute.labels.begin(), attribute.labels.end()}};
  (attribute.kind == result::AttributeKind::text ? answer.text : answer.label) = attribute.label;
  if (attribute.kind == result::AttributeKind::box) {
    answer.box = attribute.box;
  }
  return answer;
}

std::vector<Object> translate(std::span<const result::Object> objects, const result::Extras& extras,
                              std::span<const std::string> labels) {
  std::vector<Object> translated;
  translated.reserve(objects.size());
  for (const result::Object& object : objects) {
    translated.push_back({static_cast<const Detection&>(object), label_of(labels, object.class_id),
                          object.track, translate(object.attributes), object.stationary,
                          keypoints_of(object, extras), object.speed, mask_of(object, extras),
                          corners_of(object, extras)});
  }
  return translated;
}

AnalysedFrame translate(const result::FrameResult& result, std::span<const std::string> labels) {
  if (result.model) {
    labels = result.model->labels;
  }
  return {.source = result.source->name,
          .tags = tags_of(*result.source),
          .index = result.frame.index,
          .pts = result.frame.pts,
          .time = result.frame.time,
          .width = result.frame.picture.display_width,
          .height = result.frame.picture.display_height,
          .objects = translate(result.objects, result.extras, labels),
          .still = result.still};
}

RuleEvent translate(const result::Source& source, const result::Event& event) {
  const bool inward = event.direction == result::Direction::in;
  return {.kind = translate(event.kind),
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
          .reason = std::string(is_ending(event.kind) ? to_string(event.reason) : ""),
          .clip_offset = event.clip_offset,
          .count = event.count,
          .speed = event.speed};
}

SourceUpdate translate(const result::SourceChange& change) {
  return {change.source->name, translate(change.state), change.cause};
}

SourceUpdate translate(const result::SourceEnd& end) {
  return {end.source->name, translate(end.state), end.cause, end.frames, end.damaged};
}

}  // namespace saccade::embed
