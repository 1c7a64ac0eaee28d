#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace saccade {
namespace {

// Two neighbours that have changed places count as one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  for (std::size_t line = 0; line < from.size(); ++line) {
    const std::vector<std::size_t> before_last = std::exchange(last, row);
    row[0] = line + 1;
    for (std::size_t column = 0; column < to.size(); ++column) {
      const std::size_t replaced = last[column] + (from[line] == to[column] ? 0 : 1);
      row[column + 1] = std::min({replaced, last[column + 1] + 1, row[column] + 1});
      if (line > 0 && column > 0 && from[line] == to[column - 1] && from[line - 1] == to[column]) {
        row[column + 1] = std::min(row[column + 1], before_last[column - 1] + 1);
      }
    }
  }
  return row.back();
}

// About a quarter of the letters may be wrong, or one name may be the start of the other, as "conf"
// is.
bool is_near(std::string_view word, std::string_view name, std::size_t distance) {
  constexpr std::size_t shortest_stem = 4;
  const std::size_t shorter = std::min(word.size(), name.size());
  return distance <= (std::max(word.size(), name.size()) + 1) / 4 ||
         (shorter >= shortest_stem && word.substr(0, shorter) == name.substr(0, shorter));
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') {
      letter += 'a' - 'A';
    }
  }
  return lowered;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) {
      joined += separator;
    }
    joined += part;
  }
  return joined;
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return lines;
}

std::string printable(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7F) {
      escaped += fmt::format("\\x{:02x}", code);
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

std::string nearest(std::string_view word, std::span<const std::string> candidates) {
  // No key or label is this long, and the cost grows with the length.
  const std::string wanted = lower_case(word.substr(0, 128));
  std::string best;
  std::size_t best_distance = std::string::npos;
  for (const std::string& candidate : candidates) {
    const std::string name = lower_case(candidate);
    const std::size_t distance = edit_distance(wanted, name);
    if (distance < best_distance && is_near(wanted, name, distance)) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view name) {
  return name.empty() ? "" : fmt::format("; did you mean {}?", printable(name));
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1000) {
    return fmt::format("{} B", bytes);
  }
  constexpr std::array units{"kB", "MB", "GB", "TB"};
  double amount = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  while (amount >= 999.95 && unit + 1 < units.size()) {
    amount /= 1000;
    ++unit;
  }
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string progress_bar(double fraction) {
  constexpr int width = 24;
  const double share = fraction > 0 ? std::min(fraction, 1.0) : 0.0;
  std::string bar(static_cast<std::size_t>(share * width), '=');
  if (share < 1) {
    bar += '>';
  }
  return fmt::format("[{:<{}}] {:3d}%", bar, width, static_cast<int>(share * 100));
}

}  // namespace saccade
