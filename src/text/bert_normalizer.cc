#include <algorithm>
#include <array>

#include "text/bert.h"
#include "text/unicode.h"

namespace tercel::text {
namespace {

/// In the table of ASCII characters, for one that must take the general path.
constexpr char kGeneralPath = 0;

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

/// Fills a NormalizedText. Its vectors are kept longer than their content until `finish`.
class Writer {
 public:
  Writer(NormalizedText& output, bool lowercase) : output_(output), lowercase_(lowercase) {}

  /// Copies bytes from `position` through `table` for as long as it has them. Returns the position
  /// after them.
  size_t put_ascii(std::string_view text, size_t position, const std::array<char, 256>& table) {
    make_room(text.size() - position);
    char* bytes = output_.text.data();
    uint32_t* origins = output_.origins.data();
    size_t size = size_;
    for (; position < text.size(); ++position, ++size) {
      const char byte = table[static_cast<uint8_t>(text[position])];
      if (byte == kGeneralPath) break;
      bytes[size] = byte;
      origins[size] = position;
    }
    size_ = size;
    return position;
  }

  /// Writes a character, in lower case if that was asked for.
  void put(int32_t c, uint32_t origin) {
    // The only character whose lower case is two: I with a dot above.
    if (lowercase_ && c == 0x130) {
      put('i', origin);
      c = 0x307;
    }
    make_room(4);
    const size_t length =
        utf8proc_encode_char(lowercase_ ? utf8proc_tolower(c) : c,
                             reinterpret_cast<uint8_t*>(output_.text.data()) + size_);
    std::fill_n(&output_.origins[size_], 4, origin);
    size_ += length;
  }

  void finish() { resize(size_); }

 private:
  void make_room(size_t bytes) {
    if (size_ + bytes > output_.text.size()) resize(size_ + bytes + size_ / 2);
  }

  void resize(size_t size) {
    output_.text.resize(size);
    output_.origins.resize(size);
  }

  NormalizedText& output_;
  bool lowercase_;
  size_t size_ = 0;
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
        origin_ = origin;
        if (part.kept) writer_.put(part.character, origin);
      } else {
        run_.push_back(part);
        if (part.leads) run_origins_.push_back(origin);
      }
    }
  }

  void end_run() {
    if (run_.empty()) return;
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

  /// Tells it of characters that went straight to the writer, the last from `origin`.
  void skip_to(uint32_t origin) { origin_ = origin; }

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
      : steps_(steps), strip_accents_(steps.strip_accents.value_or(steps.lowercase)) {
    for (int32_t c = 1; c < 0x80; ++c) {
      const int32_t cleaned = clean(c).value_or(kGeneralPath);
      ascii_[c] = static_cast<char>(steps.lowercase ? utf8proc_tolower(cleaned) : cleaned);
    }
  }

  void normalize(std::string_view text, NormalizedText& output) const override {
    Writer writer(output, steps_.lowercase);
    AccentStripper stripper(writer);
    for (size_t position = 0; position < text.size();) {
      if (ascii_[static_cast<uint8_t>(text[position])] != kGeneralPath) {
        stripper.end_run();
        position = writer.put_ascii(text, position, ascii_);
        stripper.skip_to(position - 1);
        continue;
      }
      const uint32_t origin = position;
      position += character_length(text[origin]);
      const std::optional<int32_t> c = clean(character_at(text, origin));
      if (!c) continue;
      const bool spaced = steps_.space_chinese && is_chinese(*c);
      if (spaced) {
        stripper.end_run();
        writer.put(' ', origin);
      }
      if (strip_accents_) {
        stripper.put(*c, origin);
      } else {
        writer.put(*c, origin);
      }
      if (spaced) writer.put(' ', origin);
    }
    stripper.end_run();
    writer.finish();
  }

 private:
  std::optional<int32_t> clean(int32_t c) const {
    if (!steps_.clean) return c;
    if (is_unwanted(c, utf8proc_category(c))) return std::nullopt;
    return is_white_space(c) ? ' ' : c;
  }

  BertNormalization steps_;
  bool strip_accents_;
  /// What each byte becomes.
  std::array<char, 256> ascii_{};
};

}  // namespace

std::unique_ptr<Normalizer> make_bert_normalizer(const BertNormalization& steps) {
  return std::make_unique<BertNormalizer>(steps);
}

}  // namespace tercel::text
