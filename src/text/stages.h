// The stages of a tokenizer. A new kind is a class here and a row in tokenizer_json.cc.
// Stages are immutable, take valid UTF-8, and work on a whole run of text in one call.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::text {

/// The most bytes in one text. Positions are 32 bits wide, and normalising can triple a length.
constexpr size_t kLongestText = size_t{1} << 30;

struct NormalizedText {
  std::string text;
  /// For each byte of `text`, where the original character that it came from starts.
  std::vector<uint32_t> origins;
};

class Normalizer {
 public:
  virtual ~Normalizer() = default;
  /// Replaces the content of `output`.
  virtual void normalize(std::string_view text, NormalizedText& output) const = 0;
};

/// The bytes [begin, end) of a normalised text. Never empty.
struct Word {
  uint32_t begin;
  uint32_t end;
};

class PreTokenizer {
 public:
  virtual ~PreTokenizer() = default;
  /// Replaces the content of `words`.
  virtual void split(std::string_view text, std::vector<Word>& words) const = 0;
};

/// A token, at the bytes [begin, end) of a normalised text.
struct Piece {
  int32_t id;
  uint32_t word;
  uint32_t begin;
  uint32_t end;
};

class TokenModel {
 public:
  virtual ~TokenModel() = default;
  /// Replaces the content of `pieces`.
  virtual void encode(std::string_view text, std::span<const Word> words,
                      std::vector<Piece>& pieces) const = 0;
  virtual std::optional<int32_t> id_of(std::string_view token) const = 0;
  /// Every id is below this.
  virtual size_t size() const = 0;
};

}  // namespace tercel::text
