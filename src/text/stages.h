// The stages of a tokenizer. A new kind is a class here and a row in tokenizer_json.cc.
// Stages are immutable, take valid UTF-8, and work on a whole run of text in one call. Each
// writes its result into the memory that it is given.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "text/buffer.h"

namespace tercel::text {

/// The most bytes in one text. Positions are 32 bits wide, and normalising can triple a length.
constexpr size_t kLongestText = size_t{1} << 30;

struct NormalizedText {
  std::string_view text;
  /// For each byte of `text`, where the original character that it came from starts.
  std::span<const uint32_t> origins;
};

class Normalizer {
 public:
  virtual ~Normalizer() = default;
  virtual NormalizedText normalize(std::string_view text, Buffer<char>& bytes,
                                   Buffer<uint32_t>& origins) const = 0;
};

/// The bytes [begin, end) of a normalised text. Never empty.
struct Word {
  uint32_t begin;
  uint32_t end;
};

class PreTokenizer {
 public:
  virtual ~PreTokenizer() = default;
  virtual std::span<const Word> split(std::string_view text, Buffer<Word>& memory) const = 0;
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
  virtual std::span<const Piece> encode(std::string_view text, std::span<const Word> words,
                                        Buffer<Piece>& memory) const = 0;
  virtual std::optional<int32_t> id_of(std::string_view token) const = 0;
  /// Every id is below this.
  virtual size_t size() const = 0;
};

}  // namespace tercel::text
