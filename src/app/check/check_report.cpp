#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "app/check/check.h"
#include "base/secrets/secret_registry.h"
#include "base/text.h"

namespace saccade::app {
namespace {

void print_line(const std::string& line) {
  std::puts(printable(redact(line, Author::own)).c_str());
  std::fflush(stdout);
}

}  // namespace

void CheckReport::add(const Finding& finding) {
  using Kind = Finding::Kind;
  constexpr std::array words{"ok", "warning", "PROBLEM", "PROBLEM"};
  warnings_ += finding.kind == Kind::warning ? 1 : 0;
  if (finding.kind >= Kind::failure) {
    ++problems_;
    status_ = std::max(status_, finding.kind == Kind::failure ? 1 : 2);
  }
  print_line(fmt::format("{:<8} {}: {}", words.at(static_cast<std::size_t>(finding.kind)),
                         finding.subject, finding.text));
}

void CheckReport::fine(std::string subject, std::string text) {
  add({Finding::Kind::fine, std::move(subject), std::move(text)});
}

void CheckReport::warn(std::string subject, std::string text) {
  add({Finding::Kind::warning, std::move(subject), std::move(text)});
}

bool CheckReport::attempt(Finding::Kind kind, const std::string& subject,
                          const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    for (const std::string& line : split_lines(error.what())) {
      add({kind, subject, line});
    }
    return false;
  }
}

int CheckReport::finish() const {
  print_line(fmt::format("{} problem{}, {} warning{}", problems_, problems_ == 1 ? "" : "s",
                         warnings_, warnings_ == 1 ? "" : "s"));
  return status_;
}

}  // namespace saccade::app
