#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

// The files beside an output that are named for it and a time, such as
// events-20260301T083000.250000Z.jsonl: its rotated parts, and a daemon's later videos.
namespace saccade::sink {

// A stamp goes before the whole of this.
constexpr std::string_view annotated_suffix = ".annotated.mp4";

// Oldest first. They lie beside what the path links to.
std::vector<std::filesystem::path> stamped_files(const std::filesystem::path& output);

// Named for the present, or for just after the newest when the clock is behind that one. So names
// sort in the order in which they were given, whatever the clock does. The newest is looked for
// unless it is given.
std::filesystem::path next_stamped_file(const std::filesystem::path& output,
                                        std::filesystem::path newest = {});

// The output itself while it holds nothing, and otherwise the next stamped file.
std::filesystem::path unused_file(const std::filesystem::path& output);

}  // namespace saccade::sink
