#include "sink/remote/address.h"

#include <curl/curl.h>

#include <memory>

#include "base/secrets/secrets.h"
#include "base/text.h"

namespace saccade::sink {

std::optional<Address> parse_address(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (!is_url(url) || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(),
                                   CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which) -> std::string {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_URLDECODE);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text != nullptr ? text : "";
  };
  const std::string host = part(CURLUPART_HOST);
  const std::string port = part(CURLUPART_PORT);
  return Address{lower_case(part(CURLUPART_SCHEME)),
                 part(CURLUPART_USER),
                 part(CURLUPART_PASSWORD),
                 host.starts_with('[') ? host.substr(1, host.size() - 2) : host,
                 port.empty() ? 0 : std::stoi(port),
                 part(CURLUPART_PATH).size() > 1 || !part(CURLUPART_QUERY).empty() ||
                     !part(CURLUPART_FRAGMENT).empty(),
                 part(CURLUPART_PATH)};
}

}  // namespace saccade::sink
