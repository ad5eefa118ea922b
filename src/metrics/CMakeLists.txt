find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)

tercel_library(metrics squad_file.cc squad_score.cc
  PUBLIC tercel_base PRIVATE tercel_hub nlohmann_json::nlohmann_json simdjson::simdjson)

target_sources(tercel_base PRIVATE ../base/characters.cc ../base/files.cc ../base/text.cc)
