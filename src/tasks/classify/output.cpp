#include "tasks/classify/output.h"

#include "base/encoding/json.h"
#include "tasks/decimals.h"

namespace saccade::tasks {

void write_attributes(std::string& out, std::span<const result::Attribute> attributes) {
  out += '{';
  for (const result::Attribute& attribute : attributes) {
    append_separator(out);
    append_string(out, attribute.classifier);
    out += R"(:{"label":)";
    append_string(out, attribute.label);
    out += R"(,"class":)";
    append_integer(out, attribute.class_id);
    out += R"(,"score":)";
    append_number(out, attribute.score, score_decimals);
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

std::string caption_of(std::span<const result::Attribute> attributes) {
  std::string text;
  for (const result::Attribute& attribute : attributes) {
    text += " | " + attribute.label;
  }
  return text;
}

}  // namespace saccade::tasks
