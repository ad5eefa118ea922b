#include "hub/settings.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/utf8.h"
#include "hub/names.h"

namespace tercel::hub {
namespace {

namespace fs = std::filesystem;
using Names = std::initializer_list<const char*>;

/// The first of the variables that is not empty.
std::string variable(Names names, std::string_view fallback = "") {
  for (const char* name : names)
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  return std::string(fallback);
}

bool flag(Names names) {
  const std::string value = variable(names);
  return std::ranges::any_of(Names{"1", "on", "yes", "true"},
                             [&](const char* yes) { return strcasecmp(value.c_str(), yes) == 0; });
}

long seconds(const char* name, long fallback) {
  constexpr long kDay = 86400;
  const std::string value = variable({name});
  long result = 0;
  std::from_chars(value.data(), value.data() + value.size(), result);
  return result > 0 ? std::min(result, kDay) : fallback;
}

fs::path home_folder() {
  if (const std::string home = variable({"HOME"}); !home.empty()) return home;
  std::array<char, 4096> strings{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr)
    fail(ErrorCode::NotFound, "this user has no home folder to keep models in: set HF_HOME");
  return entry.pw_dir;
}

/// A Dockerfile or a .env file leaves "~" in a value as it is.
fs::path expand_home(const std::string& path) {
  return path == "~" || path.starts_with("~/") ? fs::path(home_folder().string() + path.substr(1))
                                               : fs::path(path);
}

}  // namespace

Settings read_settings() {
  const std::string home =
      variable({"HF_HOME"}, variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  const bool anonymous = flag({"HF_HUB_DISABLE_IMPLICIT_TOKEN"});
  return {
      .cache = expand_home(variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub")),
      .endpoint = std::string(trim(variable({"HF_ENDPOINT"}, "https://huggingface.co"), "/ ")),
      .token = anonymous ? "" : variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}),
      .token_file = anonymous ? "" : variable({"HF_TOKEN_PATH"}, home + "/token"),
      .certificate_file = variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
      .certificate_folder = variable({"SSL_CERT_DIR"}),
      .offline = flag({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
      .show_progress = !flag({"HF_HUB_DISABLE_PROGRESS_BARS"}),
      .describe_patience = seconds("HF_HUB_ETAG_TIMEOUT", 10),
      .download_patience = seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30),
  };
}

std::string read_token(const Settings& settings) {
  std::string source = "HF_TOKEN";
  std::string token = settings.token;
  if (token.empty()) {
    source = expand_home(settings.token_file);
    if (std::error_code ignored; fs::exists(source, ignored))
      token = without_byte_order_mark(MappedFile(source).text());
  }
  token = std::string(trim(token));
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; }))
    fail(ErrorCode::InvalidArgument, "{}: expected an access token, one word of ASCII", source);
  return token;
}

}  // namespace tercel::hub
