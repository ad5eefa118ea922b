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

Encoding lay_out(const text::Template& pieces, std::span<const text::Tokens> texts) {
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
  return lay_out(pipeline_->single_template(), std::array{pipeline_->tokenize(text)});
}

Encoding Tokenizer::encode(std::string_view text, std::string_view pair) const {
  return lay_out(pipeline_->pair_template(),
                 std::array{pipeline_->tokenize(text, "the first text"),
                            pipeline_->tokenize(pair, "the second text")});
}

}  // namespace tercel
