# tercel_library(<name> <source>... [PUBLIC <library>...] [PRIVATE <library>...])
# The static library tercel_<name>, one per source folder. Headers are included from src/.
function(tercel_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  add_library(tercel_${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(tercel_${name}
    PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(tercel_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# tercel_test(<name> <source>... LINK <library>...)
# The GoogleTest program <name>_test.
function(tercel_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
  add_executable(${name}_test ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}_test PRIVATE tercel_test_support ${arg_LINK})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)
  # Test bodies are not worth optimising, and compile three times as fast without it.
  target_compile_options(${name}_test PRIVATE -O0)
endfunction()
