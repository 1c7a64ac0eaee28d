#include "server/api/history_routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/encoding/percent_encoding.h"
#include "base/text.h"
#include "sink/history/answers.h"
#include "sink/history/history.h"

namespace saccade::server {
namespace {

using namespace sink::history;

constexpr int most_rows = 100'000;

[[noreturn]] void refuse(std::string_view name, std::string_view expected, std::string_view got) {
  throw HttpError(400, fmt::format("{}: expected {}, got {}", name, expected,
                                   got.empty() ? "nothing" : got.substr(0, 40)));
}

template <typename Meaning>
Meaning choose(std::string_view name, std::string_view word,
               std::initializer_list<std::pair<std::string, Meaning>> choices) {
  std::vector<std::string> words;
  for (const auto& [choice, meaning] : choices) {
    if (choice == lower_case(trim(word))) {
      return meaning;
    }
    words.push_back(choice);
  }
  refuse(name, "one of " + join(words, ", "), word);
}

decltype(Query::kinds) read_kind(std::string_view word) {
  const auto bit = [](Kind kind) { return 1U << static_cast<unsigned>(kind); };
  return choose<unsigned>("kind", word,
                          {{"enter", bit(Kind::enter)},
                           {"exit", bit(Kind::exit)},
                           {"dwell", bit(Kind::dwell)},
                           {"cross", bit(Kind::cross_in) | bit(Kind::cross_out)},
                           {"crowd", bit(Kind::crowd)},
                           {"clear", bit(Kind::clear)}});
}

Bound read_bound(std::string_view name, std::string_view text) {
  const std::optional<Bound> bound = parse_bound(text);
  if (!bound) {
    refuse(name, "a time such as today, 2026-05-04, 2026-05-04T14:30 or 2026-05-04T14:30:00Z",
           text);
  }
  return *bound;
}

// A form sends the fields that were left empty too, and those filter nothing.
Query read_query(const Request& request, int usual_limit) {
  Query query{.limit =
                  static_cast<std::size_t>(request.number("limit", usual_limit, 1, most_rows))};
  decltype(Query::kinds) kinds;
  for (const auto& [name, value] : request.query) {
    if (value.empty()) {
      continue;
    }
    if (name == "since" || name == "until") {
      (name == "since" ? query.since : query.until) = read_bound(name, value);
    } else if (name == "source") {
      query.sources.insert(value);
    } else if (name == "rule") {
      query.rules.insert(value);
    } else if (name == "label") {
      query.labels.insert(value);
    } else if (name == "kind") {
      kinds |= read_kind(value);
    } else if (name == "attribute") {
      if (query.attribute) {
        refuse(name, "only one", "several");
      }
      query.attribute = value;
    } else if (name == "cursor") {
      query.after = parse_cursor(value);
      if (!query.after) {
        refuse(name, "the `next` of an earlier reply", value);
      }
    }
  }
  query.kinds = kinds.any() ? kinds : query.kinds;
  return query;
}

bool wants_csv(const Request& request) {
  return choose<bool>("format", request.parameter("format").value_or("json"),
                      {{"json", false}, {"csv", true}});
}

std::string link_to(const Request& request, Cursor next) {
  std::string link = "<?";
  for (const auto& [name, value] : request.query) {
    if (name != "cursor") {
      link += fmt::format("{}={}&", name, percent_encoded(value));
    }
  }
  return link + fmt::format(R"(cursor={}>; rel="next")", text_of(next));
}

template <typename Ask>
auto or_unavailable(const Ask& ask) {
  try {
    return ask();
  } catch (const Error& error) {
    throw HttpError(503, error.what());
  }
}

template <typename Ask>
Response answer(const Request& request, std::string_view file_name, const Ask& ask) {
  const bool as_csv = wants_csv(request);
  const auto page = or_unavailable(ask);
  Response response =
      as_csv ? Response{.content_type = "text/csv; charset=utf-8",
                        .headers = {{"Content-Disposition",
                                     fmt::format("attachment; filename={}.csv", file_name)}},
                        .body = csv_of(page)}
             : json_response(json_of(page));
  if (page.next) {
    response.headers.emplace_back("Link", link_to(request, *page.next));
  }
  return response;
}

}  // namespace

Response find_events(const Request& request, const Context& context) {
  const Query query = read_query(request, wants_csv(request) ? most_rows : 100);
  return answer(request, "history", [&] { return context.history.events(query); });
}

Response find_counts(const Request& request, const Context& context) {
  const Query query = read_query(request, most_rows);
  const auto period = choose<Period>("by", request.parameter("by").value_or("hour"),
                                     {{"minute", Period::minute},
                                      {"hour", Period::hour},
                                      {"day", Period::day},
                                      {"total", Period::total}});
  return answer(request, "counts", [&] { return context.history.counts(query, period); });
}

Response find_heat_map(const Request& request, const Context& context) {
  const Query query = read_query(request, 1);
  if (query.sources.size() != 1) {
    refuse("source", "one camera's name", query.sources.empty() ? "" : "several");
  }
  return json_response(json_of(
      or_unavailable([&] { return context.history.heat_map(*query.sources.begin(), query); })));
}

}  // namespace saccade::server
