#include "video/rtsp/rtsp_connection.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include "base/text.h"
#include "video/libav/libav.h"
#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

bool is_ip_address(const std::string& host) {
  in_addr address{};
  return host.starts_with('[') || inet_pton(AF_INET, host.c_str(), &address) == 1;
}

// The public keys of the certificates in a PEM file, as CURLOPT_PINNEDPUBLICKEY takes them.
std::string public_keys_in(const std::filesystem::path& path) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> file(BIO_new_file(path.c_str(), "r"), BIO_free);
  std::vector<std::string> keys;
  while (X509* read = file ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr) : nullptr) {
    const std::unique_ptr<X509, decltype(&X509_free)> certificate(read, X509_free);
    unsigned char* key = nullptr;
    const int size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(read), &key);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(key, std::max(size, 0), digest.data());
    OPENSSL_free(key);
    std::array<char, 2 * SHA256_DIGEST_LENGTH> text{};
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), digest.data(), digest.size());
    keys.push_back(fmt::format("sha256//{}", text.data()));
  }
  return join(keys, ";");
}

}  // namespace

struct RtspConnection::Handles {
  Handles() = default;
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() { curl_multi_remove_handle(driver.get(), transfer.get()); }

  template <typename Value>
  Value get(CURLINFO name) const {
    Value value{};
    curl_easy_getinfo(transfer.get(), name, &value);
    return value;
  }

  std::array<char, CURL_ERROR_SIZE> error{};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> driver{allocated(curl_multi_init()),
                                                               curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> transfer{allocated(curl_easy_init()),
                                                               curl_easy_cleanup};
};

RtspConnection::RtspConnection(StreamUrl url, CameraOptions options)
    : url_(std::move(url)), options_(std::move(options)) {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (url_.encrypted) {
    check_ca_file(options_);
  }
  start("");
}

RtspConnection::~RtspConnection() = default;

// libcurl has no scheme for RTSP over TLS. But it is only to connect, so HTTP's two serve.
void RtspConnection::start(const std::string& pinned_keys) {
  handles_ = std::make_unique<Handles>();
  is_pinned_ = !pinned_keys.empty();
  const auto set = [&](CURLoption name, auto value) {
    curl_easy_setopt(handles_->transfer.get(), name, value);
  };
  const char* scheme = url_.encrypted ? "https" : "http";
  const char* proxy = url_.encrypted ? std::getenv("http_proxy") : nullptr;
  set(CURLOPT_URL, fmt::format("{}://{}:{}", scheme, url_.host, url_.port).c_str());
  set(CURLOPT_PROXY, proxy == nullptr ? "" : proxy);
  set(CURLOPT_CONNECT_ONLY, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options_.open_timeout * 1000));
  set(CURLOPT_BUFFERSIZE, static_cast<long>(largest_read));
  set(CURLOPT_ERRORBUFFER, handles_->error.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Otherwise closing waits for a name look-up.
  set(CURLOPT_SSL_ENABLE_ALPN, 0L);
  set(CURLOPT_SSL_VERIFYPEER, options_.tls_verify ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, options_.tls_verify && !is_pinned_ ? 2L : 0L);
  if (!options_.tls_verify || !options_.ca_file.empty()) {
    set(CURLOPT_CAINFO, options_.tls_verify ? options_.ca_file.c_str() : nullptr);
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (is_pinned_) {
    set(CURLOPT_PINNEDPUBLICKEY, pinned_keys.c_str());
  }
  curl_multi_add_handle(handles_->driver.get(), handles_->transfer.get());
}

bool RtspConnection::connect() {
  int count = 0;
  curl_multi_perform(handles_->driver.get(), &count);
  const CURLMsg* outcome = curl_multi_info_read(handles_->driver.get(), &count);
  if (outcome == nullptr || outcome->data.result == CURLE_OK) {
    return outcome != nullptr;
  }
  // A camera's own certificate seldom names its address. Being that very one is proof enough.
  const bool may_pin = outcome->data.result == CURLE_PEER_FAILED_VERIFICATION && !is_pinned_ &&
                       is_ip_address(url_.host);
  const std::string keys = may_pin ? public_keys_in(options_.ca_file) : "";
  if (keys.empty()) {
    refuse(outcome->data.result);
  }
  start(keys);
  return false;
}

void RtspConnection::refuse(int code) const {
  const std::string cause =
      redact(handles_->error.front() != '\0' ? handles_->error.data()
                                             : curl_easy_strerror(static_cast<CURLcode>(code)));
  const auto number = static_cast<int>(handles_->get<long>(CURLINFO_OS_ERRNO));
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      throw unknown_host();
    case CURLE_COULDNT_CONNECT:
      throw cannot_connect(number == 0 ? cause : std::generic_category().message(number));
    case CURLE_OPERATION_TIMEDOUT:
      throw no_answer(options_);
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH:
      throw untrusted_certificate("it is for another host");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      throw untrusted_certificate(cause);
    default:
      throw connection_failed(cause);
  }
}

int RtspConnection::socket() const {
  return handles_->get<curl_socket_t>(CURLINFO_ACTIVESOCKET);
}

std::string RtspConnection::local_address() const {
  return handles_->get<const char*>(CURLINFO_LOCAL_IP);
}

std::string RtspConnection::server_address() const {
  return handles_->get<const char*>(CURLINFO_PRIMARY_IP);
}

std::optional<std::size_t> RtspConnection::read(std::span<char> buffer) {
  std::size_t size = 0;
  const CURLcode code =
      curl_easy_recv(handles_->transfer.get(), buffer.data(), buffer.size(), &size);
  return code == CURLE_AGAIN || size > 0 ? std::optional(size) : std::nullopt;
}

void RtspConnection::write(std::string& bytes) {
  std::size_t size = 0;
  if (!bytes.empty()) {
    curl_easy_send(handles_->transfer.get(), bytes.data(), bytes.size(), &size);
    bytes.erase(0, size);
  }
}

}  // namespace saccade::video
