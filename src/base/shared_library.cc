#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace tercel {

SharedLibrary::SharedLibrary(std::string name)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(ErrorCode::NotFound, "cannot load {}: {}", name_, dlerror());
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail(ErrorCode::Unsupported, "{} is too old: it lacks {}", name_, name);
  return address;
}

}  // namespace tercel
