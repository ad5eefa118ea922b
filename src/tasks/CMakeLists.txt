tercel_library(tasks
  answer_spans.cc answer_squad.cc exported_encoder.cc pull.cc question_answerer.cc
  text_encoder.cc version.cc windows.cc
  PUBLIC tercel_engine tercel_hub tercel_metrics tercel_text)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS TERCEL_VERSION="${PROJECT_VERSION}")

# What a front end or an application links: the whole library, with only the public headers.
add_library(tercel INTERFACE)
add_library(tercel::tercel ALIAS tercel)
target_include_directories(tercel INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(tercel INTERFACE cxx_std_20)
target_link_libraries(tercel INTERFACE $<LINK_ONLY:tercel_tasks> $<LINK_ONLY:tercel_tools>)
