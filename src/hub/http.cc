#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <exception>

#include "base/error.h"
#include "base/shared_library.h"
#include "hub/names.h"

namespace tercel::hub {
namespace {

constexpr long kConnectSeconds = 10;

struct Curl {
  SharedLibrary library{"libcurl.so.4"};
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a new member.
#define TERCEL_CURL(name) decltype(&curl_##name) name = TERCEL_IMPORT(library, curl_##name)
  TERCEL_CURL(global_init);
  TERCEL_CURL(easy_init);
  TERCEL_CURL(easy_cleanup);
  TERCEL_CURL(easy_setopt);
  TERCEL_CURL(easy_perform);
  TERCEL_CURL(easy_getinfo);
  TERCEL_CURL(easy_strerror);
  TERCEL_CURL(easy_escape);
  TERCEL_CURL(slist_append);
  TERCEL_CURL(slist_free_all);
  TERCEL_CURL(url);
  TERCEL_CURL(url_set);
  TERCEL_CURL(url_get);
  TERCEL_CURL(url_cleanup);
  TERCEL_CURL(free);
#undef TERCEL_CURL
  CURLcode started = global_init(CURL_GLOBAL_DEFAULT);
};

const Curl& curl() {
  static const Curl functions;
  return functions;
}

/// Copies and frees a string that libcurl made.
std::string take(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl().free);
  return text == nullptr ? "" : text;
}

template <class Value>
void set(CURL* handle, CURLoption option, Value value) {
  if (const CURLcode code = curl().easy_setopt(handle, option, value); code != CURLE_OK)
    fail(ErrorCode::Network, "libcurl refused option {}: {}", static_cast<int>(option),
         curl().easy_strerror(code));
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  return result;
}

bool is_transient(CURLcode code, long status) {
  if (code == CURLE_OK) return status == 408 || status == 429 || status >= 500;
  constexpr std::array kBroken = {
      CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT, CURLE_PARTIAL_FILE,
      CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,         CURLE_RECV_ERROR,
      CURLE_HTTP2,           CURLE_HTTP2_STREAM,       CURLE_SSL_CONNECT_ERROR};
  return std::ranges::find(kBroken, code) != kBroken.end();
}

struct Exchange {
  CURL* handle;
  const Request& request;
  Response response;
  std::exception_ptr exception;

  void on_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      response.headers.clear();
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    curl().easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
  }

  void on_body(std::string_view bytes) {
    if (response.status == 200 || response.status == 206) request.receive(response, bytes);
  }

  /// No exception may pass through libcurl.
  template <void (Exchange::*Handler)(std::string_view)>
  static size_t callback(char* data, size_t /*one*/, size_t size, void* context) {
    auto& exchange = *static_cast<Exchange*>(context);
    try {
      (exchange.*Handler)({data, size});
      return size;
    } catch (...) {
      exchange.exception = std::current_exception();
      return 0;
    }
  }
};

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<uint64_t> Response::size_header(const std::string& name) const {
  const std::string text = header(name);
  uint64_t size = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), size).ec != std::errc())
    return std::nullopt;
  return size;
}

HttpClient::HttpClient(const Settings& settings)
    : handle_(curl().started == CURLE_OK ? curl().easy_init() : nullptr, curl().easy_cleanup) {
  CURL* handle = handle_.get();
  if (handle == nullptr) fail(ErrorCode::Network, "libcurl could not start");
  set(handle, CURLOPT_USERAGENT, TERCEL_USER_AGENT);
  set(handle, CURLOPT_NOSIGNAL, 1L);
  set(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(handle, CURLOPT_BUFFERSIZE, 256L << 10);
  set(handle, CURLOPT_HEADERFUNCTION, &Exchange::callback<&Exchange::on_header>);
  set(handle, CURLOPT_WRITEFUNCTION, &Exchange::callback<&Exchange::on_body>);
  if (!settings.certificate_file.empty())
    set(handle, CURLOPT_CAINFO, settings.certificate_file.c_str());
  if (!settings.certificate_folder.empty())
    set(handle, CURLOPT_CAPATH, settings.certificate_folder.c_str());
}

Response HttpClient::send(const Request& request) {
  CURL* handle = handle_.get();
  Exchange exchange{handle, request};
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl().slist_append(nullptr, "Accept-Encoding: identity"), curl().slist_free_all);
  if (!request.token.empty())
    curl().slist_append(headers.get(), ("Authorization: Bearer " + request.token).c_str());
  if (request.offset > 0)
    curl().slist_append(headers.get(), fmt::format("Range: bytes={}-", request.offset).c_str());
  std::array<char, CURL_ERROR_SIZE> reason{};

  set(handle, CURLOPT_URL, request.url.c_str());
  set(handle, request.receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  set(handle, CURLOPT_HTTPHEADER, headers.get());
  set(handle, CURLOPT_LOW_SPEED_TIME, request.patience);
  set(handle, CURLOPT_HEADERDATA, &exchange);
  set(handle, CURLOPT_WRITEDATA, &exchange);
  set(handle, CURLOPT_ERRORBUFFER, reason.data());
  const CURLcode code = curl().easy_perform(handle);
  set(handle, CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  if (exchange.exception) std::rethrow_exception(exchange.exception);

  Response& response = exchange.response;
  response.transient = is_transient(code, response.status);
  const char* redirect = nullptr;
  if (code != CURLE_OK) {
    response.failure = reason[0] != 0 ? reason.data() : curl().easy_strerror(code);
  } else if (curl().easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect) == CURLE_OK &&
             redirect != nullptr) {
    response.redirect = redirect;
  }
  return std::move(response);
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl().url(),
                                                                   curl().url_cleanup);
  if (curl().url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl().url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    return lower_case(take(text));
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return "";
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

std::string escape_segment(const std::string& text) {
  return take(curl().easy_escape(nullptr, text.c_str(), 0));
}

}  // namespace tercel::hub
