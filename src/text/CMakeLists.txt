find_package(simdjson REQUIRED)

tercel_library(text
  added_tokens.cc bert_normalizer.cc bert_pre_tokenizer.cc definition.cc pipeline.cc tokenizer.cc
  tokenizer_json.cc vocab_txt.cc vocabulary.cc word_piece.cc
  PUBLIC tercel_hub
  PRIVATE PkgConfig::utf8proc simdjson::simdjson)
