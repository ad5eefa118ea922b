find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(tercel_cli
  bench.cc command.cc eval.cc inspect.cc main.cc model_command.cc output.cc pull.cc qa.cc run.cc
  verify.cc)
target_link_libraries(tercel_cli PRIVATE tercel CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(tercel_cli PROPERTIES
  OUTPUT_NAME tercel RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A wheel carries the program itself, so that it starts with no interpreter.
if(SKBUILD)
  install(TARGETS tercel_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS tercel_cli)
endif()
