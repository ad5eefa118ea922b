// What a Tokenizer does, open to the tasks that lay out their own sequences.
//
//   text -> added tokens -> normaliser -> pre-tokenizer -> model -> Tokens -> Template -> Encoding
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tercel/tokenizer.h"

namespace tercel::hub {
class ModelFiles;
}

namespace tercel::text {

/// A thread keeps the working memory of a text of up to this many bytes, for the next.
constexpr size_t kShortText = 16 << 10;

/// The tokens of one text, with no template around them. One entry per token in each vector.
struct Tokens {
  std::vector<int32_t> ids;
  /// Bytes of the original text, on character boundaries.
  std::vector<TextSpan> offsets;
  /// The word that each token is a piece of, counted from 0. A punctuation mark, a Chinese
  /// character and an added token are each a word.
  std::vector<int32_t> words;
};

/// One step of a template: a special token, or all the tokens of a text.
struct TemplatePiece {
  /// 0 for the first text, 1 for the second, or -1 for the special token `id`.
  int8_t source = -1;
  int32_t id = 0;
  int32_t type_id = 0;

  bool operator==(const TemplatePiece&) const = default;
};

/// How a sequence is laid out, such as [CLS] first [SEP] second [SEP]. Each text appears once.
using Template = std::vector<TemplatePiece>;

/// Safe to share between threads.
class Pipeline {
 public:
  /// Reads tokenizer.json, or else vocab.txt, and tokenizer_config.json if there is one.
  explicit Pipeline(const hub::ModelFiles& files);
  /// Reads the tokenizer from `file` (JSON if its name ends in .json, else a token on each line),
  /// and its settings from `files`.
  Pipeline(const hub::ModelFiles& files, const std::filesystem::path& file);
  ~Pipeline();

  /// Never cuts or pads. Throws if `text` is not UTF-8, and calls it `name` in the message.
  Tokens tokenize(std::string_view text, std::string_view name = "the text") const;

  /// The same, into `tokens`, whose memory it uses again.
  void tokenize(std::string_view text, std::string_view name, Tokens& tokens) const;

  const Template& single_template() const;
  const Template& pair_template() const;
  /// Every id, the templates' included, is below this.
  size_t vocabulary_size() const;
  /// The model_max_length of tokenizer_config.json, if that states a limit.
  std::optional<size_t> max_length() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace tercel::text
