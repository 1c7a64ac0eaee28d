#include "sink/remote/mqtt.h"

#include <fmt/core.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <functional>
#include <set>
#include <utility>

#include "base/encoding/sha256.h"
#include "base/files.h"
#include "base/log.h"
#include "sink/remote/address.h"
#include "sink/remote/tls_files.h"

namespace saccade::sink {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int at_least_once = 1;
constexpr int keep_alive_seconds = 30;
constexpr int poll_milliseconds = 20;
constexpr int first_failure_code = 0x80;
constexpr std::size_t messages_in_flight = 100;

// What retained topics may take of one turn, between the records.
constexpr std::size_t most_retained_in_turn = 500;
constexpr int most_reads_in_turn = 2000;
constexpr std::chrono::seconds retained_pause_after_fault(5);
constexpr std::chrono::minutes retained_pause_after_refusal(3);

// What a connection asks of the broker.
struct Dialect {
  int protocol = MQTT_PROTOCOL_V5;
  bool retains = true;
};

// The broker has turned a connection down in a way that suggests asking for less.
class TooDemanding : public Error {
 public:
  TooDemanding(const std::string& message, Dialect instead) : Error(message), instead_(instead) {}
  Dialect instead() const { return instead_; }

 private:
  Dialect instead_;
};

struct ClientDeleter {
  void operator()(mosquitto* client) const { mosquitto_destroy(client); }
};

// The same after a restart, so that the broker ends the old connection and publishes its will
// before the new one says `online`. 23 letters and digits are what every broker must take.
std::string make_client_id(const std::filesystem::path& spool) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::error_code ignored;
  return fmt::format("saccade{:.16}",
                     sha256(host.data() + std::filesystem::absolute(spool, ignored).string()));
}

const char* or_null(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

// One connection, from the broker's acceptance to its first fault. The spool does the retrying,
// since libmosquitto's own queue is lost with the process.
class Session {
 public:
  Session(const RemoteOptions& options, Dialect dialect, const Receipts& receipts)
      : options_(options),
        dialect_(dialect),
        client_(mosquitto_new(options.client_id.c_str(), true, this)) {
    if (!client_) {
      throw Error("cannot make a client: " + system_message(errno));
    }
    const Address address = parse_address(options.url.reveal()).value();
    const bool secure = address.scheme == "mqtts";
    configure(address);
    if (secure) {
      configure_tls();
    }
    // The asynchronous call would try only the first of a name's addresses.
    const int port = address.port != 0 ? address.port : secure ? 8883 : 1883;
    check(mosquitto_connect(client_.get(), address.host.c_str(), port, keep_alive_seconds),
          "cannot connect");
    wait_for_acceptance(receipts);
  }

  // In MQTT 3.1.1 the way to have the will published is to hang up without a word.
  ~Session() {
    if (dialect_.protocol == MQTT_PROTOCOL_V5 && verdict_ == 0) {
      mosquitto_disconnect_v5(client_.get(), MQTT_RC_DISCONNECT_WITH_WILL_MSG, nullptr);
    }
  }

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // It waits for the answer, so that no record is blamed for the status. A refusal matters only
  // if the broker then hangs up.
  void announce(const Receipts& receipts) {
    status_.id = publish(options_.status_topic, "online", dialect_.retains);
    try {
      wait([this] { return status_.reason.has_value(); }, receipts);
    } catch (const Error& error) {
      suspect_retention(status_.reason, error.what());
      throw;
    }
    suspect_retention(status_.reason, "the broker retains no messages");
  }

  void send(std::span<const Message> messages, Receipts& receipts) {
    try {
      exchange(messages, receipts);
    } catch (const Error&) {
      // Answers that came together with a hang-up still count, and say more than it does.
      confirm_answered(receipts);
      throw;
    }
  }

  bool has_delivered() const { return has_delivered_; }

  void subscribe(const std::string& filter) {
    check(mosquitto_subscribe(client_.get(), nullptr, filter.c_str(), 0), "cannot subscribe");
  }

  // Gives the topics all that has come for their subscriptions.
  void pass_on_heard(RetainedTopics& topics) {
    for (int reads = 0; reads < most_reads_in_turn && poll(0); ++reads) {
    }
    for (const auto& [message, was_retained] : std::exchange(heard_, {})) {
      topics.hear(message, was_retained);
    }
  }

  // Returns when all are answered. The first under each top level goes alone, for the reason that
  // Mqtt::window() gives.
  void retain(std::span<const TopicValue> values, const Receipts& receipts) {
    const auto wait_for_answers = [&] {
      for (; !retaining_.empty(); retaining_.pop_front()) {
        wait([this] { return retaining_.front().reason.has_value(); }, receipts);
      }
    };
    for (const TopicValue& value : values) {
      try {
        retaining_.push_back({publish(value.topic, value.payload, dialect_.retains)});
      } catch (const Refusal& error) {
        retained_refusal_ = error.what();
      }
      if (tried_levels_.insert(value.topic.substr(0, value.topic.find('/'))).second) {
        wait_for_answers();
      }
    }
    wait_for_answers();
  }

  // Why the broker has refused one of those, if it has.
  const std::optional<std::string>& retained_refusal() const { return retained_refusal_; }

  // Returns whether anything had come. mosquitto_loop() uses select(), which fails on the high
  // descriptors of a busy daemon.
  bool poll(int milliseconds) {
    mosquitto* client = client_.get();
    const short events = mosquitto_want_write(client) ? POLLIN | POLLOUT : POLLIN;
    pollfd request{mosquitto_socket(client), events, 0};
    ::poll(&request, 1, milliseconds);
    const std::string_view action = verdict_ ? "the connection ended" : "cannot connect";
    check(mosquitto_loop_read(client, 1), action);
    check(mosquitto_loop_write(client, 1), action);
    check(mosquitto_loop_misc(client), action);
    return (request.revents & POLLIN) != 0;
  }

 private:
  struct Publication {
    int id = 0;
    std::optional<int> reason;
  };

  void exchange(std::span<const Message> messages, Receipts& receipts) {
    std::optional<std::string> refusal;
    try {
      for (const Message& message : messages) {
        unconfirmed_.push_back({publish(topic_of(message), message.json, false)});
      }
    } catch (const Refusal& error) {
      refusal = error.what();
    }
    while (!unconfirmed_.empty() && !receipts.stopping()) {
      wait([this] { return unconfirmed_.front().reason.has_value(); }, receipts);
      confirm_answered(receipts);
    }
    if (refusal) {
      throw Refusal(*refusal);
    }
  }

  void configure(const Address& address) {
    mosquitto* client = client_.get();
    mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, dialect_.protocol);
    mosquitto_int_option(client, MOSQ_OPT_SEND_MAXIMUM, messages_in_flight);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
    const std::string& username = options_.username.empty() ? address.username : options_.username;
    const std::string& password =
        options_.password.empty() ? address.password : options_.password.reveal();
    check(mosquitto_username_pw_set(client, or_null(username), or_null(password)),
          "cannot use the username");
    gives_password_ = !password.empty();
    constexpr std::string_view will = "offline";
    check(mosquitto_will_set(client, options_.status_topic.c_str(), will.size(), will.data(),
                             at_least_once, dialect_.retains),
          "cannot use the status topic");
    mosquitto_connect_callback_set(client, [](mosquitto*, void* self, int verdict) {
      static_cast<Session*>(self)->verdict_ = verdict;
    });
    mosquitto_publish_v5_callback_set(
        client, [](mosquitto*, void* self, int id, int reason, const mosquitto_property*) {
          static_cast<Session*>(self)->note_answer(id, reason);
        });
    mosquitto_disconnect_callback_set(client, [](mosquitto*, void* self, int reason) {
      static_cast<Session*>(self)->note_parting(reason);
    });
    mosquitto_message_callback_set(
        client, [](mosquitto*, void* self, const mosquitto_message* message) noexcept {
          const auto* bytes = static_cast<const char*>(message->payload);
          static_cast<Session*>(self)->heard_.emplace_back(
              TopicValue{message->topic, {bytes, bytes + message->payloadlen}}, message->retain);
        });
    mosquitto_log_callback_set(client, [](mosquitto*, void* self, int level, const char* line) {
      auto& detail = static_cast<Session*>(self)->detail_;
      if (level == MOSQ_LOG_ERR && detail[0] == '\0') {
        std::string_view(line).copy(detail.data(), detail.size() - 1);
      }
    });
  }

  void configure_tls() {
    const TlsFiles& tls = options_.tls;
    if (tls.authority.empty()) {
      mosquitto_int_option(client_.get(), MOSQ_OPT_TLS_USE_OS_CERTS, 1);
    }
    if (tls != TlsFiles{}) {
      // libmosquitto takes a client's certificate only together with some authority.
      const char* folder = tls.authority.empty() ? "/etc/ssl/certs" : nullptr;
      const auto no_password = [](char*, int, int, void*) { return 0; };
      check(mosquitto_tls_set(client_.get(), or_null(tls.authority.native()), folder,
                              or_null(tls.certificate.native()), or_null(tls.key.native()),
                              no_password),
            "cannot read ca_file, cert_file or key_file");
    }
  }

  void wait_for_acceptance(const Receipts& receipts) {
    const bool is_five = dialect_.protocol == MQTT_PROTOCOL_V5;
    try {
      wait([this] { return verdict_.has_value(); }, receipts);
    } catch (const Error& error) {
      if (is_five && (verdict_ ? verdict_ == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION : hung_up_)) {
        throw TooDemanding(error.what(), {MQTT_PROTOCOL_V311, dialect_.retains});
      }
      suspect_retention(verdict_, error.what());
      if (!verdict_) {
        throw;
      }
    }
    if (verdict_ != 0) {
      const auto describe = is_five ? mosquitto_reason_string : mosquitto_connack_string;
      throw Busy(fmt::format("the broker refused the connection: {}",
                             verdict_ ? describe(*verdict_) : "no answer"),
                 has_refused_password() ? pause_after_failed_login : std::chrono::seconds());
    }
  }

  bool has_refused_password() const {
    constexpr std::array<int, 4> verdicts{MQTT_RC_BAD_USERNAME_OR_PASSWORD, MQTT_RC_NOT_AUTHORIZED,
                                          CONNACK_REFUSED_BAD_USERNAME_PASSWORD,
                                          CONNACK_REFUSED_NOT_AUTHORIZED};
    return gives_password_ && verdict_ && std::ranges::count(verdicts, *verdict_) > 0;
  }

  // MQTT 3.1.1 has no answer for a retained message that is not wanted, so a broker hangs up.
  void suspect_retention(std::optional<int> answer, const std::string& message) const {
    const bool is_five = dialect_.protocol == MQTT_PROTOCOL_V5;
    if (dialect_.retains &&
        (answer ? answer == MQTT_RC_RETAIN_NOT_SUPPORTED : hung_up_ && !is_five)) {
      throw TooDemanding(message, {dialect_.protocol, false});
    }
  }

  std::string topic_of(const Message& message) const {
    const std::string topic = options_.topic + "/" + message.type;
    return message.source.empty() ? topic : topic + "/" + topic_level(message.source);
  }

  int publish(const std::string& topic, std::string_view payload, bool retain) {
    int id = 0;
    const int code =
        mosquitto_publish(client_.get(), &id, topic.c_str(), static_cast<int>(payload.size()),
                          payload.data(), at_least_once, retain);
    if (code == MOSQ_ERR_OVERSIZE_PACKET || code == MOSQ_ERR_PAYLOAD_SIZE ||
        code == MOSQ_ERR_INVAL) {
      throw Refusal("it is too large for the broker");
    }
    check(code, "cannot publish");
    return id;
  }

  void note_answer(int id, int reason) {
    if (!status_.reason && id == status_.id) {
      status_.reason = reason;
      return;
    }
    for (std::deque<Publication>* waiting : {&unconfirmed_, &retaining_}) {
      if (const auto found = std::ranges::find(*waiting, id, &Publication::id);
          found != waiting->end()) {
        found->reason = reason;
        if (waiting == &retaining_ && reason >= first_failure_code) {
          retained_refusal_ = mosquitto_reason_string(reason);
        }
        return;
      }
    }
  }

  // A broker's reason for disconnecting is its answer to the oldest message that has none. Lower
  // codes are libmosquitto's own.
  void note_parting(int reason) {
    if (reason < first_failure_code) {
      return;
    }
    parting_ = reason;
    const auto open = std::find_if(unconfirmed_.begin(), unconfirmed_.end(),
                                   [](const Publication& each) { return !each.reason; });
    note_answer(open == unconfirmed_.end() ? status_.id : open->id, reason);
  }

  void confirm_answered(Receipts& receipts) {
    std::size_t count = 0;
    while (!unconfirmed_.empty() &&
           unconfirmed_.front().reason.value_or(first_failure_code) < first_failure_code) {
      unconfirmed_.pop_front();
      ++count;
    }
    has_delivered_ |= count > 0;
    receipts.confirm(count);
    if (unconfirmed_.empty() || !unconfirmed_.front().reason) {
      return;
    }
    const int reason = *unconfirmed_.front().reason;
    const std::string answer =
        fmt::format("the broker answered: {}", mosquitto_reason_string(reason));
    if (reason == MQTT_RC_TOPIC_NAME_INVALID || reason == MQTT_RC_PACKET_TOO_LARGE ||
        reason == MQTT_RC_PAYLOAD_FORMAT_INVALID) {
      throw Refusal(answer);
    }
    throw Error(answer);
  }

  void wait(const std::function<bool()>& answered, const Receipts& receipts) {
    const auto start = Clock::now();
    while (!answered() && !receipts.stopping()) {
      if (Clock::now() - start > std::chrono::duration<double>(options_.timeout)) {
        throw Error(fmt::format("the broker has not answered for {} s", options_.timeout));
      }
      poll(poll_milliseconds);
    }
  }

  void check(int code, std::string_view action) {
    if (code == MOSQ_ERR_SUCCESS) {
      return;
    }
    const std::string cause = cause_of(code);
    hung_up_ = code == MOSQ_ERR_CONN_LOST || code == MOSQ_ERR_PROTOCOL ||
               code == MOSQ_ERR_MALFORMED_PACKET;
    throw Error(fmt::format("{}: {}", action, cause));
  }

  std::string cause_of(int code) const {
    if (const int reason = status_.reason.value_or(0);
        reason >= first_failure_code && !has_delivered_) {
      return fmt::format("the broker refused the status topic: {}",
                         mosquitto_reason_string(reason));
    }
    if (parting_) {
      return mosquitto_reason_string(*parting_);
    }
    if (detail_[0] != '\0') {
      return redact(detail_.data());
    }
    return code == MOSQ_ERR_ERRNO ? system_message(errno) : mosquitto_strerror(code);
  }

  const RemoteOptions& options_;
  Dialect dialect_;
  std::optional<int> verdict_;
  std::optional<int> parting_;
  bool hung_up_ = false;
  bool gives_password_ = false;
  bool has_delivered_ = false;
  std::array<char, 256> detail_{};  // The first error that libmosquitto logged.
  Publication status_;
  std::deque<Publication> unconfirmed_;
  std::deque<Publication> retaining_;
  std::set<std::string> tried_levels_;
  std::optional<std::string> retained_refusal_;
  std::vector<std::pair<TopicValue, bool>> heard_;  // With whether each was retained.
  std::unique_ptr<mosquitto, ClientDeleter> client_;
};

class Mqtt : public Transport {
 public:
  Mqtt(RemoteOptions options, std::string name, std::shared_ptr<RetainedTopics> retained)
      : options_(std::move(options)), name_(std::move(name)), retained_(std::move(retained)) {}

  std::optional<std::string> lack() const override { return tls_file_problem(options_.tls); }

  // A connection's first message goes alone. If the broker refuses it and hangs up, writing another
  // would fail, and libmosquitto would close the socket with the answer unread.
  std::size_t window() const override {
    return session_ && session_->has_delivered() ? messages_in_flight : 1;
  }

  void send(std::span<const Message> messages, Receipts& receipts) override {
    with_session(receipts, [&] { session_->send(messages, receipts); });
  }

  bool keep_alive(Receipts& receipts) override {
    with_session(receipts, [this] { session_->poll(0); });
    return true;
  }

 private:
  void with_session(const Receipts& receipts, const std::function<void()>& call) {
    try {
      if (!session_) {
        connect(receipts);
      }
      call();
      if (retained_ && !receipts.stopping() && Clock::now() >= retained_paused_until_) {
        serve_retained(receipts);
      }
    } catch (const Error&) {
      if (session_ && report_refusal()) {
        retained_paused_until_ = Clock::now() + retained_pause_after_refusal;
      }
      session_.reset();
      throw;
    }
  }

  // Some brokers hang up on a topic that they refuse, so after a fault the records get some time
  // to themselves.
  void serve_retained(const Receipts& receipts) {
    try {
      if (!std::exchange(is_subscribed_, true)) {
        for (const std::string& filter : retained_->subscriptions()) {
          session_->subscribe(filter);
        }
        retained_->send_all_again();
      }
      session_->pass_on_heard(*retained_);
      session_->retain(retained_->take_changes(most_retained_in_turn), receipts);
      report_refusal();
    } catch (const Error&) {
      retained_paused_until_ = Clock::now() + retained_pause_after_fault;
      throw;
    }
  }

  // Returns whether the session has had one.
  bool report_refusal() {
    const std::optional<std::string>& refusal = session_->retained_refusal();
    if (refusal && !std::exchange(has_warned_, true)) {
      log::warning(
          "{}: the broker refused a message for Home Assistant, under {}/ or {}/camera/: {}", name_,
          options_.discovery_prefix, options_.topic, *refusal);
    }
    return refusal.has_value();
  }

  // Version 5 comes first, because in 3.1.1 a broker confirms even what it refuses to publish.
  void connect(const Receipts& receipts) {
    is_subscribed_ = false;
    has_warned_ = false;
    for (Dialect dialect;;) {
      try {
        session_.emplace(options_, dialect, receipts);
        session_->announce(receipts);
        return;
      } catch (const TooDemanding& error) {
        dialect = error.instead();
      } catch (const Refusal&) {
        throw Error("the status topic is too long for the broker");
      }
    }
  }

  RemoteOptions options_;
  const std::string name_;
  const std::shared_ptr<RetainedTopics> retained_;
  Clock::time_point retained_paused_until_;
  std::optional<Session> session_;
  bool is_subscribed_ = false;  // These two are of the session.
  bool has_warned_ = false;
};

}  // namespace

std::string status_topic_of(const RemoteOptions& options) {
  return options.status_topic.empty() ? options.topic + "/status" : options.status_topic;
}

std::string topic_level(std::string_view name) {
  return percent_encode(name, "+#/$");
}

std::unique_ptr<Transport> make_mqtt(const RemoteOptions& options,
                                     const std::filesystem::path& spool,
                                     std::shared_ptr<RetainedTopics> retained) {
  [[maybe_unused]] static const int started = mosquitto_lib_init();
  RemoteOptions complete = options;
  if (complete.client_id.empty()) {
    complete.client_id = make_client_id(spool);
  }
  complete.status_topic = status_topic_of(options);
  return std::make_unique<Mqtt>(std::move(complete), spool.filename().string(),
                                std::move(retained));
}

}  // namespace saccade::sink
