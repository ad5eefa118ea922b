#pragma once

#include <fmt/core.h>

#include <string_view>

#include "tercel/error.h"

namespace tercel {

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Throws for the system call that just failed: "<what>: <the system's reason>".
[[noreturn]] void fail_with_errno(std::string_view what);

/// Throws `error` again as "<context>: <message>".
[[noreturn]] void rethrow_in(std::string_view context, const Error& error);

}  // namespace tercel
