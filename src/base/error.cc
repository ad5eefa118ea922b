#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace tercel {

void fail_with_errno(std::string_view what) {
  const int number = errno;
  const ErrorCode code = number == ENOENT   ? ErrorCode::NotFound
                         : number == ENOMEM ? ErrorCode::OutOfMemory
                                            : ErrorCode::Io;
  fail(code, "{}: {}", what, std::generic_category().message(number));
}

void rethrow_in(std::string_view context, const Error& error) {
  fail(error.code(), "{}: {}", context, error.what());
}

}  // namespace tercel
