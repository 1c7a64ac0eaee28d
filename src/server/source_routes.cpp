#include "server/source_routes.h"

#include "base/encoding/percent_encoding.h"
#include "base/encoding/unicode.h"
#include "server/api/api_json.h"
#include "server/api/rule_store.h"
#include "server/api/source_body.h"

namespace saccade::server {
namespace {

using service::Service;

constexpr std::string_view source_prefix = "/api/v1/sources/";
constexpr std::string_view rules_suffix = "/rules";

std::string name_in(const Request& request, std::string_view suffix = "") {
  std::string_view name = std::string_view(request.path).substr(source_prefix.size());
  name.remove_suffix(suffix.size());
  if (!is_utf8(name)) {
    throw HttpError(400, "a source's name must be UTF-8");
  }
  return public_name(name);
}

AddedSources::Apply apply_to(const std::shared_ptr<Service>& service) {
  return std::bind_front(&Service::change_added_sources, service);
}

RuleStore::Apply apply_rules_to(const std::shared_ptr<Service>& service) {
  return std::bind_front(&Service::set_saved_rules, service);
}

SourceView view_of(const Service& service, const Context& context, const std::string& name) {
  const AddedSources::Snapshot snapshot = context.added.snapshot(name);
  for (SourceView& source :
       view_sources(service.sources(name), snapshot, *context.rules.snapshot())) {
    if (source.status.options.name == name) {
      return std::move(source);
    }
  }
  throw HttpError(404, snapshot.configured->contains(name)
                           ? name + " is too far from its turn in this run to have a status"
                           : "there is no source named " + name);
}

Response after_change(const std::shared_ptr<Service>& service, const Context& context,
                      const std::string& name, bool is_new) {
  context.rules.review(name, std::bind_front(&AddedSources::own_rules, &context.added),
                       apply_rules_to(service));
  Response response =
      json_response(source_json(view_of(*service, context, name)), is_new ? 201 : 200);
  if (is_new) {
    response.headers = {{"Location", std::string(source_prefix) + percent_encoded(name)}};
  }
  return response;
}

Shared<result::RuleOptions> replaceable_rules(const Context& context, const std::string& name) {
  refuse_if_read_only(context.host.config()->http);
  const std::optional<Shared<result::RuleOptions>> own = context.added.own_rules(name);
  if (!own) {
    throw HttpError(404, "there is no running source named " + name);
  }
  return *own;
}

}  // namespace

Response list_sources(const Request& /*request*/, const Context& context) {
  return json_response(sources_json(view_sources(
      context.ready_service()->sources(), context.added.snapshot(), *context.rules.snapshot())));
}

Response show_source(const Request& request, const Context& context) {
  const std::string name = name_in(request);
  return json_response(source_json(view_of(*context.ready_service(), context, name)));
}

Response add_source(const Request& request, const Context& context) {
  const std::shared_ptr<Service> service = context.ready_service();
  const std::string name = context.added.add(request.body, apply_to(service));
  return after_change(service, context, name, /*is_new=*/true);
}

Response put_source(const Request& request, const Context& context) {
  const std::shared_ptr<Service> service = context.ready_service();
  const std::string name = name_in(request);
  const bool is_new = context.added.put(name, request.body, apply_to(service));
  return after_change(service, context, name, is_new);
}

Response patch_source(const Request& request, const Context& context) {
  const std::shared_ptr<Service> service = context.ready_service();
  const std::string name = name_in(request);
  context.added.patch(name, request.body, apply_to(service));
  return after_change(service, context, name, /*is_new=*/false);
}

Response delete_source(const Request& request, const Context& context) {
  const std::shared_ptr<Service> service = context.ready_service();
  const std::string name = name_in(request);
  context.added.remove(name, apply_to(service));
  context.rules.remove(name, apply_rules_to(service));
  return {.status = 204};
}

Response show_rules(const Request& request, const Context& context) {
  const std::string name = name_in(request, rules_suffix);
  return json_response(source_rules_json(view_of(*context.ready_service(), context, name)));
}

Response put_rules(const Request& request, const Context& context) {
  const std::shared_ptr<Service> service = context.ready_service();
  const std::string name = name_in(request, rules_suffix);
  context.rules.put(name, request.body, replaceable_rules(context, name), apply_rules_to(service));
  return show_rules(request, context);
}

Response delete_rules(const Request& request, const Context& context) {
  const std::shared_ptr<Service> service = context.ready_service();
  const std::string name = name_in(request, rules_suffix);
  replaceable_rules(context, name);
  context.rules.remove(name, apply_rules_to(service));
  return {.status = 204};
}

bool names_a_source(const std::string& path, const Context& context) {
  const std::string name = public_name(path.substr(source_prefix.size()));
  const AddedSources::Snapshot snapshot = context.added.snapshot(name);
  return !snapshot.entries.empty() || snapshot.configured->contains(name);
}

}  // namespace saccade::server
