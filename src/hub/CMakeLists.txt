# Only their headers: the libraries are opened when a download needs them. Linking them would add
# 5 ms to the start of every process.
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

tercel_library(hub
  cache.cc checksum.cc http.cc model_files.cc names.cc remote.cc repository.cc settings.cc
  PUBLIC tercel_base)
target_include_directories(tercel_hub SYSTEM PRIVATE ${CURL_INCLUDE_DIRS} ${OPENSSL_INCLUDE_DIR})
target_compile_definitions(tercel_hub PRIVATE TERCEL_USER_AGENT="tercel/${PROJECT_VERSION}")
