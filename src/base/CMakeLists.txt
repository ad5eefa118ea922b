find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

tercel_library(base
  cpu_count.cc element_type.cc error.cc mapped_file.cc memory.cc options.cc progress.cc tensor.cc
  thread_pool.cc
  PUBLIC fmt::fmt Threads::Threads)
