#include "text/pipeline.h"

#include <simdjson.h>

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "hub/model_files.h"
#include "text/definition.h"
#include "text/unicode.h"

namespace tercel::text {
namespace {

/// What the stages write to.
struct Memory {
  Buffer<char> bytes;
  Buffer<uint32_t> origins;
  Buffer<Word> words;
  Buffer<Piece> pieces;
};

/// The added tokens of one stage, spelled as that stage sees them.
AddedTokens select(const Definition& definition, bool normalized) {
  Memory memory;
  std::vector<AddedToken> tokens;
  for (AddedToken token : definition.added_tokens) {
    if (token.normalized != normalized) continue;
    if (normalized)
      token.content = std::string(
          definition.normalizer->normalize(token.content, memory.bytes, memory.origins).text);
    tokens.push_back(std::move(token));
  }
  return AddedTokens(std::move(tokens));
}

/// Calls `on_text(span)` for each stretch of `text` between added tokens, and `on_token(match)`
/// for each of those, in order.
void split_at(const AddedTokens& added, std::string_view text, const auto& on_text,
              const auto& on_token) {
  for (size_t position = 0; position < text.size();) {
    const auto match = added.find(text, position);
    const size_t end = match ? match->span.begin : text.size();
    if (end > position) on_text(TextSpan{position, end});
    if (!match) return;
    on_token(*match);
    position = match->span.end;
  }
}

std::string_view slice(std::string_view text, TextSpan span) {
  return text.substr(span.begin, span.end - span.begin);
}

/// One text on its way through the stages.
class Pass {
 public:
  Pass(const Definition& stages, std::string_view text, Memory& memory, Tokens& tokens)
      : stages_(stages), text_(text), memory_(memory), tokens_(tokens) {}

  void run(const AddedTokens& original_tokens, const AddedTokens& normalized_tokens) {
    split_at(
        original_tokens, text_,
        [&](TextSpan span) {
          start_ = span.begin;
          normalized_ =
              stages_.normalizer->normalize(slice(text_, span), memory_.bytes, memory_.origins);
          split_at(
              normalized_tokens, normalized_.text, [&](TextSpan part) { add_words(part); },
              [&](AddedTokens::Match match) { add_token(match.id, original(match.span)); });
        },
        [&](AddedTokens::Match match) { add_token(match.id, match.span); });
  }

 private:
  /// Where a span of the normalised text came from.
  TextSpan original(TextSpan span) const {
    const size_t last = start_ + normalized_.origins[span.end - 1];
    return {start_ + normalized_.origins[span.begin], last + character_length(text_[last])};
  }

  void add_token(int32_t id, TextSpan span) {
    tokens_.ids.push_back(id);
    tokens_.offsets.push_back(span);
    tokens_.words.push_back(word_count_++);
  }

  void add_words(TextSpan span) {
    const std::string_view text = slice(normalized_.text, span);
    const auto words = stages_.pre_tokenizer->split(text, memory_.words);
    const auto pieces = stages_.model->encode(text, words, memory_.pieces);
    size_t index = tokens_.ids.size();
    tokens_.ids.resize(index + pieces.size());
    tokens_.offsets.resize(index + pieces.size());
    tokens_.words.resize(index + pieces.size());
    for (const Piece& piece : pieces) {
      tokens_.ids[index] = piece.id;
      tokens_.offsets[index] = original({span.begin + piece.begin, span.begin + piece.end});
      tokens_.words[index++] = word_count_ + piece.word;
    }
    word_count_ += words.size();
  }

  const Definition& stages_;
  std::string_view text_;
  Memory& memory_;
  Tokens& tokens_;
  /// The stretch of `text_` in hand, and where it starts.
  NormalizedText normalized_;
  size_t start_ = 0;

  int32_t word_count_ = 0;
};

std::optional<size_t> read_max_length(const Json& config) {
  const Json json = config["model_max_length"];
  // For no limit, transformers writes 1e30.
  const double length = json.number_or(kLongestText);
  if (length >= kLongestText || length < 1) return std::nullopt;
  return static_cast<size_t>(length);
}

}  // namespace

struct Pipeline::Parts {
  Definition definition;
  std::optional<size_t> max_length;
  AddedTokens original_tokens = select(definition, false);
  AddedTokens normalized_tokens = select(definition, true);
};

Pipeline::Pipeline(const hub::ModelFiles& files)
    : Pipeline(files, files.require_any({"tokenizer.json", "vocab.txt"})) {}

Pipeline::Pipeline(const hub::ModelFiles& files, const std::filesystem::path& file) {
  const auto config_file = files.find("tokenizer_config.json");
  const Json config = config_file ? Json::read(*config_file) : Json();
  parts_ = std::make_unique<Parts>(Parts{file.extension() == ".json"
                                             ? read_tokenizer_json(file, config)
                                             : read_vocab_txt(file, config, files),
                                         read_max_length(config)});
}

Pipeline::~Pipeline() = default;

Tokens Pipeline::tokenize(std::string_view text, std::string_view name) const {
  Tokens tokens;
  tokenize(text, name, tokens);
  return tokens;
}

void Pipeline::tokenize(std::string_view text, std::string_view name, Tokens& tokens) const {
  if (text.size() > kLongestText)
    fail(ErrorCode::InvalidArgument, "{} has {} bytes, and the most is {}", name, text.size(),
         kLongestText);
  if (!simdjson::validate_utf8(text)) require_utf8(text, name);
  tokens.ids.clear();
  tokens.offsets.clear();
  tokens.words.clear();
  thread_local Memory kept;
  Memory passing;
  Pass(parts_->definition, text, text.size() <= kShortText ? kept : passing, tokens)
      .run(parts_->original_tokens, parts_->normalized_tokens);
}

const Template& Pipeline::single_template() const { return parts_->definition.single; }

const Template& Pipeline::pair_template() const { return parts_->definition.pair; }

size_t Pipeline::vocabulary_size() const {
  size_t size = parts_->definition.model->size();
  const auto cover = [&](const auto& tokens) {
    for (const auto& token : tokens) size = std::max(size, token.id + size_t{1});
  };
  cover(parts_->definition.added_tokens);
  cover(single_template());
  cover(pair_template());
  return size;
}

std::optional<size_t> Pipeline::max_length() const { return parts_->max_length; }

}  // namespace tercel::text
