find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

tercel_library(base
  appended_file.cc characters.cc convert.cc cpu_count.cc element_type.cc error.cc files.cc json.cc
  mapped_file.cc memory.cc options.cc progress.cc relative_error.cc shared_library.cc tensor.cc
  text.cc thread_pool.cc utf8.cc
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE PkgConfig::utf8proc ${CMAKE_DL_LIBS})
