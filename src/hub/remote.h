// The Hub's download protocol: HEAD and GET of <endpoint>/<repository>/resolve/<revision>/<file>.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/appended_file.h"
#include "hub/http.h"
#include "hub/settings.h"

namespace tercel::hub {

/// What the Hub says of a file. Both names are checked, and safe in paths.
struct FileFacts {
  /// What the revision stands for. A mirror leaves it empty for a missing file.
  std::string commit;
  /// Empty if there is no such file.
  std::string etag;
  std::optional<uint64_t> size;

  bool exists() const { return !etag.empty(); }
};

/// One repository on the Hub. For one thread at a time.
class Remote {
 public:
  /// What to do when no server answers.
  enum class Silence { Retry, GiveUp };

  Remote(const Settings& settings, std::string repository);

  /// Throws if the repository or the revision is missing, or closed to this user.
  FileFacts describe(const std::string& revision, const std::string& file, Silence silence);

  /// Completes `partial`, which may hold the start of the file. On return it has the size and the
  /// checksum in `facts`, and is on the disk.
  void download(const std::string& file, const FileFacts& facts,
                const std::filesystem::path& partial);

 private:
  std::string url_of(const std::string& revision, const std::string& file) const;
  Response follow_redirects(Request request);
  /// Appends what `partial` lacks, through broken connections.
  void receive_rest(const std::string& file, const FileFacts& facts, AppendedFile& partial);
  [[noreturn]] void fail_with(const Response& response) const;

  Settings settings_;
  std::string repository_;
  std::string origin_;
  std::string token_;
  HttpClient client_;
};

}  // namespace tercel::hub
