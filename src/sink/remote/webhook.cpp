#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "saccade/version.h"
#include "sink/keys.h"
#include "sink/remote/address.h"
#include "sink/remote/tls_files.h"
#include "sink/remote/transport.h"

namespace saccade::sink {
namespace {

constexpr int poll_milliseconds = 20;
constexpr std::chrono::seconds longest_pause(300);

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};

std::size_t discard(char* /*bytes*/, std::size_t size, std::size_t count, void* /*context*/) {
  return size * count;
}

// Any other status could be the fault of the token, the URL or the server, and loses nothing.
bool blames_the_record(long status) {
  return status == 400 || status == 409 || status == 413 || status == 422;
}

bool gives_password(const RemoteOptions& options) {
  const auto holds_one = [](const std::pair<std::string, std::string>& header) {
    const std::string name = lower_case(header.first);
    return name == "authorization" ? lower_case(trim(header.second)).starts_with("basic ")
                                   : is_password_word(name.substr(name.rfind('-') + 1));
  };
  const std::string& url = options.url.reveal();
  return !options.password.empty() || !parse_address(url).value_or(Address()).password.empty() ||
         has_login_parameter(url) || std::ranges::any_of(options.headers, holds_one);
}

class Webhook : public Transport {
 public:
  explicit Webhook(RemoteOptions options) : options_(std::move(options)) {
    if (!multi_ || !easy_) {
      throw Error("cannot start libcurl");
    }
    set(CURLOPT_URL, options_.url.reveal().c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(options_.timeout * 1000));
    set(CURLOPT_USERAGENT, fmt::format("saccade/{}", version()).c_str());
    set(CURLOPT_WRITEFUNCTION, discard);
    set_text(CURLOPT_USERNAME, options_.username);
    set_text(CURLOPT_PASSWORD, options_.password.reveal());
    set_text(CURLOPT_SSLCERT, options_.tls.certificate);
    set_text(CURLOPT_SSLKEY, options_.tls.key);
    // Otherwise OpenSSL would ask the terminal for an encrypted key's password.
    set(CURLOPT_KEYPASSWD, "");
    if (!options_.tls.authority.empty()) {
      set_text(CURLOPT_CAINFO, options_.tls.authority);
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    }
    set_headers();
  }

  std::optional<std::string> lack() const override { return tls_file_problem(options_.tls); }

  std::size_t window() const override { return options_.batch; }

  void send(std::span<const Message> messages, Receipts& receipts) override {
    const std::string body = body_of(messages);
    set(CURLOPT_POSTFIELDS, body.c_str());
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
    if (const std::optional<CURLcode> outcome = perform(receipts)) {
      // A server that refuses a request may hang up before it has read it all, or said all.
      if (get<long>(CURLINFO_RESPONSE_CODE) < 300) {
        check_transfer(*outcome);
      }
      check_status();
      receipts.confirm(messages.size());
    }
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(easy_.get(), option, value); }

  void set_text(CURLoption option, const std::string& text) {
    if (!text.empty()) {
      set(option, text.c_str());
    }
  }

  template <typename Number>
  Number get(CURLINFO info) const {
    Number value = 0;
    curl_easy_getinfo(easy_.get(), info, &value);
    return value;
  }

  void set_headers() {
    const auto add = [this](const std::string& line) {
      headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
    };
    bool has_type = false;
    for (const auto& [name, value] : options_.headers) {
      add(fmt::format("{}: {}", name, value));
      has_type |= lower_case(name) == "content-type";
    }
    if (!has_type) {
      add("Content-Type: application/json");
    }
    if (!options_.token.empty()) {
      add("Authorization: Bearer " + options_.token.reveal());
    }
    add("Expect:");
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  std::string body_of(std::span<const Message> messages) const {
    if (options_.batch == 1) {
      return messages.front().json;
    }
    std::string body;
    for (const Message& message : messages) {
      body += body.empty() ? '[' : ',';
      body += message.json;
    }
    return body + ']';
  }

  // Nothing when the sink is stopping.
  std::optional<CURLcode> perform(const Receipts& receipts) {
    curl_multi_add_handle(multi_.get(), easy_.get());
    int running = 1;
    while (curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0 &&
           !receipts.stopping()) {
      curl_multi_poll(multi_.get(), nullptr, 0, poll_milliseconds, nullptr);
    }
    int left = 0;
    const CURLMsg* done = curl_multi_info_read(multi_.get(), &left);
    const CURLcode outcome = done != nullptr ? done->data.result : CURLE_FAILED_INIT;
    const bool abandoned = done == nullptr && receipts.stopping();
    curl_multi_remove_handle(multi_.get(), easy_.get());
    return abandoned ? std::nullopt : std::optional(outcome);
  }

  // libcurl's fuller message would name the host, which can be the secret.
  void check_transfer(CURLcode outcome) const {
    if (outcome == CURLE_PEER_FAILED_VERIFICATION) {
      throw Error("its certificate is not trusted, or is for another name; see ca_file");
    }
    if (outcome == CURLE_COULDNT_CONNECT) {
      throw Error("cannot connect: " + system_message(get<long>(CURLINFO_OS_ERRNO)));
    }
    if (outcome != CURLE_OK) {
      throw Error(curl_easy_strerror(outcome));
    }
  }

  void check_status() const {
    const long status = get<long>(CURLINFO_RESPONSE_CODE);
    if (status / 100 == 2) {
      return;
    }
    const std::string answer = fmt::format("it answered with status {}", status);
    if (blames_the_record(status)) {
      throw Refusal(answer);
    }
    if (status / 100 == 3) {
      throw Error(answer + "; redirects are not followed, so give the final URL");
    }
    if (status == 401 || status == 403) {
      throw Busy(answer + "; check the token, the password or the headers",
                 gives_password(options_) ? pause_after_failed_login : std::chrono::seconds());
    }
    throw Busy(answer, std::min(std::chrono::seconds(get<curl_off_t>(CURLINFO_RETRY_AFTER)),
                                longest_pause));
  }

  RemoteOptions options_;
  std::unique_ptr<curl_slist, Releaser<curl_slist_free_all>> headers_;
  // It keeps the connection between requests.
  std::unique_ptr<CURLM, Releaser<curl_multi_cleanup>> multi_{curl_multi_init()};
  std::unique_ptr<CURL, Releaser<curl_easy_cleanup>> easy_{curl_easy_init()};
};

std::unique_ptr<Transport> make_webhook(const RemoteOptions& options,
                                        const std::filesystem::path& /*spool*/) {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return std::make_unique<Webhook>(options);
}

void read_token(const Value& value, SinkOptions& options) {
  if (!options.remote.username.empty()) {
    value.refuse("give a token or a username, not both");
  }
  options.remote.token = Secret(one_line(value));
}

void read_headers(const Value& value, SinkOptions& options) {
  for (const Value& member : secret_members(value)) {
    const std::string& name = member.node().key;
    if (!is_word(name, "-_.", 256)) {
      value.refuse("a header's name has only letters, digits, hyphens, underscores and dots");
    }
    const std::string lowered = lower_case(name);
    if (lowered == "content-length" || lowered == "transfer-encoding" ||
        (lowered == "authorization" && !options.remote.token.empty())) {
      member.refuse("Saccade sets this header itself");
    }
    options.remote.headers.emplace_back(name, one_line(member));
  }
}

Fields webhook_fields() {
  const Fields url{{"url", [](const Value& in, SinkOptions& out) { read_url(in, out, "http"); }}};
  const Fields own{
      {"token", read_token},
      {"headers", read_headers},
      {"batch",
       [](const Value& in, SinkOptions& out) {
         out.remote.batch = static_cast<int>(in.integer(1, 1000, "a whole number from 1 to 1000"));
       }},
  };
  return joined({url, login_fields(), own, spool_fields()});
}

std::string path_of(const RemoteOptions& options) {
  const std::string path = parse_address(options.url.reveal()).value_or(Address()).path;
  return path.substr(0, path.find_last_not_of('/') + 1);
}

}  // namespace

constinit const SinkType webhook_sink{
    .name = "webhook",
    .fields = webhook_fields,
    .missing = missing_url,
    .records = events_alone,
    .make_transport = make_webhook,
    .route = path_of,
};

}  // namespace saccade::sink
