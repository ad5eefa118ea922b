find_package(hwy REQUIRED)

tercel_library(cpu_kernels
  convolution.cc sliding.cc winograd.cc
  attention.cc instruction_sets.cc product.cc product_tiles.cc rows.cc
  chain.cc copy.cc folds.cc resample.cc selection.cc steps.cc
  PUBLIC tercel_base)
# Only Highway's headers are used: loading its library calibrates a timer, which takes 5 ms.
target_include_directories(tercel_cpu_kernels SYSTEM
  PRIVATE $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tercel_cpu_kernels PRIVATE HWY_IS_DEBUG_BUILD=0)
# Tiles need the optimiser in every kind of build, or the tests would take minutes.
target_compile_options(tercel_cpu_kernels PRIVATE -O2)
# At -O2 GCC vectorises only loops of a known length.
set_source_files_properties(steps.cc PROPERTIES COMPILE_OPTIONS -O3)
# On x86 GCC interleaves independent chains of instructions only when asked.
set_source_files_properties(rows.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
