#include "video/network/http_client.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

constexpr int poll_milliseconds = 50;
constexpr long most_redirects = 8;
constexpr long receive_bytes = 1 << 17;

using Easy = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using Multi = std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)>;

Multi make_multi() {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return {allocated(curl_multi_init()), curl_multi_cleanup};
}

// The one after the slash in "bytes 0-99/100".
std::optional<std::int64_t> total_of(std::string_view range) {
  range.remove_prefix(range.rfind('/') + 1);
  std::int64_t total = 0;
  const auto [end, error] = std::from_chars(range.data(), range.data() + range.size(), total);
  return error == std::errc() && total >= 0 ? std::optional(total) : std::nullopt;
}

}  // namespace

class HttpClient::State {
 public:
  explicit State(NetworkAccess& access) : access_(access) {}
  ~State() { curl_multi_remove_handle(multi_.get(), easy_.get()); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  HttpHeaders get(std::int64_t from) {
    const bool is_reused = easy_ && reuses_login_;
    request(from, is_reused);
    // Some cameras take a digest's nonce only once, and do not say that it is stale.
    if (is_reused && status() == 401) {
      reuses_login_ = false;
      request(from, false);
    }
    check_status();
    return headers();
  }

  bool receive(std::string& bytes) {
    wait_for_body();
    if (received_.empty()) {
      check_result();
      return false;
    }
    bytes += received_;
    received_.clear();
    return true;
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  long number(CURLINFO which) const {
    long value = 0;
    curl_easy_getinfo(easy_.get(), which, &value);
    return value;
  }

  long status() const { return number(CURLINFO_RESPONSE_CODE); }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(easy_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK
               ? found->value
               : "";
  }

  static std::size_t on_body(char* bytes, std::size_t, std::size_t count, void* self) noexcept {
    try {
      static_cast<State*>(self)->received_.append(bytes, count);
      return count;
    } catch (...) {
      return 0;
    }
  }

  void configure() {
    easy_.reset(allocated(curl_easy_init()));
    set(CURLOPT_URL, access_.url().text.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_PROTOCOLS_STR, access_.url().encrypted ? "https" : "http,https");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_USERAGENT, "saccade");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, most_redirects);
    set(CURLOPT_COOKIEFILE, "");  // Keeps those that a redirect sets, and reads no file.
    set(CURLOPT_HTTPAUTH, CURLAUTH_BASIC | CURLAUTH_DIGEST);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Otherwise giving up waits for a name look-up.
    set(CURLOPT_BUFFERSIZE, receive_bytes);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, on_body);
    set(CURLOPT_WRITEDATA, this);
    // As libav does for the other schemes. libcurl reads no_proxy itself.
    const char* proxy = std::getenv("http_proxy");
    set(CURLOPT_PROXY, proxy == nullptr ? "" : proxy);
    const CameraOptions& options = access_.options();
    set(CURLOPT_SSL_VERIFYPEER, options.tls_verify ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, options.tls_verify ? 2L : 0L);
    if (options.tls_verify && !options.ca_file.empty()) {
      set(CURLOPT_CAINFO, options.ca_file.c_str());
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
  }

  void request(std::int64_t from, bool is_reused) {
    curl_multi_remove_handle(multi_.get(), easy_.get());
    if (!is_reused) {
      configure();
    }
    received_.clear();
    result_.reset();
    error_[0] = '\0';
    set(CURLOPT_RANGE, fmt::format("{}-", from).c_str());
    curl_multi_add_handle(multi_.get(), easy_.get());
    wait_for_body();
  }

  void wait_for_body() {
    for (bool first = true; received_.empty() && !result_; first = false) {
      if (access_.should_end()) {
        throw CameraError(*access_.fault());
      }
      if (!first) {
        curl_multi_poll(multi_.get(), nullptr, 0, poll_milliseconds, nullptr);
      }
      int count = 0;
      if (const CURLMcode code = curl_multi_perform(multi_.get(), &count); code != CURLM_OK) {
        throw connection_failed(curl_multi_strerror(code));
      }
      if (const CURLMsg* message = curl_multi_info_read(multi_.get(), &count)) {
        result_ = message->data.result;
      }
    }
  }

  void check_status() const {
    const long code = status();
    if (code == 401 || code == 403) {
      throw login_refused(access_.url().has_credentials);
    }
    if (code == 404) {
      throw no_such_stream();
    }
    if (code < 400 && received_.empty()) {
      check_result();
    }
    if (code < 200 || code >= 300) {
      throw connection_failed(fmt::format("the server answered with status {}", code));
    }
  }

  void check_result() const {
    const CURLcode code = result_.value_or(CURLE_OK);
    const std::string cause =
        redact(printable(error_[0] == '\0' ? curl_easy_strerror(code) : error_.data()));
    switch (code) {
      case CURLE_OK:
        return;
      case CURLE_COULDNT_RESOLVE_HOST:
        throw unknown_host();
      case CURLE_COULDNT_CONNECT:
        throw cannot_connect(system_message(static_cast<int>(number(CURLINFO_OS_ERRNO))));
      case CURLE_PEER_FAILED_VERIFICATION:
        throw untrusted_certificate(cause);
      case CURLE_PARTIAL_FILE:
      case CURLE_GOT_NOTHING:
        throw connection_closed();
      case CURLE_UNSUPPORTED_PROTOCOL:
      case CURLE_WEIRD_SERVER_REPLY:
        if (status() / 100 == 3) {
          throw forbidden_target();
        }
        throw MalformedAnswer(CameraFault::unreachable, connection_failed(cause).what());
      default:
        throw connection_failed(cause);
    }
  }

  HttpHeaders headers() const {
    const std::string type = header("Content-Type");
    HttpHeaders found{
        .is_partial = status() == 206,
        .is_chunked = lower_case(header("Transfer-Encoding")).ends_with("chunked"),
        .is_attachment = lower_case(header("Content-Disposition")).starts_with("attachment"),
        .type = lower_case(trim(type.substr(0, type.find(';')))),
        .etag = header("ETag")};
    if (found.is_partial) {
      found.length = total_of(header("Content-Range"));
    } else if (!found.is_chunked) {
      found.length = total_of(header("Content-Length"));
    }
    return found;
  }

  NetworkAccess& access_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::string received_;
  std::optional<CURLcode> result_;  // Once the answer has ended.
  bool reuses_login_ = true;
  Multi multi_ = make_multi();
  Easy easy_{nullptr, curl_easy_cleanup};
};

HttpClient::HttpClient(NetworkAccess& access) : state_(std::make_unique<State>(access)) {}

HttpClient::~HttpClient() = default;

HttpHeaders HttpClient::get(std::int64_t from) {
  return state_->get(from);
}

bool HttpClient::receive(std::string& bytes) {
  return state_->receive(bytes);
}

}  // namespace saccade::video
