// A tokenizer as its files define it.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "base/json.h"
#include "text/added_tokens.h"
#include "text/bert.h"
#include "text/pipeline.h"
#include "text/stages.h"

namespace tercel::text {

struct Definition {
  std::vector<AddedToken> added_tokens;
  std::unique_ptr<Normalizer> normalizer;
  std::unique_ptr<PreTokenizer> pre_tokenizer;
  std::unique_ptr<TokenModel> model;
  Template single;
  Template pair;
};

/// In these, `config` is the content of tokenizer_config.json, or null.
Definition read_tokenizer_json(const std::filesystem::path& file, const Json& config);
Definition read_vocab_txt(const std::filesystem::path& file, const Json& config,
                          const hub::ModelFiles& files);

/// `steps`, with the changes that `config` asks for.
BertNormalization configure(BertNormalization steps, const Json& config);

/// Reads a token's id or a type id.
int32_t read_id(const Json& json);

/// Reads the content and the flags of an added token.
AddedToken read_added_token(const Json& json, int32_t id);

/// Sets the templates [CLS] first [SEP] and [CLS] first [SEP] second [SEP].
void set_bert_templates(Definition& definition, int32_t classifier, int32_t separator);

}  // namespace tercel::text
