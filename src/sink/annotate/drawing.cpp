#include "sink/annotate/drawing.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "tasks/canvas.h"
#include "tasks/detect/output.h"

namespace saccade::sink {
namespace {

using result::EventKind;
using tasks::Canvas;

constexpr tasks::Colour rule_colour = 0xffb300;
constexpr tasks::Colour event_colour = 0x3ddc84;

Canvas canvas_for(const BgraView& image, const result::FrameResult& frame) {
  return {image, frame.frame.picture.display_width, frame.frame.picture.display_height};
}

// The font has only ASCII, so other names are left to the record.
std::string legible(const std::string& name, const char* otherwise) {
  const auto in_font = [](char letter) { return letter >= ' ' && letter <= '~'; };
  return std::ranges::all_of(name, in_font) ? name : otherwise;
}

// None when the source has no such rule.
std::vector<tasks::Position> corners_of(const std::string& rule, const result::RuleOptions& rules,
                                        const Canvas& canvas) {
  std::vector<result::Point> points;
  if (const auto zone = std::ranges::find(rules.zones, rule, &result::ZoneOptions::name);
      zone != rules.zones.end()) {
    points = zone->points;
  } else if (const auto line = std::ranges::find(rules.lines, rule, &result::LineOptions::name);
             line != rules.lines.end()) {
    points = {line->from, line->to};
  }
  std::vector<tasks::Position> corners;
  corners.reserve(points.size());
  for (const result::Point& point : points) {
    corners.push_back(canvas.at_fractions(point.x, point.y));
  }
  return corners;
}

std::string caption_of(const result::RuleCounts& counts) {
  if (counts.is_line) {
    return fmt::format("{}: {} in, {} out", legible(counts.rule, "line"), counts.in, counts.out);
  }
  return fmt::format("{}: {} inside{}, {} entered", legible(counts.rule, "zone"), counts.occupancy,
                     counts.crowded ? " (crowd)" : "", counts.in);
}

std::string caption_of(const result::Event& event) {
  if (is_about_crowd(event.kind)) {
    return fmt::format("crowd of {} in {}", event.count, legible(event.rule, "the zone"));
  }
  const char* action = event.kind == EventKind::dwell ? "dwells in" : "enters";
  if (event.kind == EventKind::cross) {
    action = event.direction == result::Direction::in ? "in over" : "out over";
  }
  return fmt::format("{} {} {} {}", legible(event.label, "track"), event.track, action,
                     legible(event.rule, event.kind == EventKind::cross ? "the line" : "the zone"));
}

// A silhouette, or a plate's text, would give away what is concealed.
std::vector<result::Object> objects_to_draw(const result::FrameResult& frame) {
  std::vector<result::Object> objects = frame.objects;
  if (frame.source->is_private()) {
    for (result::Object& object : objects) {
      object.extra = object.extra.kind == result::ExtraKind::mask ? result::Extra{} : object.extra;
      std::erase_if(object.attributes, [](const result::Attribute& attribute) {
        return attribute.kind == result::AttributeKind::text;
      });
    }
  }
  return objects;
}

}  // namespace

void draw_frame(const BgraView& image, const result::FrameResult& frame) {
  Canvas canvas = canvas_for(image, frame);
  for (const result::RuleCounts& counts : frame.counts) {
    const auto corners = corners_of(counts.rule, frame.source->rules, canvas);
    if (!corners.empty()) {
      canvas.outline(corners, rule_colour);
      const tasks::Position top = std::ranges::min(corners, {}, &tasks::Position::y);
      canvas.caption({top.x, top.y, top.x, top.y}, caption_of(counts), rule_colour);
    }
  }
  tasks::draw_objects(canvas, objects_to_draw(frame), frame.extras,
                      frame.model ? frame.model->labels : std::span<const std::string>());
}

void draw_event(const BgraView& image, const result::FrameResult& frame,
                const result::Event& event) {
  Canvas canvas = canvas_for(image, frame);
  if (const auto corners = corners_of(event.rule, frame.source->rules, canvas); !corners.empty()) {
    canvas.outline(corners, rule_colour);
  }
  canvas.rectangle(event.box, event_colour);
  const std::vector<result::Object> objects = objects_to_draw(frame);
  if (const auto object = std::ranges::find(objects, event.track, &result::Object::track);
      event.track != 0 && object != objects.end()) {
    tasks::draw_extra(canvas, *object, frame.extras, event_colour);
  }
  canvas.caption(event.box, caption_of(event), event_colour);
}

}  // namespace saccade::sink
