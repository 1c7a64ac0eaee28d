#include "model/store/download.h"

#include <curl/curl.h>

#include <cstdlib>
#include <exception>
#include <initializer_list>
#include <memory>
#include <string_view>

#include "base/encoding/sha256.h"
#include "base/files.h"
#include "base/log.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

namespace saccade::model {
namespace {

using Clock = std::chrono::steady_clock;
using CurlHandle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

// The first of these environment variables that is not empty, or null.
const char* first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') {
      return value;
    }
  }
  return nullptr;
}

// Takes the body as it arrives.
class Receiver {
 public:
  explicit Receiver(const Download& request) : request_(request), file_(request.path) {}
  ~Receiver() { log::set_status_line({}); }
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  static std::size_t on_data(char* data, std::size_t size, std::size_t count, void* self) noexcept {
    auto& receiver = *static_cast<Receiver*>(self);
    try {
      receiver.take({data, size * count});
      return size * count;
    } catch (...) {
      receiver.failure_ = std::current_exception();
      return 0;
    }
  }

  void rethrow_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

  void commit() {
    if (received_ != request_.bytes) {
      throw DownloadError(
          fmt::format("the server sent {} bytes, not {}", received_, request_.bytes));
    }
    if (const std::string digest = hash_.finish(); digest != request_.sha256) {
      throw DownloadError(fmt::format("the checksum is {}, not {}", digest, request_.sha256));
    }
    file_.commit();
  }

 private:
  void take(std::string_view bytes) {
    received_ += bytes.size();
    if (received_ > request_.bytes) {
      throw DownloadError(fmt::format("the server sent more than {} bytes", request_.bytes));
    }
    hash_.add(bytes);
    file_.write(bytes);
    show_progress();
  }

  void show_progress() {
    if (Clock::now() < next_progress_) {
      return;
    }
    next_progress_ = Clock::now() + std::chrono::milliseconds(100);
    const double fraction = static_cast<double>(received_) / static_cast<double>(request_.bytes);
    log::set_status_line(fmt::format("{} {} {} of {}", request_.path.filename().string(),
                                     progress_bar(fraction), format_bytes(received_),
                                     format_bytes(request_.bytes)));
  }

  const Download& request_;
  AtomicFile file_;
  Sha256 hash_;
  std::uint64_t received_ = 0;
  Clock::time_point next_progress_;
  std::exception_ptr failure_;
};

// libcurl reads the other proxy variables itself, but none of these.
void apply_environment(CURL* curl, const std::string& url) {
  if (const char* bundle = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"})) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle);
  }
  if (const char* folder = first_variable({"SSL_CERT_DIR"})) {
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folder);
  }
  if (url.starts_with("http://") && first_variable({"http_proxy"}) == nullptr) {
    if (const char* proxy = first_variable({"HTTP_PROXY"})) {
      curl_easy_setopt(curl, CURLOPT_PROXY, proxy);
    }
  }
}

CurlHandle make_handle(const Download& request, Receiver& receiver) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CurlHandle handle(started == CURLE_OK ? curl_easy_init() : nullptr, curl_easy_cleanup);
  if (!handle) {
    throw DownloadError("libcurl could not start");
  }
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "saccade");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT,
                   static_cast<long>(request.connect_timeout.count()));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1000L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.stall_timeout.count()));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::on_data);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  apply_environment(curl, request.url);
  return handle;
}

long number(CURL* curl, CURLINFO which) {
  long value = 0;
  curl_easy_getinfo(curl, which, &value);
  return value;
}

// libcurl's own detailed message is not used: it can quote a proxy's address with its password.
std::string describe_failure(CURL* curl, CURLcode code) {
  if (const long status = number(curl, CURLINFO_HTTP_CONNECTCODE); status >= 300) {
    return fmt::format("the proxy answered with HTTP status {}", status);
  }
  if (code == CURLE_HTTP_RETURNED_ERROR) {
    return fmt::format("HTTP status {}", number(curl, CURLINFO_RESPONSE_CODE));
  }
  const char* cause = curl_easy_strerror(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return fmt::format("{} (SSL_CERT_FILE names the certificates to trust)", cause);
  }
  const bool proxied = first_variable({"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY",
                                       "all_proxy", "ALL_PROXY"}) != nullptr;
  if (code == CURLE_COULDNT_CONNECT && proxied) {
    return fmt::format("{} (the environment names a proxy)", cause);
  }
  return cause;
}

}  // namespace

void download(const Download& request) {
  Receiver receiver(request);
  const CurlHandle handle = make_handle(request, receiver);
  const CURLcode code = curl_easy_perform(handle.get());
  receiver.rethrow_failure();
  if (code != CURLE_OK) {
    throw DownloadError(describe_failure(handle.get(), code));
  }
  receiver.commit();
}

std::string redirect_to_endpoint(const std::string& url) {
  constexpr std::string_view hub = "https://huggingface.co/";
  const char* variable = first_variable({"HF_ENDPOINT"});
  std::string_view endpoint = trim(variable != nullptr ? variable : "");
  while (endpoint.ends_with('/')) {
    endpoint.remove_suffix(1);
  }
  if (endpoint.empty() || !url.starts_with(hub)) {
    return url;
  }
  // curl assumes this scheme. Spelling it out lets the log find the credentials.
  const std::string_view scheme = is_url(endpoint) ? "" : "http://";
  return fmt::format("{}{}/{}", scheme, endpoint, url.substr(hub.size()));
}

}  // namespace saccade::model
