#include "tercel/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <random>

#include "base/error.h"
#include "base/utf8.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxTextBytes = size_t{1} << 30;

struct Close {
  void operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};
using File = std::unique_ptr<std::FILE, Close>;

/// `name` is what a message calls the file.
File open_file(const fs::path& path, const char* mode, const std::string& name) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) fail_with_errno(name);
  return file;
}

void write_all(const File& file, std::string_view content, const std::string& name) {
  if (std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fflush(file.get()) != 0)
    fail_with_errno(name);
}

void unify_line_ends(std::string& text) {
  size_t size = 0;
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') text[size++] = byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  text.resize(size);
}

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

/// A new file beside the one that `path` leads to. It is removed unless it takes that one's place.
class Replacement {
 public:
  explicit Replacement(const fs::path& path) : name_(path.string()) {
    std::error_code error;
    target_ = fs::weakly_canonical(path, error);
    if (error) fail(ErrorCode::Io, "{}: {}", name_, error.message());
    temporary_ = target_.parent_path() / fmt::format(".tercel-{:08x}", std::random_device()());
    file_ = open_file(temporary_, "wxe", name_);
  }
  ~Replacement() { unlink(temporary_.c_str()); }

  void commit(std::string_view content) const {
    struct stat old{};
    if (stat(target_.c_str(), &old) == 0) fchmod(fileno(file_.get()), old.st_mode & 0777);
    write_all(file_, content, name_);
    if (fsync(fileno(file_.get())) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0)
      fail_with_errno(name_);
  }

 private:
  std::string name_;
  fs::path target_;
  fs::path temporary_;
  File file_;
};

}  // namespace

std::string read_text(const fs::path& path) {
  const std::string name = path == "-" ? "standard input" : path.string();
  const File file = path == "-" ? File(stdin) : open_file(path, "re", name);
  const auto check_size = [&](size_t size) {
    if (size > kMaxTextBytes) fail(ErrorCode::InvalidFile, "{} is larger than 1 GiB", name);
  };
  struct stat status{};
  if (fstat(fileno(file.get()), &status) == 0) check_size(status.st_size);

  std::string text;
  std::array<char, 1 << 16> block;
  while (std::feof(file.get()) == 0) {
    const std::string_view part(block.data(),
                                std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) fail_with_errno(name);
    if (const size_t zero = part.find('\0'); zero != std::string_view::npos)
      fail(ErrorCode::InvalidFile,
           "{} is not UTF-8 text: byte {} is 0, as in UTF-16 or binary data", name,
           text.size() + zero);
    check_size(text.size() + part.size());
    text += part;
  }
  require_utf8(text, name);
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  unify_line_ends(text);
  return text;
}

OutputFile::OutputFile(fs::path path, const std::vector<fs::path>& inputs)
    : path_(std::move(path)) {
  std::error_code ignored;
  for (const fs::path& input : inputs)
    if (fs::equivalent(path_, input == "-" ? "/dev/stdin" : input, ignored))
      fail(ErrorCode::InvalidArgument, "{}: the output would overwrite an input", path_.string());
  if (!path_.has_filename() || fs::is_directory(path_, ignored))
    fail(ErrorCode::InvalidArgument, "the output must be a file, and '{}' is not", path_.string());
  if (fs::exists(path_, ignored) && access(path_.c_str(), W_OK) != 0)
    fail_with_errno(path_.string());
  if (!is_stream(path_)) const Replacement trial(path_);
}

void OutputFile::write(std::string_view content) const {
  if (is_stream(path_))
    write_all(open_file(path_, "we", path_.string()), content, path_.string());
  else
    Replacement(path_).commit(content);
}

}  // namespace tercel
