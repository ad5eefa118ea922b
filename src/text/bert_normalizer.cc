#include <algorithm>
#include <array>
#include <vector>

#include "text/bert.h"
#include "text/character_memo.h"
#include "text/lanes.h"
#include "text/unicode.h"

namespace tercel::text {
namespace {

/// What a character becomes, whatever its neighbours are: up to six bytes of UTF-8, and above them
/// their number. Zero for a character that is dropped.
using Shortcut = uint64_t;
constexpr size_t kShortcutBytes = 6;
constexpr Shortcut kNoShortcut = CharacterMemo::kLimit - 1;

bool is_unwanted(int32_t c, int category) {
  if (c == '\t' || c == '\n' || c == '\r') return false;
  return c == 0xFFFD || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO;
}

/// The CJK ideographs as the `tokenizers` package has them: U+2B820 to U+2B91F are left out.
bool is_chinese(int32_t c) {
  constexpr std::array<std::array<int32_t, 2>, 7> kBlocks = {{{0x4E00, 0x9FFF},
                                                              {0x3400, 0x4DBF},
                                                              {0xF900, 0xFAFF},
                                                              {0x20000, 0x2A6DF},
                                                              {0x2A700, 0x2B81F},
                                                              {0x2B920, 0x2CEAF},
                                                              {0x2F800, 0x2FA1F}}};
  return c >= 0x3400 &&
         std::ranges::any_of(kBlocks, [c](auto block) { return c >= block[0] && c <= block[1]; });
}

class Writer {
 public:
  Writer(Buffer<char>& bytes, Buffer<uint32_t>& origins, bool lowercase)
      : byte_memory_(bytes), origin_memory_(origins), lowercase_(lowercase) {}

  /// Copies the printable ASCII at `position`, or a part of it. Returns the number of bytes.
  size_t put_ascii(std::string_view text, uint32_t position) {
    Lanes bytes = load_lanes(text.substr(position));
    const size_t count = std::countr_one(bits_of(within(bytes, ' ', '~')));
    if (lowercase_) bytes |= within(bytes, 'A', 'Z') & 0x20;
    make_room();
    std::memcpy(bytes_ + size_, &bytes, sizeof bytes);
    uint32_t* origins = origins_ + size_;
    for (uint32_t i = 0; i < sizeof bytes; ++i) origins[i] = position + i;
    size_ += count;
    return count;
  }

  void put_shortcut(Shortcut shortcut, uint32_t origin) {
    make_room();
    std::memcpy(bytes_ + size_, &shortcut, sizeof shortcut);
    std::fill_n(origins_ + size_, sizeof shortcut, origin);
    size_ += shortcut >> (8 * kShortcutBytes);
  }

  /// Writes a character, in lower case if that was asked for.
  void put(int32_t c, uint32_t origin) {
    // The only character whose lower case is two: I with a dot above.
    if (lowercase_ && c == 0x130) {
      put('i', origin);
      c = 0x307;
    }
    make_room();
    std::fill_n(origins_ + size_, 4, origin);
    size_ += utf8proc_encode_char(lowercase_ ? utf8proc_tolower(c) : c,
                                  reinterpret_cast<uint8_t*>(bytes_ + size_));
  }

  NormalizedText result() const { return {{bytes_, size_}, {origins_, size_}}; }

 private:
  /// For any one write, all of which store more than they keep.
  void make_room() {
    if (size_ + sizeof(Lanes) <= room_) [[likely]]
      return;
    room_ = size_ + size_ / 4 + 4 * sizeof(Lanes);
    bytes_ = byte_memory_.room_for(room_);
    origins_ = origin_memory_.room_for(room_);
  }

  Buffer<char>& byte_memory_;
  Buffer<uint32_t>& origin_memory_;
  bool lowercase_;
  char* bytes_ = nullptr;
  uint32_t* origins_ = nullptr;
  size_t size_ = 0;
  size_t room_ = 0;
};

/// Decomposes characters and writes all but the non-spacing marks. Combining characters wait until
/// their run ends, since NFD sorts each run.
class AccentStripper {
 public:
  explicit AccentStripper(Writer& writer) : writer_(writer) {}

  void put(int32_t c, uint32_t origin) {
    std::array<utf8proc_int32_t, 4> parts{};  // No canonical decomposition is longer.
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(c, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    for (utf8proc_ssize_t i = 0; i < count; ++i) {
      const utf8proc_property_t& property = *utf8proc_get_property(parts.at(i));
      const Part part{parts[i], property.combining_class, i == 0,
                      property.category != UTF8PROC_CATEGORY_MN};
      if (part.combining_class == 0) {
        end_run();
        if (part.kept) writer_.put(part.character, origin);
      } else {
        run_.push_back(part);
        if (part.leads) run_origins_.push_back(origin);

        if (run_.size() == 1) origin_ = origin;
      }
    }
  }

  bool in_run() const { return !run_.empty(); }

  void end_run() {
    if (!in_run()) return;
    if (std::ranges::any_of(run_, &Part::kept)) {
      std::ranges::stable_sort(run_, {}, &Part::combining_class);
      // The origins stay in their order, so that offsets never run backwards.
      auto next_origin = run_origins_.begin();
      for (const Part& part : run_) {
        if (part.leads) origin_ = *next_origin++;
        if (part.kept) writer_.put(part.character, origin_);
      }
    }
    run_.clear();
    run_origins_.clear();
  }

 private:
  struct Part {
    int32_t character;
    int combining_class;
    /// Whether it is the first part of its character.
    bool leads;
    bool kept;
  };

  Writer& writer_;
  std::vector<Part> run_;
  std::vector<uint32_t> run_origins_;
  uint32_t origin_ = 0;
};

class BertNormalizer final : public Normalizer {
 public:
  explicit BertNormalizer(const BertNormalization& steps)
      : steps_(steps), strip_accents_(steps.strip_accents.value_or(steps.lowercase)) {}

  NormalizedText normalize(std::string_view text, Buffer<char>& bytes,
                           Buffer<uint32_t>& origins) const override {
    Writer writer(bytes, origins, steps_.lowercase);
    AccentStripper stripper(writer);
    for (uint32_t position = 0; position < text.size();) {
      if (text[position] >= ' ' && text[position] <= '~' && !stripper.in_run()) {
        position += writer.put_ascii(text, position);
        continue;
      }
      const int32_t c = character_at(text, position);
      const Shortcut shortcut =
          shortcuts_.get(c, [this](int32_t key) { return find_shortcut(key); });
      if (shortcut == kNoShortcut || stripper.in_run()) {
        put(c, position, writer, stripper);
      } else {
        writer.put_shortcut(shortcut, position);
      }
      position += character_length(text[position]);
    }
    stripper.end_run();
    return writer.result();
  }

 private:
  /// All the steps, for any character.
  void put(int32_t c, uint32_t origin, Writer& writer, AccentStripper& stripper) const {
    if (steps_.clean && is_unwanted(c, utf8proc_category(c))) return;
    if (steps_.clean && is_white_space(c)) c = ' ';
    const bool spaced = steps_.space_chinese && is_chinese(c);
    if (spaced) {
      stripper.end_run();
      writer.put(' ', origin);
    }
    if (strip_accents_) {
      stripper.put(c, origin);
    } else {
      writer.put(c, origin);
    }
    if (spaced) writer.put(' ', origin);
  }

  [[gnu::noinline]] Shortcut find_shortcut(int32_t c) const {
    Buffer<char> bytes;
    Buffer<uint32_t> origins;
    Writer writer(bytes, origins, steps_.lowercase);
    AccentStripper stripper(writer);
    put(c, 0, writer, stripper);
    const std::string_view result = writer.result().text;
    if (stripper.in_run() || result.size() > kShortcutBytes) return kNoShortcut;
    Shortcut shortcut = result.size() << (8 * kShortcutBytes);
    std::ranges::copy(result, reinterpret_cast<char*>(&shortcut));
    return shortcut;
  }

  BertNormalization steps_;
  bool strip_accents_;
  CharacterMemo shortcuts_;
};

}  // namespace

std::unique_ptr<Normalizer> make_bert_normalizer(const BertNormalization& steps) {
  return std::make_unique<BertNormalizer>(steps);
}

}  // namespace tercel::text
