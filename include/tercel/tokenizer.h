#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

namespace text {
class Pipeline;
}

/// The bytes [begin, end) of a text.
struct TextSpan {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const TextSpan&) const = default;
};

/// One entry per token in each vector.
struct Encoding {
  std::vector<int32_t> ids;
  std::vector<int32_t> type_ids;
  /// Where each token lies in the original text that it came from; {0, 0} for the template's own.
  std::vector<TextSpan> offsets;
  /// The text that each token came from: 0, 1 for the pair, or -1 for the template's own.
  std::vector<int8_t> sources;
};

/// Turns UTF-8 text into a model's tokens. It never cuts or pads. Safe to share between threads.
class Tokenizer {
 public:
  /// `model` is a folder, a Hugging Face name, or a tokenizer.json or vocab.txt file.
  explicit Tokenizer(const std::string& model);

  Encoding encode(std::string_view text) const;
  Encoding encode(std::string_view text, std::string_view pair) const;

 private:
  std::shared_ptr<const text::Pipeline> pipeline_;
};

}  // namespace tercel
