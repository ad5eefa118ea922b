// Reads a BERT tokenizer from vocab.txt and the settings that transformers saves beside it.
#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/utf8.h"
#include "hub/model_files.h"
#include "text/definition.h"
#include "text/word_piece.h"

namespace tercel::text {
namespace {

/// Other classes, such as BertJapaneseTokenizer, have a vocab.txt too but cut words differently.
void require_bert_class(const Json& config) {
  constexpr std::array<std::string_view, 10> kFamilies = {
      "Bert",      "ConvBert", "DistilBert", "DPRContextEncoder", "DPRQuestionEncoder",
      "DPRReader", "Electra",  "LayoutLM",   "MobileBert",        "SqueezeBert"};
  const Json json = config["tokenizer_class"];
  const std::string name = json.string_or("BertTokenizer");
  const std::string_view family = std::string_view(name).substr(0, name.find("Tokenizer"));
  if (std::ranges::find(kFamilies, family) == kFamilies.end())
    fail(ErrorCode::Unsupported, "{}: {:?} is not supported without a tokenizer.json", json.place(),
         name);
}

std::vector<VocabularyEntry> split_lines(std::string_view text) {
  std::vector<VocabularyEntry> entries;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    entries.push_back(
        {line.substr(0, line.find_last_not_of(" \t\r") + 1), static_cast<int32_t>(entries.size())});
  }
  return entries;
}

/// The tokens beyond vocab.txt, and the names of the special ones.
class Extras {
 public:
  /// A config with added_tokens_decoder is complete. Older ones leave the rest to two more files.
  Extras(const Json& config, const hub::ModelFiles& files) : config_(config) {
    const Json decoder = config["added_tokens_decoder"];
    for (const auto& [key, token] : decoder.members()) {
      int32_t id = -1;
      std::from_chars(key.data(), key.data() + key.size(), id);
      if (id < 0) fail(ErrorCode::InvalidFile, "{}: expected an id as the key", token.place());
      tokens_.push_back(read_added_token(token, id));
    }
    if (!decoder.is_null()) return;
    if (const auto file = files.find("special_tokens_map.json")) names_ = Json::read(*file);
    if (const auto file = files.find("added_tokens.json")) {
      for (const auto& [content, id] : Json::read(*file).members())
        tokens_.push_back({.content = content, .id = read_id(id), .normalized = true});
    }
    flags_known_ = false;
  }

  /// The text of the token with a role such as "cls_token".
  std::string name(std::string_view role, std::string_view fallback) const {
    return content_of(setting(role), fallback);
  }

  std::vector<std::string> other_special_names() const {
    std::vector<std::string> names = {name("pad_token", "[PAD]"), name("mask_token", "[MASK]")};
    for (const Json& token : setting("additional_special_tokens").elements())
      names.push_back(content_of(token, ""));
    return names;
  }

  /// Has a token found as it is in the original text. Returns its id, if it has one.
  std::optional<int32_t> make_special(const std::string& content, const TokenModel& model) {
    if (const auto added = std::ranges::find(tokens_, content, &AddedToken::content);
        added != tokens_.end()) {
      added->normalized &= flags_known_;
      return added->id;
    }
    const auto id = model.id_of(content);
    if (id) tokens_.push_back({.content = content, .id = *id});
    return id;
  }

  const std::vector<AddedToken>& tokens() const { return tokens_; }

 private:
  static std::string content_of(const Json& token, std::string_view fallback) {
    return token.is_object() ? token["content"].string() : token.string_or(fallback);
  }

  Json setting(std::string_view key) const {
    return names_[key].is_null() ? config_[key] : names_[key];
  }

  Json config_;
  Json names_;
  std::vector<AddedToken> tokens_;
  bool flags_known_ = true;
};

}  // namespace

Definition read_vocab_txt(const std::filesystem::path& file, const Json& config,
                          const hub::ModelFiles& files) {
  require_bert_class(config);
  const MappedFile content(file);
  require_utf8(content.text(), file.string());
  Extras extras(config, files);
  const WordPieceSettings settings{.unknown_token = extras.name("unk_token", "[UNK]")};
  Definition definition;
  try {
    definition.model =
        make_word_piece(split_lines(without_byte_order_mark(content.text())), settings);
  } catch (const Error& error) {
    rethrow_in(file.string(), error);
  }
  const TokenModel& model = *definition.model;

  // A vocabulary with no capitals can only have been made from lower-case text.
  definition.normalizer = make_bert_normalizer(
      configure({.clean = true, .space_chinese = true, .lowercase = !model.id_of("A")}, config));
  definition.pre_tokenizer = make_bert_pre_tokenizer();

  const auto require_special = [&](const std::string& name) {
    const auto id = extras.make_special(name, model);
    if (!id) fail(ErrorCode::InvalidFile, "{}: the vocabulary lacks {:?}", file.string(), name);
    return *id;
  };
  require_special(settings.unknown_token);
  const int32_t classifier = require_special(extras.name("cls_token", "[CLS]"));
  set_bert_templates(definition, classifier, require_special(extras.name("sep_token", "[SEP]")));
  for (const std::string& name : extras.other_special_names()) extras.make_special(name, model);
  definition.added_tokens = extras.tokens();
  return definition;
}

}  // namespace tercel::text
