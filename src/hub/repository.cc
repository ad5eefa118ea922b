#include "hub/repository.h"

#include "base/error.h"

namespace tercel::hub {

namespace fs = std::filesystem;

Repository::Repository(Settings settings, ModelName name)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      cache_(settings_.cache, name_.repository),
      commit_(cache_.commit_of(name_.revision)) {}

bool Repository::is_known() const {
  std::error_code ignored;
  return confirmed_ || fs::exists(cache_.folder(), ignored);
}

std::optional<fs::path> Repository::find_cached(const std::string& file) const {
  return commit_.empty() ? std::nullopt : cache_.find(commit_, file);
}

std::optional<fs::path> Repository::fetch(const std::string& file, Need need) {
  if (auto path = find_cached(file)) return path;
  const auto exists = commit_.empty() ? std::nullopt : cache_.exists_on_hub(commit_, file);
  if (exists == false) return std::nullopt;

  // A model that another tool cached must work without the Hub, as it does in that tool. In our own
  // snapshots a gap means an unfinished download, and guessing could change the results.
  const bool dispensable = need == Need::Optional && !exists.has_value() && !commit_.empty() &&
                           cache_.is_foreign(commit_);
  if (dispensable && unreachable_) return std::nullopt;
  FileFacts facts;
  try {
    facts = describe(file, dispensable ? Remote::Silence::GiveUp : Remote::Silence::Retry);
  } catch (const Error&) {
    if (!dispensable) throw;
    unreachable_ = true;
    return std::nullopt;
  }

  if (facts.exists()) {
    cache_.record_commit(name_.revision, commit_);
    return cache_.add(commit_, file, facts.etag,
                      [&](const fs::path& partial) { remote_->download(file, facts, partial); });
  }
  // A bare 404 may come from any server. It is recorded only from one that has this commit.
  if (!confirmed_ && file != "config.json") describe("config.json", Remote::Silence::Retry);
  if (!confirmed_) return std::nullopt;
  try {
    cache_.record_commit(name_.revision, commit_);
    cache_.record_missing(commit_, file);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // A read-only cache still serves the files that it has.
  }
  return std::nullopt;
}

FileFacts Repository::describe(const std::string& file, Remote::Silence silence) {
  if (settings_.offline)
    fail(ErrorCode::NotFound, "it is not in the cache at {}, and HF_HUB_OFFLINE is set",
         settings_.cache.string());
  if (!remote_) remote_.emplace(settings_, name_.repository);
  FileFacts facts = remote_->describe(commit_.empty() ? name_.revision : commit_, file, silence);
  if (!facts.commit.empty()) {
    commit_ = facts.commit;
    confirmed_ = true;
  }
  return facts;
}

}  // namespace tercel::hub
