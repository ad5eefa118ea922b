#include "support/support.h"

#include <cstdlib>
#include <fstream>

#include "base/error.h"

namespace tercel::test {

namespace fs = std::filesystem;

std::string error_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "tercel-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_with_errno(name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view content) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace tercel::test
