#include "tasks/classify/output.h"

#include "base/encoding/json.h"
#include "tasks/decimals.h"
#include "tasks/detect/output.h"

namespace saccade::tasks {
namespace {

using result::AttributeKind;

void write_vector(std::string& out, std::span<const float> vector) {
  constexpr int decimals = 6;
  out += R"("vector":[)";
  for (const float value : vector) {
    append_separator(out);
    append_number(out, value, decimals);
  }
  out += ']';
}

void write_labels_member(std::string& out, const result::Attribute& attribute) {
  out += R"(,"labels":{)";
  for (const auto& [label, score] : attribute.labels) {
    append_separator(out);
    append_string(out, label);
    out += ':';
    append_number(out, score, score_decimals);
  }
  out += '}';
}

void write_members(std::string& out, const result::Attribute& attribute) {
  if (attribute.kind == AttributeKind::vector) {
    write_vector(out, attribute.vector);
    return;
  }
  out += attribute.kind == AttributeKind::text ? R"("text":)" : R"("label":)";
  append_string(out, attribute.label);
  if (attribute.kind != AttributeKind::text) {
    out += R"(,"class":)";
    append_integer(out, attribute.class_id);
  }
  out += R"(,"score":)";
  append_number(out, attribute.score, score_decimals);
  if (attribute.kind == AttributeKind::box) {
    write_box_member(out, attribute.box);
  } else if (attribute.kind == AttributeKind::labels) {
    write_labels_member(out, attribute);
  }
}

}  // namespace

void write_attributes(std::string& out, std::span<const result::Attribute> attributes) {
  out += '{';
  for (const result::Attribute& attribute : attributes) {
    append_separator(out);
    append_string(out, attribute.classifier);
    out += ":{";
    write_members(out, attribute);
    out += '}';
  }
  out += '}';
}

void write_attributes_member(std::string& out, std::span<const result::Attribute> attributes) {
  if (!attributes.empty()) {
    out += R"(,"attributes":)";
    write_attributes(out, attributes);
  }
}

std::vector<std::string> words_of(const result::Attribute& attribute) {
  std::vector<std::string> words;
  words.reserve(attribute.labels.size() + 1);
  for (const auto& [label, score] : attribute.labels) {
    words.push_back(label);
  }
  if (attribute.kind != AttributeKind::labels && attribute.kind != AttributeKind::vector) {
    words.push_back(attribute.label);
  }
  return words;
}

std::string caption_of(std::span<const result::Attribute> attributes) {
  std::string text;
  for (const result::Attribute& attribute : attributes) {
    // Of a detector without labels, the class's number would look like part of a reading.
    if (attribute.kind == AttributeKind::box &&
        attribute.label == std::to_string(attribute.class_id)) {
      continue;
    }
    for (const std::string& word : words_of(attribute)) {
      text += " | " + word;
    }
  }
  return text;
}

}  // namespace saccade::tasks
