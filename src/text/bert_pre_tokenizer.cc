// Works on blocks of 64 bytes, with a bit for each, so that no branch depends on where a word ends.
#include <algorithm>
#include <bit>
#include <utility>

#include "text/bert.h"
#include "text/character_memo.h"
#include "text/lanes.h"
#include "text/unicode.h"

namespace tercel::text {
namespace {

constexpr size_t kBlock = 64;

/// A letter is anything but white space and punctuation.
enum Kind : uint8_t { kLetter, kSpace, kPunctuation };

Kind kind_beyond_ascii(int32_t c) {
  if (is_white_space(c)) return kSpace;
  const utf8proc_category_t category = utf8proc_category(c);
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO ? kPunctuation
                                                                              : kLetter;
}

struct Block {
  uint64_t spaces = 0;
  uint64_t punctuation = 0;
  /// The first bytes of the characters beyond ASCII.
  uint64_t leads = 0;
};

/// What lies past the end of the text counts as spaces.
Block classify_ascii(std::string_view text) {
  Block block{.spaces = text.size() < kBlock ? ~uint64_t{0} << text.size() : 0};
  for (size_t i = 0; i < std::min(kBlock, text.size()); i += sizeof(Lanes)) {
    const Lanes bytes = load_lanes(text.substr(i));
    // BERT counts every ASCII symbol as punctuation, "$" and "^" too.
    const Lanes symbols =
        within(bytes, '!', '~') & ~within(bytes, '0', '9') & ~within(bytes | 0x20, 'a', 'z');
    block.spaces |= bits_of(within(bytes, '\t', '\r') | within(bytes, ' ', ' ')) << i;
    block.punctuation |= bits_of(symbols) << i;
    block.leads |= bits_of(within(bytes, 0xC0, 0xFF)) << i;
  }
  return block;
}

class BertPreTokenizer final : public PreTokenizer {
 public:
  std::span<const Word> split(std::string_view text, Buffer<Word>& memory) const override {
    Word* words = nullptr;
    size_t begun = 0;
    size_t ended = 0;
    // Of the byte before the block.
    uint64_t was_in_word = 0;
    uint64_t was_letter = 0;
    // A character's tail is its bytes after the first. It may reach into the next block.
    uint64_t next_tails = 0;
    uint64_t next_spaces = 0;
    uint64_t next_marks = 0;
    for (size_t start = 0; start <= text.size(); start += kBlock) {
      auto [spaces, marks, leads] = classify_ascii(text.substr(start));
      spaces |= std::exchange(next_spaces, 0);
      marks |= std::exchange(next_marks, 0);
      uint64_t tails = std::exchange(next_tails, 0);
      for (; leads != 0; leads &= leads - 1) {
        const int bit = std::countr_zero(leads);
        const uint64_t kind = kinds_.get(character_at(text, start + bit), kind_beyond_ascii);
        if (kind == kLetter) continue;
        const uint64_t bytes = (1U << character_length(text[start + bit])) - 1;
        const uint64_t beyond = bytes >> 1 >> (kBlock - 1 - bit);
        (kind == kSpace ? spaces : marks) |= bytes << bit;
        (kind == kSpace ? next_spaces : next_marks) = beyond;
        tails |= (bytes - 1) << bit;
        next_tails = beyond;
      }

      const uint64_t in_word = ~spaces;
      const uint64_t letters = in_word & ~marks;
      const uint64_t joined = tails | (letters & (letters << 1 | was_letter));
      words = memory.room_for(begun + kBlock);
      for (uint64_t bits = in_word & ~joined; bits != 0; bits &= bits - 1)
        words[begun++].begin = start + std::countr_zero(bits);
      for (uint64_t bits = (in_word << 1 | was_in_word) & ~joined; bits != 0; bits &= bits - 1)
        words[ended++].end = start + std::countr_zero(bits);
      was_in_word = in_word >> (kBlock - 1);
      was_letter = letters >> (kBlock - 1);
    }
    return {words, begun};
  }

 private:
  CharacterMemo kinds_;
};

}  // namespace

std::unique_ptr<PreTokenizer> make_bert_pre_tokenizer() {
  return std::make_unique<BertPreTokenizer>();
}

}  // namespace tercel::text
