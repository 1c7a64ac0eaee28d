#include "server/page/assets.h"

#include <algorithm>
#include <array>

namespace saccade::server::page {
namespace {

struct Asset {
  std::string_view path;
  std::string_view hash;
  std::string_view text;
};

using std::literals::operator""sv;

// Chart.js is longer than the 64 kB that the standard promises for a literal.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverlength-strings"
constexpr std::array assets{
#include "page_assets.inc"
};
#pragma GCC diagnostic pop

// Media Source Extensions play from a blob: address. Trusted types make the browser refuse any
// text that would be parsed as markup.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'";

const char* content_type(std::string_view path) {
  if (path.ends_with(".js")) {
    return "text/javascript; charset=utf-8";
  }
  if (path.ends_with(".css")) {
    return "text/css; charset=utf-8";
  }
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

const Asset* find_asset(std::string_view path) {
  return std::ranges::find(assets, path == "/" ? "/index.html" : path, &Asset::path);
}

}  // namespace

bool is_asset(std::string_view path) {
  return find_asset(path) != assets.end();
}

std::optional<Response> serve_asset(const Request& request) {
  const Asset* asset = find_asset(request.path);
  if (asset == assets.end()) {
    return std::nullopt;
  }
  const std::string tag = '"' + std::string(asset->hash) + '"';
  Response response{.content_type = content_type(asset->path),
                    .headers = {{"Content-Security-Policy", content_policy},
                                {"Cache-Control", "no-cache"},
                                {"ETag", tag}}};
  if (request.header("if-none-match").find(tag) != std::string_view::npos) {
    response.status = 304;
  } else {
    response.body = asset->text;
  }
  return response;
}

}  // namespace saccade::server::page
