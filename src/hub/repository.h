#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "hub/cache.h"
#include "hub/names.h"
#include "hub/remote.h"
#include "hub/settings.h"

namespace tercel::hub {

/// One commit of a model on the Hub, seen through the cache. The commit is the cached one, or else
/// the one that the first answer names. For one thread at a time.
class Repository {
 public:
  enum class Need { Optional, Required };

  Repository(Settings settings, ModelName name);

  /// Whether the cache or the Hub has shown that the model exists.
  bool is_known() const;
  /// Never uses the network.
  std::optional<std::filesystem::path> find_cached(const std::string& file) const;
  /// Asks the Hub only what the cache cannot tell. Nothing if the model has no such file.
  std::optional<std::filesystem::path> fetch(const std::string& file, Need need);

 private:
  FileFacts describe(const std::string& file, Remote::Silence silence);

  Settings settings_;
  ModelName name_;
  Cache cache_;
  /// Empty until it is known.
  std::string commit_;
  std::optional<Remote> remote_;
  /// Whether the endpoint has named the commit in an answer.
  bool confirmed_ = false;
  /// Whether a request for an optional file has failed.
  bool unreachable_ = false;
};

}  // namespace tercel::hub
