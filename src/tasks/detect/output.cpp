#include "tasks/detect/output.h"

#include <fmt/core.h>

#include <array>

#include "base/encoding/json.h"
#include "base/labels.h"
#include "tasks/classify/output.h"
#include "tasks/decimals.h"
#include "tasks/task.h"

namespace saccade::tasks {
namespace {

// All light enough for black text.
Colour colour_of(const result::Object& object) {
  constexpr std::array<Colour, 10> palette{0x3ddc84, 0xffb300, 0x40c4ff, 0xff80ab, 0xeeff41,
                                           0xb388ff, 0x64ffda, 0xff8a65, 0x8c9eff, 0xe0e0e0};
  return palette[static_cast<unsigned>(object.class_id) % palette.size()];
}

std::string caption_of(const result::Object& object, std::span<const std::string> labels) {
  return fmt::format("{}{} {:.2f}{}{}", label_of(labels, object.class_id),
                     object.track != 0 ? fmt::format(" #{}", object.track) : "", object.score,
                     object.speed ? fmt::format(" {:.1f} m/s", *object.speed) : "",
                     tasks::caption_of(object.attributes));
}

}  // namespace

void write_box_member(std::string& out, const Box& box) {
  out += R"(,"box":[)";
  for (const float edge : {box.left, box.top, box.right, box.bottom}) {
    append_separator(out);
    append_number(out, edge, pixel_decimals);
  }
  out += ']';
}

void write_speed_member(std::string& out, std::optional<float> speed) {
  if (speed) {
    out += R"(,"speed":)";
    append_number(out, *speed, speed_decimals);
  }
}

void write_object(std::string& out, const result::Object& object, const result::Extras& extras,
                  std::span<const std::string> labels) {
  out += R"({"label":)";
  append_string(out, label_of(labels, object.class_id));
  out += R"(,"class":)";
  append_integer(out, object.class_id);
  out += R"(,"score":)";
  append_number(out, object.score, score_decimals);
  write_box_member(out, object.box);
  if (const Task* task = find_task(object.extra.kind)) {
    task->write(out, extras, object.extra);
  }
  if (object.track != 0) {
    out += R"(,"track":)";
    append_integer(out, object.track);
  }
  if (object.stationary) {
    out += R"(,"stationary":true)";
  }
  write_speed_member(out, object.speed);
  write_attributes_member(out, object.attributes);
  out += '}';
}

void draw_extra(Canvas& canvas, const result::Object& object, const result::Extras& extras,
                Colour colour) {
  if (const Task* task = find_task(object.extra.kind)) {
    task->draw(canvas, extras, object.extra, colour);
  }
}

// The captions come last, and the best object's last of all, so that no line crosses them.
void draw_objects(Canvas& canvas, std::span<const result::Object> objects,
                  const result::Extras& extras, std::span<const std::string> labels) {
  for (const result::Object& object : objects) {
    if (object.extra.kind != result::ExtraKind::corners) {
      canvas.rectangle(object.box, colour_of(object));
    }
    draw_extra(canvas, object, extras, colour_of(object));
  }
  for (auto object = objects.rbegin(); object != objects.rend(); ++object) {
    canvas.caption(object->box, caption_of(*object, labels), colour_of(*object));
  }
}

}  // namespace saccade::tasks
