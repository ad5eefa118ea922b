#pragma once

#include <stdexcept>
#include <string>

namespace tercel {

enum class ErrorCode {
  InvalidArgument,  ///< An input or an option is wrong.
  InvalidFile,      ///< A file is damaged, or disagrees with the rest of its model.
  NotFound,         ///< A file, a model or a name does not exist.
  Unsupported,      ///< Valid, but not something that Tercel can run.
  Io,               ///< The system refused a read or a write.
  Network,          ///< A download failed.
  OutOfMemory,
  Internal,  ///< A fault in Tercel.
};

/// The one exception that Tercel throws. The message names the file, node or input at fault, what
/// was expected and what came.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tercel
