#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Finding a model's classes by the names that users write, and their labels by their numbers.
namespace saccade {

// Equal for a label and every way to write it: letter case and outer blanks do not matter.
std::string fold_label(std::string_view label);

// Several classes can have one label.
std::vector<std::size_t> find_classes(std::span<const std::string> labels, std::string_view name);

// The end of a message about a name that is no label, such as "cra; did you mean car?".
std::string describe_unknown_label(std::span<const std::string> labels, std::string_view name);

// A class that has no label goes by its number.
std::string label_of(std::span<const std::string> labels, int class_id);

}  // namespace saccade
