find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(tercel_test_support STATIC support/support.cc)
target_include_directories(tercel_test_support PUBLIC .)
target_link_libraries(tercel_test_support PUBLIC tercel_base GTest::gmock_main rapidcheck)
target_compile_definitions(tercel_test_support PUBLIC
  TERCEL_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

foreach(suite base engine hub metrics tasks text)
  add_subdirectory(${suite})
endforeach()
