#pragma once

namespace saccade {

// For chains that are run together because they fill the same rows.
constexpr int max_splice_parts = 5;
constexpr int max_splice_inputs = 2;
constexpr int max_splice_columns = 320;

}  // namespace saccade
