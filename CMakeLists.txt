cmake_minimum_required(VERSION 3.22)
project(tercel VERSION 0.1.0 LANGUAGES CXX)

option(TERCEL_TESTS "Build the tests and the kernel benchmarks" OFF)
option(TERCEL_PYTHON "Build the Python extension" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Contraction is off so that the compiler cannot round one row of a batch unlike another.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/targets.cmake)

# In dependency order: a folder links only those before it.
foreach(folder base hub text metrics ir ops passes runtime cpu import/hf import/onnx engine tools tasks)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(apps/cli)
if(TERCEL_PYTHON)
  add_subdirectory(python)
endif()

if(TERCEL_TESTS)
  add_subdirectory(bench)
  enable_testing()
  add_subdirectory(tests)
endif()
