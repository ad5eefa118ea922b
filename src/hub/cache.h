// One repository in the cache that Hugging Face's tools share:
//
//   models--org--name/refs/<revision>             the commit that a branch or a tag stood for
//                     blobs/<etag>                content
//                     snapshots/<commit>/<file>   a relative link to a blob
//                     .no_exist/<commit>/<file>   says that the commit has no such file
//                     trees/<commit>.json         lists a commit's files; only read here
//   .locks/models--org--name/<etag>.lock
//
// Every entry appears in one step, so readers need no lock. Callers check the names that they pass.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/function_ref.h"

namespace tercel::hub {

class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string repository);

  const std::filesystem::path& folder() const { return folder_; }

  /// The commit that `revision` is or stands for. Empty if that is not known.
  std::string commit_of(const std::string& revision) const;
  /// Records what `revision` stands for, and starts the commit's snapshot if there is none.
  void record_commit(const std::string& revision, const std::string& commit) const;
  /// Whether another tool started this snapshot. Such a tool leaves no record of the missing files
  /// that it never looked for.
  bool is_foreign(const std::string& commit) const;

  std::optional<std::filesystem::path> find(const std::string& commit,
                                            const std::string& file) const;
  /// Whether the repository has a file that `find` does not, if the cache records that.
  std::optional<bool> exists_on_hub(const std::string& commit, const std::string& file) const;
  void record_missing(const std::string& commit, const std::string& file) const;

  /// Adds a file to a snapshot. Unless its content is already here, calls `complete` to finish a
  /// partial file, which no other process writes meanwhile.
  std::filesystem::path add(const std::string& commit, const std::string& file,
                            const std::string& etag,
                            FunctionRef<void(const std::filesystem::path&)> complete) const;

 private:
  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path missing_mark(const std::string& commit, const std::string& file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace tercel::hub
