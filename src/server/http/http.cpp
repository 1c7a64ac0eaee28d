#include "server/http/http.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/encoding/json.h"
#include "base/encoding/percent_encoding.h"
#include "base/secrets/passwords.h"
#include "config/document.h"

namespace saccade::server {
namespace {

std::string strictly_decoded(std::string_view text) {
  std::string decoded = percent_decoded(text);
  // Each escape makes the text two bytes shorter.
  if (std::ssize(text) - std::ssize(decoded) != 2 * std::ranges::count(text, '%')) {
    throw HttpError(400, "the URL has a % without two hexadecimal digits; write it as %25");
  }
  if (decoded.find('\0') != decoded.npos) {
    throw HttpError(400, "the URL holds a NUL character");
  }
  return decoded;
}

Pairs read_query(std::string query) {
  std::ranges::replace(query, '+', ' ');
  Pairs pairs;
  for (std::string_view rest = query; !rest.empty();) {
    const std::string_view pair = rest.substr(0, rest.find('&'));
    rest.remove_prefix(std::min(pair.size() + 1, rest.size()));
    const std::string_view name = pair.substr(0, pair.find('='));
    if (!pair.empty()) {
      pairs.emplace_back(strictly_decoded(name),
                         strictly_decoded(pair.substr(std::min(name.size() + 1, pair.size()))));
    }
  }
  return pairs;
}

const std::string* find_in(const Pairs& pairs, std::string_view name) {
  const auto found = std::ranges::find(pairs, name, &Pairs::value_type::first);
  return found == pairs.end() ? nullptr : &found->second;
}

bool is_listed(std::string_view word, std::string_view list) {
  return !word.empty() && word.find(',') == word.npos &&
         fmt::format(" {},", list).find(fmt::format(" {},", word)) != std::string::npos;
}

}  // namespace

std::string_view Request::header(std::string_view name) const {
  const std::string* value = find_in(headers, name);
  return value != nullptr ? *value : std::string_view();
}

std::optional<std::string> Request::parameter(std::string_view name) const {
  const std::string* value = find_in(query, name);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

int Request::number(std::string_view name, int usual, int least, int most) const {
  const std::string text = parameter(name).value_or(std::to_string(usual));
  const char* end = text.data() + text.size();
  int value = 0;
  const auto [stop, fault] = std::from_chars(text.data(), end, value);
  if (stop != end || fault != std::errc() || value < least || value > most) {
    throw HttpError(400,
                    fmt::format("{}: expected a whole number from {} to {}", name, least, most));
  }
  return value;
}

void read_target(std::string_view target, Request& request) {
  if (!target.starts_with('/')) {
    throw HttpError(400, "expected a path that starts with /");
  }
  const std::size_t mark = target.find('?');
  request.path = strictly_decoded(target.substr(0, mark));
  request.query = mark == target.npos ? Pairs() : read_query(std::string(target.substr(mark + 1)));
}

void check_parameters(const Request& request, std::string_view known) {
  for (const auto& [name, value] : request.query) {
    if (!is_listed(name, known)) {
      throw HttpError(400, fmt::format("{}: unknown query parameter; this path takes {}",
                                       config::first_word(name).substr(0, 100),
                                       known.empty() ? "none" : known));
    }
  }
}

Stream::Stream(std::size_t limit, std::string keep_alive)
    : limit_(limit), keep_alive_(std::move(keep_alive)) {}

bool Stream::push(Chunk chunk) {
  const std::lock_guard lock(mutex_);
  if (state_ != State::open || chunk->empty()) {
    return state_ == State::open;
  }
  // One chunk may be larger than the limit, for a client that has taken all the others.
  if (const std::size_t behind = queued_ + sending_; behind > limit_) {
    state_ = State::broken;
    chunks_.clear();
    queued_ = 0;
  } else {
    queued_ += chunk->size();
    chunks_.push_back(std::move(chunk));
  }
  if (wake_ && chunks_.size() <= 1) {
    wake_();
  }
  return state_ == State::open;
}

bool Stream::push(std::string bytes) {
  return push(std::make_shared<const std::string>(std::move(bytes)));
}

void Stream::finish() {
  const std::lock_guard lock(mutex_);
  if (state_ == State::open) {
    state_ = State::finished;
    if (wake_) {
      wake_();
    }
  }
}

bool Stream::is_open() const {
  return state() == State::open;
}

std::size_t Stream::backlog() const {
  const std::lock_guard lock(mutex_);
  return queued_ + sending_;
}

void Stream::connect(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  wake_ = std::move(wake);
}

void Stream::disconnect() {
  const std::lock_guard lock(mutex_);
  state_ = State::broken;
  wake_ = nullptr;
  chunks_.clear();
  queued_ = 0;
  sending_ = 0;
}

Stream::Taken Stream::take() {
  const std::lock_guard lock(mutex_);
  sending_ = std::exchange(queued_, 0);
  return {std::exchange(chunks_, {}), state_};
}

Stream::State Stream::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

Response json_response(std::string json, int status) {
  json += '\n';
  return {.status = status, .content_type = "application/json", .body = std::move(json)};
}

Response error_response(int status, std::string_view message) {
  std::string json = "{\"error\":";
  // Not redact(): whoever can have a guess repeated would learn from the mask that it was right.
  append_string(json, without_passwords_in(message, /*spares_files=*/false));
  return json_response(json + "}", status);
}

}  // namespace saccade::server
