#pragma once

#include <filesystem>
#include <string>

#include "sink/resume/earlier_output.h"

namespace saccade::pipeline {

// Throws UsageError for a URL, and for an extension that promises another format than this kind's.
// An extension that nobody knows promises nothing. The role is for the message, such as "the
// trace".
void check_output_name(const std::filesystem::path& path, sink::OutputKind kind,
                       const std::string& role);

}  // namespace saccade::pipeline
