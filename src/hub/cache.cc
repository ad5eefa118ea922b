#include "hub/cache.h"

#include <random>

#include "base/appended_file.h"
#include "base/error.h"
#include "base/json.h"
#include "base/mapped_file.h"
#include "hub/names.h"

namespace tercel::hub {
namespace {

namespace fs = std::filesystem;

/// Marks a snapshot that Tercel started. It lies among the missing files, which other tools only
/// look up by name.
constexpr const char* kOwnMark = ".started-by-tercel";

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

}  // namespace

Cache::Cache(const fs::path& root, std::string repository) {
  const std::string name = "models--" + repository.replace(repository.find('/'), 1, "--");
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

std::string Cache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const fs::path reference = folder_ / "refs" / revision;
  if (!is_file(reference)) return "";
  std::string commit(trim(MappedFile(reference).text()));
  return is_commit(commit) ? commit : "";
}

void Cache::record_commit(const std::string& revision, const std::string& commit) const {
  if (!fs::exists(snapshot(commit))) {
    record_missing(commit, kOwnMark);
    fs::create_directories(snapshot(commit));
  }
  if (!commit_of(revision).empty()) return;
  const fs::path draft = folder_ / fmt::format("ref.{:08x}.tmp", std::random_device()());
  AppendedFile(draft).append(commit);
  const fs::path reference = folder_ / "refs" / revision;
  fs::create_directories(reference.parent_path());
  fs::rename(draft, reference);
}

bool Cache::is_foreign(const std::string& commit) const {
  return fs::exists(snapshot(commit)) && !is_file(missing_mark(commit, kOwnMark));
}

std::optional<fs::path> Cache::find(const std::string& commit, const std::string& file) const {
  fs::path path = snapshot(commit) / file;
  if (!is_file(path)) return std::nullopt;
  return path;
}

std::optional<bool> Cache::exists_on_hub(const std::string& commit, const std::string& file) const {
  if (is_file(missing_mark(commit, file))) return false;
  const fs::path tree = folder_ / "trees" / (commit + ".json");
  if (!is_file(tree)) return std::nullopt;
  try {
    const Json listing = Json::read(tree);
    if (listing["format_version"].integer() != 1) return std::nullopt;
    return !listing["files"][file].is_null();
  } catch (const Error&) {
    return std::nullopt;  // The listing only saves a request.
  }
}

void Cache::record_missing(const std::string& commit, const std::string& file) const {
  const AppendedFile mark(missing_mark(commit, file));
}

fs::path Cache::add(const std::string& commit, const std::string& file, const std::string& etag,
                    FunctionRef<void(const fs::path&)> complete) const {
  const AppendedFile lock(locks_ / (etag + ".lock"), AppendedFile::Lock::Exclusive);
  fs::path link = snapshot(commit) / file;
  if (is_file(link)) return link;
  const fs::path blob = folder_ / "blobs" / etag;
  if (!is_file(blob)) {
    const fs::path partial = folder_ / "blobs" / (etag + ".incomplete");
    complete(partial);
    fs::rename(partial, blob);
  }
  fs::create_directories(link.parent_path());
  // A link that had lost its blob may be whole again, and in use.
  if (is_file(link)) return link;
  fs::remove(link);
  std::error_code no_links;
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, no_links);
  if (no_links) fs::rename(blob, link);
  return link;
}

fs::path Cache::snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

fs::path Cache::missing_mark(const std::string& commit, const std::string& file) const {
  return folder_ / ".no_exist" / commit / file;
}

}  // namespace tercel::hub
