#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "saccade/frame_reader.h"
#include "saccade/model.h"

// From the library's results to Python's values. A dict holds the fields of a class in results.py.
namespace saccade::python {

namespace nb = nanobind;

inline nb::object text(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
}

template <typename Items, typename Convert>
nb::list list_of(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) {
    list.append(convert(item));
  }
  return list;
}

template <typename Map, typename Convert>
nb::dict dict_of(const Map& map, const Convert& convert) {
  nb::dict dict;
  for (const auto& [key, value] : map) {
    dict[text(key)] = convert(value);
  }
  return dict;
}

// An array of zeros, which `fill` is given to write.
template <typename Number, typename Fill>
nb::object make_array(std::initializer_list<std::size_t> shape, const Fill& fill) {
  std::size_t size = 1;
  for (const std::size_t length : shape) {
    size *= length;
  }
  auto* numbers = new Number[std::max<std::size_t>(size, 1)]();
  const nb::capsule owner(numbers,
                          [](void* data) noexcept { delete[] static_cast<Number*>(data); });
  fill(numbers);
  return nb::ndarray<nb::numpy, Number>(numbers, shape, owner).cast();
}

inline std::array<float, 4> sides_of(const Box& box) {
  return {box.left, box.top, box.right, box.bottom};
}

inline nb::object to_python(const Box& box) {
  return nb::make_tuple(box.left, box.top, box.right, box.bottom);
}

inline double seconds_of(Time time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

inline nb::object to_python(const Attribute& attribute) {
  const std::vector<float>& vector = attribute.vector;
  nb::dict fields;
  fields["label"] = text(attribute.label);
  fields["class_id"] = attribute.class_id;
  fields["score"] = attribute.score;
  fields["text"] = text(attribute.text);
  fields["box"] = attribute.box ? to_python(*attribute.box) : nb::none();
  fields["vector"] =
      vector.empty()
          ? nb::none()
          : make_array<float>({vector.size()}, [&](float* to) { std::ranges::copy(vector, to); });
  fields["labels"] = dict_of(attribute.labels, [](float score) { return score; });
  return fields;
}

inline nb::object to_python(const std::optional<Attribute>& attribute) {
  return attribute ? to_python(*attribute) : nb::none();
}

inline nb::object to_python(const Attributes& attributes) {
  return dict_of(attributes, [](const Attribute& attribute) { return to_python(attribute); });
}

inline nb::object to_python(const RuleEvent& event) {
  constexpr std::array kinds{"enter", "exit", "dwell", "cross", "crowd", "clear"};
  const char* direction = event.direction == RuleEvent::Direction::in ? "in" : "out";
  nb::dict fields;
  fields["kind"] = kinds.at(static_cast<std::size_t>(event.kind));
  fields["id"] = text(event.id);
  fields["source"] = text(event.source);
  fields["rule"] = text(event.rule);
  fields["track"] = event.track;
  fields["label"] = text(event.label);
  fields["box"] = to_python(event.box);
  fields["pts"] = event.pts;
  fields["time"] = seconds_of(event.time);
  fields["duration"] = event.duration;
  fields["direction"] = event.kind == RuleEvent::Kind::cross ? direction : "";
  fields["reason"] = text(event.reason);
  fields["count"] = event.count;
  fields["speed"] = event.speed;
  fields["picture"] = text(event.picture);
  fields["clip"] = text(event.clip);
  fields["clip_offset"] = event.clip_offset;
  fields["attributes"] = to_python(event.attributes);
  return fields;
}

// Its arrays are made only when they are asked for.
inline nb::object to_python(Prediction&& prediction) {
  return nb::cast(std::move(prediction));
}

inline nb::object to_python(FrameWithEvents&& frame) {
  nb::dict fields;
  fields["objects"] = to_python(Prediction{frame.width, frame.height, std::move(frame.objects)});
  fields["source"] = text(frame.source);
  fields["tags"] = dict_of(frame.tags, text);
  fields["index"] = frame.index;
  fields["pts"] = frame.pts;
  fields["time"] = frame.time ? std::optional(seconds_of(*frame.time)) : std::nullopt;
  fields["still"] = frame.still;
  fields["events"] = list_of(frame.events, [](const RuleEvent& event) { return to_python(event); });
  return fields;
}

template <typename Number, auto Member>
nb::object column(const Prediction& found) {
  return make_array<Number>({found.objects.size()},
                            [&](Number* to) { std::ranges::transform(found.objects, to, Member); });
}

inline nb::object boxes(const Prediction& found) {
  return make_array<float>({found.objects.size(), 4}, [&](float* to) {
    for (const Object& object : found.objects) {
      to = std::ranges::copy(sides_of(object.box), to).out;
    }
  });
}

inline nb::object speeds(const Prediction& found) {
  return make_array<float>({found.objects.size()}, [&](float* to) {
    for (const Object& object : found.objects) {
      *to++ = object.speed.value_or(NAN);
    }
  });
}

// None when there are objects, and their model gives no such points.
template <typename Point>
nb::object points(const Prediction& found, std::vector<Point> Object::* member, std::size_t count) {
  constexpr std::size_t values = sizeof(Point) / sizeof(float);
  count = found.objects.empty() ? count : (found.objects.front().*member).size();
  if (count == 0 && !found.objects.empty()) {
    return nb::none();
  }
  return make_array<float>({found.objects.size(), count, values}, [&](float* to) {
    for (const Object& object : found.objects) {
      const std::vector<Point>& own = object.*member;
      std::memcpy(to, own.data(), std::min(own.size(), count) * sizeof(Point));
      to += count * values;
    }
  });
}

// The runs go down the columns, and numpy's arrays along the rows.
inline void paint(const Mask& runs, std::size_t width, std::size_t height, bool* to) {
  std::size_t start = 0;
  for (std::size_t run = 0; run < runs.size(); start += runs[run++]) {
    for (std::size_t at = start; run % 2 == 1 && at < start + runs[run]; ++at) {
      to[at % height * width + at / height] = true;
    }
  }
}

inline nb::object masks(const Prediction& found) {
  if (!found.objects.empty() && found.objects.front().mask.empty()) {
    return nb::none();
  }
  const std::size_t width = found.width;
  const std::size_t height = found.height;
  return make_array<bool>({found.objects.size(), height, width}, [&](bool* to) {
    for (const Object& object : found.objects) {
      paint(object.mask, width, height, to);
      to += width * height;
    }
  });
}

inline void bind_objects(nb::module_& module) {
  using Found = const Prediction&;
  nb::class_<Prediction>(module, "Objects")
      .def_ro("width", &Prediction::width)
      .def_ro("height", &Prediction::height)
      .def("__len__", [](Found found) { return found.objects.size(); })
      .def("boxes", boxes)
      .def("scores", column<float, &Object::score>)
      .def("classes", column<std::int64_t, &Object::class_id>)
      .def("tracks", column<std::int64_t, &Object::track>)
      .def("stationary", column<bool, &Object::stationary>)
      .def("speeds", speeds)
      .def("masks", masks)
      .def("keypoints", [](Found found) { return points(found, &Object::keypoints, 0); })
      .def("corners", [](Found found) { return points(found, &Object::corners, 4); })
      .def("labels",
           [](Found found) {
             return list_of(found.objects, [](const Object& one) { return text(one.label); });
           })
      .def("attributes", [](Found found) {
        return list_of(found.objects, [](const Object& one) { return to_python(one.attributes); });
      });
}

}  // namespace saccade::python
