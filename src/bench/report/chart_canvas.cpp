#include "bench/report/chart_canvas.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

constexpr std::array<std::string_view, palette_size> palette{
    "#f08c2e", "#3b82f6", "#14b8a6", "#a96bf0", "#e8517a", "#84b81f",
    "#56c4f0", "#b5835a", "#e6c229", "#f29bd0", "#5f7f8f"};

// The attributes hold the light colours, for viewers that ignore style sheets.
constexpr std::string_view dark_style =
    "<style>@media (prefers-color-scheme:dark){.chart .ground{fill:#161b24}"
    ".chart text.strong{fill:#e6eaf0}.chart text.faint{fill:#9aa5b5}"
    ".chart line.strong{stroke:#e6eaf0}.chart line.faint{stroke:#2b3340}}</style>";

std::string ends(Canvas::Point from, Canvas::Point to) {
  return fmt::format(R"(x1="{:.2f}%" y1="{:.1f}" x2="{:.2f}%" y2="{:.1f}")", from.x, from.y, to.x,
                     to.y);
}

}  // namespace

std::string_view series_colour(std::size_t index) {
  return palette.at(index % palette.size());
}

std::string_view stage_colour(Stage stage) {
  // In the order of Stage. Crossings of the bus are warm, and the card's computing is cool.
  constexpr std::array<std::size_t, 11> indices{5, 8, 0, 2, 1, 3, 4, 9, 6, 7, 10};
  const auto index = static_cast<std::size_t>(stage);
  return index < indices.size()  ? palette.at(indices.at(index))
         : stage == Stage::batch ? "#b9c2cf"
                                 : "#8b97a8";
}

void Canvas::box(Point corner, double width, double height, std::string_view colour,
                 std::string_view tip) {
  shapes_ += fmt::format(
      R"(<rect x="{:.2f}%" y="{:.1f}" width="{:.2f}%" height="{:.1f}" rx="2" fill="{}">)"
      "<title>{}</title></rect>\n",
      corner.x, corner.y, width, height, colour, escaped(tip));
}

void Canvas::dot(Point centre, double radius, std::string_view colour, std::string_view tip) {
  shapes_ += fmt::format(R"(<circle cx="{:.2f}%" cy="{:.1f}" r="{}" fill="{}">)"
                         "<title>{}</title></circle>\n",
                         centre.x, centre.y, radius, colour, escaped(tip));
}

void Canvas::line(Point from, Point to, std::string_view colour) {
  shapes_ += fmt::format(R"(<line {} stroke="{}" stroke-width="2"/>)", ends(from, to), colour);
}

void Canvas::rule(Point from, Point to, Ink ink) {
  shapes_ += fmt::format("<line {} {}/>", ends(from, to),
                         ink == Ink::strong ? R"(class="strong" stroke="#1a2230")"
                                            : R"(class="faint" stroke="#e3e7ee")");
}

void Canvas::text(Point baseline, std::string_view words, Ink ink, Anchor anchor) {
  constexpr std::array anchors{"start", "middle", "end"};
  shapes_ += fmt::format(
      R"(<text x="{:.2f}%" y="{:.1f}" text-anchor="{}" {}>{}</text>)"
      "\n",
      baseline.x, baseline.y, anchors.at(static_cast<std::size_t>(anchor)),
      ink == Ink::strong ? R"(class="strong" fill="#1a2230")" : R"(class="faint" fill="#5c6879")",
      escaped(words));
}

double Canvas::legend(double top, std::span<const LegendEntry> entries) {
  constexpr double row_height = 20;
  constexpr std::size_t letters_across_a_phone = 46;
  std::size_t longest = 0;
  for (const LegendEntry& entry : entries) {
    longest = std::max(longest, entry.label.size());
  }
  const auto columns = std::clamp<std::size_t>(letters_across_a_phone / (longest + 4), 1, 5);
  double y = top;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const auto column = static_cast<double>(index % columns);
    const double x = left + (right - left) * column / static_cast<double>(columns);
    y += column == 0 ? row_height : 0;
    shapes_ += fmt::format(
        R"(<rect x="{0:.2f}%" y="{1:.1f}" width="10" height="10" rx="2" fill="{2}"/>)"
        R"(<text x="{0:.2f}%" dx="15" y="{3:.1f}" class="strong" fill="#1a2230">{4}</text>)",
        x, y - 9.5, entries[index].colour, y, escaped(entries[index].label));
  }
  return y + 8;
}

std::string Canvas::finish(std::string_view title, double height) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img" width="800" )"
      R"(height="{:.0f}" font-family="system-ui,sans-serif" font-size="12"><title>{}</title>{})"
      R"(<rect class="ground" width="100%" height="100%" rx="8" fill="#fff"/>)"
      "\n{}</svg>\n",
      height, escaped(title), dark_style, shapes_);
}

double tick_step(double range) {
  if (range <= 0) {
    return 1;
  }
  const double least = range / 5;
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) {
      return factor * power;
    }
  }
  return 10 * power;
}

}  // namespace saccade::bench
