#pragma once

#include <span>
#include <string>
#include <vector>

#include "result/object.h"

// How second stages' answers are written and shown.
namespace saccade::tasks {

// The JSON object that a record has as `attributes`.
void write_attributes(std::string& out, std::span<const result::Attribute> attributes);

// The same as a member, after a comma, unless there are none.
void write_attributes_member(std::string& out, std::span<const result::Attribute> attributes);

// The words by which it is shown and searched for: its label or text, or all its labels.
std::vector<std::string> words_of(const result::Attribute& attribute);

// The end of an object's caption, such as " | red | van".
std::string caption_of(std::span<const result::Attribute> attributes);

}  // namespace saccade::tasks
