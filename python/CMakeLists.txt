find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# With a domain of its own, the exception translator sees no other extension's exceptions.
nanobind_add_module(tercel_python NB_DOMAIN tercel NB_SUPPRESS_WARNINGS NOMINSIZE native.cc)
target_link_libraries(tercel_python PRIVATE tercel)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tercel)
set_target_properties(tercel_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS tercel_python LIBRARY DESTINATION tercel)
else()
  # Links to the sources make the build tree's python/ importable as it stands.
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tercel tercel/*.py*)
  foreach(source IN LISTS sources ITEMS py.typed)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tercel/${source} ${package}/${source} SYMBOLIC)
  endforeach()
endif()
