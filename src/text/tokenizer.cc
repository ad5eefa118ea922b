#include "tercel/tokenizer.h"

#include <array>
#include <span>

#include "hub/model_files.h"
#include "text/pipeline.h"

namespace tercel {
namespace {

std::shared_ptr<const text::Pipeline> open(const std::string& model) {
  const hub::ModelFiles files(model);
  const std::filesystem::path path(model);
  std::error_code ignored;
  // Any other file, such as the weights, stands for its folder.
  const bool is_tokenizer = (path.extension() == ".json" || path.extension() == ".txt") &&
                            !path.filename().native().ends_with("config.json");
  if (is_tokenizer && is_regular_file(path, ignored))
    return std::make_shared<text::Pipeline>(files, path);
  return std::make_shared<text::Pipeline>(files);
}

Encoding encode_texts(const text::Pipeline& pipeline, std::string_view first,
                      std::optional<std::string_view> second) {
  thread_local std::array<text::Tokens, 2> kept;
  std::array<text::Tokens, 2> passing;
  const bool is_short = first.size() + second.value_or("").size() <= text::kShortText;
  const auto texts = std::span(is_short ? kept : passing).first(second ? 2 : 1);
  pipeline.tokenize(first, second ? "the first text" : "the text", texts[0]);
  if (second) pipeline.tokenize(*second, "the second text", texts[1]);

  const text::Template& pieces = second ? pipeline.pair_template() : pipeline.single_template();
  size_t size = pieces.size();
  for (const text::Tokens& tokens : texts) size += tokens.ids.size();
  Encoding encoding;
  encoding.ids.reserve(size);
  encoding.type_ids.reserve(size);
  encoding.offsets.reserve(size);
  encoding.sources.reserve(size);
  for (const text::TemplatePiece& piece : pieces) {
    if (piece.source < 0) {
      encoding.ids.push_back(piece.id);
      encoding.offsets.emplace_back();
    } else {
      const text::Tokens& tokens = texts[piece.source];
      encoding.ids.insert(encoding.ids.end(), tokens.ids.begin(), tokens.ids.end());
      encoding.offsets.insert(encoding.offsets.end(), tokens.offsets.begin(), tokens.offsets.end());
    }
    encoding.type_ids.resize(encoding.ids.size(), piece.type_id);
    encoding.sources.resize(encoding.ids.size(), piece.source);
  }
  return encoding;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& model) : pipeline_(open(model)) {}

Encoding Tokenizer::encode(std::string_view text) const {
  return encode_texts(*pipeline_, text, std::nullopt);
}

Encoding Tokenizer::encode(std::string_view text, std::string_view pair) const {
  return encode_texts(*pipeline_, text, pair);
}

}  // namespace tercel
