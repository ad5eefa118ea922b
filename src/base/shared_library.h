#pragma once

#include <string>

namespace tercel {

/// A system library opened at run time, for one that most runs do not need and should not wait
/// for. It is never closed.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string name);

  void* symbol(const char* name) const;

 private:
  std::string name_;
  void* handle_;
};

/// The function `name` of a SharedLibrary, with the type that its header declares.
#define TERCEL_IMPORT(library, name) reinterpret_cast<decltype(&::name)>((library).symbol(#name))

}  // namespace tercel
