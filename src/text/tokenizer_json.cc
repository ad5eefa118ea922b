// Reads tokenizer.json, the format of the `tokenizers` package.
#include <simdjson.h>

#include <algorithm>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/utf8.h"
#include "text/definition.h"
#include "text/word_piece.h"

namespace tercel::text {
namespace {

namespace dom = simdjson::dom;

/// The file. Nearly all of it is the model's tables, which stay in simdjson's form.
class Document {
 public:
  explicit Document(const std::filesystem::path& file) : name_(file.string()) {
    const MappedFile content(file);
    const std::string_view text = without_byte_order_mark(content.text());
    const auto error =
        text.empty() ? simdjson::EMPTY : parser_.parse(text.data(), text.size()).get(root_);
    if (error != simdjson::SUCCESS)
      fail(ErrorCode::InvalidFile, "{}: not a valid JSON object: {}", name_,
           simdjson::error_message(error));
  }

  /// Everything but the tables.
  Json settings() const { return Json::parse(without_tables(root_, true), name_); }

  /// Valid for as long as the document is.
  std::vector<VocabularyEntry> vocabulary() const {
    dom::object table;
    if (root_["model"]["vocab"].get(table) != simdjson::SUCCESS)
      fail(ErrorCode::InvalidFile, "{}: model.vocab: expected an object of tokens and ids", name_);
    std::vector<VocabularyEntry> entries;
    entries.reserve(table.size());
    for (const auto& [token, value] : table) {
      uint64_t id = 0;
      if (value.get(id) != simdjson::SUCCESS || id > INT32_MAX)
        fail(ErrorCode::InvalidFile, "{}: model.vocab: expected an id from 0 to {} for {:?}", name_,
             INT32_MAX, token);
      entries.push_back({token, static_cast<int32_t>(id)});
    }
    return entries;
  }

 private:
  static std::string without_tables(dom::object object, bool is_root) {
    std::string text;
    for (const auto& [key, value] : object) {
      // Every setting has a plain name, which needs no escapes.
      if (key == "vocab" || key == "merges" ||
          key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string_view::npos)
        continue;
      dom::object model;
      const bool is_model = is_root && key == "model" && value.get(model) == simdjson::SUCCESS;
      text += fmt::format("{}\"{}\":{}", text.empty() ? "" : ",", key,
                          is_model ? without_tables(model, false) : simdjson::minify(value));
    }
    return fmt::format("{{{}}}", text);
  }

  std::string name_;
  dom::parser parser_;
  dom::object root_;
};

[[noreturn]] void refuse(const Json& part, std::string_view type, std::string_view supported) {
  fail(ErrorCode::Unsupported, "{}: {:?} is not supported, only {}", part.place(), type, supported);
}

std::unique_ptr<TokenModel> read_model(const Json& json, const Document& document) {
  if (!json.is_object()) json.reject("an object");
  // Older files do not name their model, but each model has a setting of its own.
  const std::string type =
      json["type"].string_or(!json["max_input_chars_per_word"].is_null() ? "WordPiece"
                             : !json["unk_id"].is_null()                 ? "Unigram"
                                                                         : "BPE");
  if (type != "WordPiece") refuse(json, type, "WordPiece");
  WordPieceSettings settings;
  settings.unknown_token = json["unk_token"].string_or(settings.unknown_token);
  settings.prefix = json["continuing_subword_prefix"].string_or(settings.prefix);
  if (const Json longest = json["max_input_chars_per_word"]; !longest.is_null())
    settings.longest_word = longest.integer(0);
  const std::vector<VocabularyEntry> entries = document.vocabulary();
  try {
    return make_word_piece(entries, settings);
  } catch (const Error& error) {
    rethrow_in(json.place(), error);
  }
}

std::unique_ptr<Normalizer> read_normalizer(const Json& json, const Json& config) {
  if (json.is_null()) return make_bert_normalizer({});
  if (const std::string type = json["type"].string(); type != "BertNormalizer")
    refuse(json, type, "BertNormalizer");
  BertNormalization steps{.clean = json["clean_text"].boolean_or(true),
                          .space_chinese = json["handle_chinese_chars"].boolean_or(true),
                          .lowercase = json["lowercase"].boolean_or(true)};
  if (const Json strip = json["strip_accents"]; !strip.is_null())
    steps.strip_accents = strip.boolean();
  // In transformers, which trained the model, the config wins unless it names the generic class.
  const std::string name = config["tokenizer_class"].string_or("");
  const bool generic = name == "PreTrainedTokenizerFast" || name == "TokenizersBackend";
  return make_bert_normalizer(generic ? steps : configure(steps, config));
}

std::unique_ptr<PreTokenizer> read_pre_tokenizer(const Json& json) {
  if (const std::string type = json["type"].string_or("none"); type != "BertPreTokenizer")
    refuse(json, type, "BertPreTokenizer");
  return make_bert_pre_tokenizer();
}

Template read_template(const Json& json, const Json& special_tokens, int texts) {
  Template pieces;
  for (const Json& piece : json.elements()) {
    if (const Json sequence = piece["Sequence"]; !sequence.is_null()) {
      const std::string name = sequence["id"].string();
      if (name != "A" && name != "B") sequence["id"].reject(R"("A" or "B")");
      pieces.push_back(
          {.source = static_cast<int8_t>(name == "B"), .type_id = read_id(sequence["type_id"])});
      continue;
    }
    const Json special = piece["SpecialToken"];
    const Json ids = special_tokens[special["id"].string()]["ids"];
    if (ids.is_null()) ids.reject("an array");
    for (const Json& id : ids.elements())
      pieces.push_back({.id = read_id(id), .type_id = read_id(special["type_id"])});
  }
  if (std::ranges::count(pieces, 0, &TemplatePiece::source) != 1 ||
      std::ranges::count(pieces, 1, &TemplatePiece::source) != texts - 1)
    fail(ErrorCode::Unsupported, "{}: expected a template that holds {}", json.place(),
         texts == 1 ? "the sequence A once" : "the sequences A and B once each");
  return pieces;
}

void read_templates(const Json& json, Definition& definition) {
  if (json.is_null()) {
    definition.single = {{.source = 0}};
    definition.pair = {{.source = 0}, {.source = 1, .type_id = 1}};
    return;
  }
  const std::string type = json["type"].string();
  if (type == "TemplateProcessing") {
    definition.single = read_template(json["single"], json["special_tokens"], 1);
    definition.pair = read_template(json["pair"], json["special_tokens"], 2);
  } else if (type == "BertProcessing") {
    const auto id_of = [](const Json& token) {
      const std::vector<Json> parts = token.elements();
      if (parts.size() != 2) token.reject("a token and its id");
      return read_id(parts[1]);
    };
    set_bert_templates(definition, id_of(json["cls"]), id_of(json["sep"]));
  } else {
    refuse(json, type, "TemplateProcessing and BertProcessing");
  }
}

}  // namespace

Definition read_tokenizer_json(const std::filesystem::path& file, const Json& config) {
  const Document document(file);
  const Json json = document.settings();
  Definition definition;
  definition.model = read_model(json["model"], document);
  definition.normalizer = read_normalizer(json["normalizer"], config);
  definition.pre_tokenizer = read_pre_tokenizer(json["pre_tokenizer"]);
  if (const Json extra = json["piece_normalizer"]; !extra.is_null())
    refuse(extra, extra["type"].string(), "none");
  read_templates(json["post_processor"], definition);
  for (const Json& token : json["added_tokens"].elements()) {
    const auto known = definition.model->id_of(token["content"].string());
    definition.added_tokens.push_back(
        read_added_token(token, known.value_or(read_id(token["id"]))));
  }
  return definition;
}

}  // namespace tercel::text
