#pragma once

#include <filesystem>
#include <memory>
#include <mutex>

#include "app/run/run_plan.h"
#include "server/server.h"
#include "service/service.h"

namespace saccade::app {

// A run's HTTP server. A run of files alone has none, and so none of its costs, until a reload asks
// for one.
class Serving {
 public:
  // Throws UsageError.
  Serving(const RunPlan& plan, std::filesystem::path state_folder);

  // Null when there is none. Only until the service is attached.
  server::Server* first_server() const { return server_.get(); }

  // Keeps the server from using a service that is gone, however the run ends.
  class Attachment {
   public:
    Attachment(Serving& serving, service::Service& service);
    ~Attachment();
    Attachment(const Attachment&) = delete;
    Attachment& operator=(const Attachment&) = delete;

   private:
    Serving& serving_;
  };

  // Reloads the service too. When it throws, nothing has changed.
  void reload(const RunPlan& plan, service::Service& service);

 private:
  std::unique_ptr<server::Server> make_server(const RunPlan& plan) const;

  const std::filesystem::path state_folder_;
  std::mutex mutex_;  // The run may end while a reload starts a server.
  bool detached_ = false;
  std::unique_ptr<server::Server> server_;
};

}  // namespace saccade::app
