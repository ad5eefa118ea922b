#include <algorithm>
#include <array>

#include "text/bert.h"
#include "text/unicode.h"

namespace tercel::text {
namespace {

/// The kinds of character, as bits. A letter is anything but white space and punctuation.
constexpr uint8_t kSpace = 0;
constexpr uint8_t kInWord = 1;
constexpr uint8_t kJoins = 2;
constexpr uint8_t kPunctuation = kInWord;
constexpr uint8_t kLetter = kInWord | kJoins;

/// BERT counts every ASCII symbol as punctuation, "$" and "^" too.
constexpr auto kAsciiKinds = [] {
  std::array<uint8_t, 0x80> kinds{};
  for (int c = 0; c < 0x80; ++c) kinds[c] = is_white_space(c) ? kSpace : kLetter;
  for (const char c : std::string_view(R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)"))
    kinds[c] = kPunctuation;
  return kinds;
}();

uint8_t kind_beyond_ascii(int32_t c) {
  if (is_white_space(c)) return kSpace;
  const utf8proc_category_t category = utf8proc_category(c);
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO ? kPunctuation
                                                                              : kLetter;
}

class BertPreTokenizer final : public PreTokenizer {
 public:
  // No branch depends on where a word ends, which the processor could not predict: every position
  // is stored, and the counts advance only where a word does begin or end.
  void split(std::string_view text, std::vector<Word>& words) const override {
    constexpr size_t kBlock = 256;
    size_t begun = 0;
    size_t ended = 0;
    unsigned previous = kSpace;
    for (size_t position = 0; position < text.size();) {
      const size_t stop = std::min(text.size(), position + kBlock);
      words.resize(begun + (stop - position) + 1);
      Word* output = words.data();
      while (position < stop) {
        output[begun].begin = position;
        output[ended].end = position;
        const auto byte = static_cast<uint8_t>(text[position]);
        unsigned kind = 0;
        if (byte < 0x80) [[likely]] {
          kind = kAsciiKinds[byte];
          ++position;
        } else {
          kind = kind_beyond_ascii(character_at(text, position));
          position += character_length(text[position]);
        }
        const unsigned apart = ~((kind & previous) / kJoins) & kInWord;
        begun += kind & apart;
        ended += previous & apart;
        previous = kind;
      }
    }
    words.resize(begun);
    if (ended < begun) words.back().end = text.size();
  }
};

}  // namespace

std::unique_ptr<PreTokenizer> make_bert_pre_tokenizer() {
  return std::make_unique<BertPreTokenizer>();
}

}  // namespace tercel::text
