#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "config/config.h"
#include "server/http.h"
#include "sink/sink.h"

namespace saccade::service {
class Service;
}

namespace saccade::server {

// What an extension may ask of the server, which outlives it. Safe on any thread.
class Host {
 public:
  virtual ~Host() = default;

  // Null while the model loads, and once the run is ending. Never keep it: the end of the run waits
  // for every copy to go.
  virtual std::shared_ptr<service::Service> service() const = 0;

  virtual std::shared_ptr<const config::Config> config() const = 0;
  virtual const std::filesystem::path& state_folder() const = 0;
};

// Routes beside the server's own. Both handlers run on a few shared worker threads, several at
// once. They may wait for a second or two; what takes longer should reply with a Stream. Nothing
// means that the path is not theirs.
//
// A browser that needs the token gets in by POST /api/v1/session with the header
// "Authorization: Bearer TOKEN". That sets an HttpOnly cookie, which EventSource, <img> and <video>
// then send. Without it they get 401. DELETE /api/v1/session signs out.
class Extension {
 public:
  virtual ~Extension() = default;

  // May be null. It is in the run even while nothing listens.
  virtual std::shared_ptr<sink::Sink> sink() = 0;

  // For a GET outside /api/, which needs no token and may come from another origin's link. So it is
  // for the page's own files, which tell nothing about the run.
  virtual std::optional<Response> handle_public(const Request& request) = 0;

  // For any method under /api/, once the token, the Host and the origin have passed. Every path
  // under /api/v1/sources/ is a source's name, so take names in the query.
  virtual std::optional<Response> handle(const Request& request) = 0;

  // The run is ending: let handlers that wait return.
  virtual void detach() {}
};

// The web page, or null for none.
std::unique_ptr<Extension> make_page(const Host& host);

}  // namespace saccade::server
