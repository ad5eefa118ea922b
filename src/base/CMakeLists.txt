find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

tercel_library(base
  convert.cc cpu_count.cc element_type.cc error.cc mapped_file.cc memory.cc options.cc progress.cc tensor.cc
  thread_pool.cc utf8.cc
  PUBLIC fmt::fmt Threads::Threads PRIVATE PkgConfig::utf8proc)
