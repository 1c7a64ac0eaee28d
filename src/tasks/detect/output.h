#pragma once

#include <span>
#include <string>

#include "result/object.h"
#include "tasks/canvas.h"

// How objects are written and drawn, with whatever their task adds.
namespace saccade::tasks {

// The JSON member `box`, after a comma.
void write_box_member(std::string& out, const Box& box);
void write_speed_member(std::string& out, std::optional<float> speed);  // If there is one.

// An entry of a frame record's `detections`.
void write_object(std::string& out, const result::Object& object, const result::Extras& extras,
                  std::span<const std::string> labels);

// What its task adds to its box, such as a skeleton.
void draw_extra(Canvas& canvas, const result::Object& object, const result::Extras& extras,
                Colour colour);

// Each in its class's colour, with a caption.
void draw_objects(Canvas& canvas, std::span<const result::Object> objects,
                  const result::Extras& extras, std::span<const std::string> labels);

}  // namespace saccade::tasks
