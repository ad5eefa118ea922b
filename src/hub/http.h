// Single HTTP exchanges, on libcurl. The caller follows redirects, and so decides who sees a token.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "hub/settings.h"

namespace tercel::hub {

struct Response {
  /// 0 if none came.
  long status = 0;
  /// By lower-case name.
  std::map<std::string, std::string> headers;
  /// The absolute URL that a redirect names, or empty.
  std::string redirect;
  /// Why the exchange broke off, or empty if it did not.
  std::string failure;
  /// Whether the same request might succeed a moment later.
  bool transient = false;

  /// Empty if there is no such header.
  std::string header(const std::string& name) const;
  /// The value of a header that holds a size.
  std::optional<uint64_t> size_header(const std::string& name) const;
};

struct Request {
  std::string url;
  /// Sent as a bearer token unless it is empty.
  std::string token;
  /// The first byte wanted.
  uint64_t offset = 0;
  /// How long the server may stay silent, in seconds.
  long patience = 0;
  /// Takes each part of the body of a 200 or 206 response, and may throw. Without it the request
  /// is a HEAD.
  std::function<void(const Response&, std::string_view)> receive;
};

/// Keeps its connections open between requests. For one thread at a time.
class HttpClient {
 public:
  explicit HttpClient(const Settings& settings);

  Response send(const Request& request);

 private:
  std::shared_ptr<void> handle_;
};

/// "scheme://host:port", without any password or signature that `url` holds. Empty if `url` is not
/// an HTTP or HTTPS URL.
std::string origin_of(const std::string& url);

/// `text` as one segment of a URL's path.
std::string escape_segment(const std::string& text);

}  // namespace tercel::hub
