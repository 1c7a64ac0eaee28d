#pragma once

#include <chrono>
#include <string>

#include "config/http_options.h"
#include "server/http/http.h"

// Who may ask. Each check throws HttpError.
namespace saccade::server {

// Against DNS rebinding, by which another site's page becomes this one's origin.
void check_host(const Request& request, const config::HttpOptions& options);

// Refuses what a browser sends for a page of another origin.
void check_origin(const Request& request);

// With no `http.token`, the daemon's own user and root need none.
bool needs_token(const Request& request, const config::HttpOptions& options);

// Whether the Authorization header has the token. Nothing matches an empty one.
bool bears_token(const Request& request, const Secret& token);

// Takes the token, or a session's cookie.
void check_token(const Request& request, const Secret& token,
                 std::chrono::system_clock::time_point now);

// No form can send this type, and no script on another origin without a preflight.
void check_json_type(const Request& request);

// Values for Set-Cookie. The server keeps nothing: a cookie is its end, signed with the token.
std::string session_cookie(const Request& request, const Secret& token,
                           std::chrono::system_clock::time_point now);
std::string ended_session_cookie(const Request& request);

}  // namespace saccade::server
