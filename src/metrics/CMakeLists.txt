find_package(simdjson REQUIRED)

tercel_library(metrics squad_file.cc squad_score.cc PUBLIC tercel_base PRIVATE simdjson::simdjson)
