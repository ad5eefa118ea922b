// What Python cannot see. tests/python/test_tokenizer.py compares with the `tokenizers` package.
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "base/json.h"
#include "base/utf8.h"
#include "hub/model_files.h"
#include "support/support.h"
#include "text/pipeline.h"
#include "text/vocabulary.h"

namespace tercel::text {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

constexpr int32_t kUnknown = 0;

Pipeline uncased(std::string_view config = "{}") {
  const test::TemporaryFolder folder;
  folder.write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\nbr\n##ᄎ\n##ᅡ\n##ᆼ\n##n\n'\ns\n中\n");
  folder.write("tokenizer_config.json", config);
  return Pipeline(hub::ModelFiles(folder.path()));
}

std::string joined(std::mt19937& random, const std::vector<std::string>& parts, size_t most) {
  std::string text;
  for (size_t count = random() % (most + 1); count > 0; --count)
    text += parts[random() % parts.size()];
  return text;
}

TEST(Pipeline, OffsetsAndWordsReferToTheOriginalText) {
  const Tokens tokens = uncased().tokenize("Br창n's [SEP]中中 x");
  EXPECT_THAT(tokens.ids, ElementsAre(3, 4, 5, 6, 7, 8, 9, 2, 10, 10, kUnknown));
  EXPECT_THAT(tokens.words, ElementsAre(0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6));
  const std::vector<TextSpan> offsets = {{0, 2}, {2, 5},  {2, 5},   {2, 5},   {5, 6},  {6, 7},
                                         {7, 8}, {9, 14}, {14, 17}, {17, 20}, {21, 22}};
  EXPECT_EQ(tokens.offsets, offsets);
}

TEST(Pipeline, TemplatesAndLimits) {
  const Pipeline pipeline = uncased(R"({"model_max_length": 512})");
  const Template pair = {{-1, 1, 0}, {0, 0, 0}, {-1, 2, 0}, {1, 0, 1}, {-1, 2, 1}};
  EXPECT_EQ(pipeline.pair_template(), pair);
  EXPECT_EQ(pipeline.vocabulary_size(), 11);
  EXPECT_EQ(pipeline.max_length(), 512);
  EXPECT_FALSE(uncased().max_length());
  EXPECT_FALSE(uncased(R"({"model_max_length": 1000000000000000019884624838656})").max_length());
  EXPECT_EQ(uncased(R"({"added_tokens_decoder": {"20": {"content": "x"}}})").vocabulary_size(), 21);
}

TEST(Pipeline, AWordOfAMegabyteIsOneUnknownToken) {
  const Pipeline pipeline = uncased();
  for (const std::string_view part : {"s", "창", "\U0001D16D\U0001D165"}) {
    std::string word;
    while (word.size() < 1 << 20) word += part;
    const Tokens tokens = pipeline.tokenize(word);
    EXPECT_THAT(tokens.ids, ElementsAre(kUnknown));
    EXPECT_THAT(tokens.offsets, ElementsAre(TextSpan{0, word.size()}));
  }
}

TEST(Pipeline, OffsetsAreWholeCharactersInOrder) {
  const Pipeline pipeline = uncased();
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string text = joined(random,
                                    {"Br",
                                     "창",
                                     "n",
                                     " ",
                                     "'",
                                     "中",
                                     "[SEP]",
                                     "İ",
                                     "\u0301",
                                     "\U0001D160",
                                     "\U0001D165",
                                     "\u200B",
                                     {'\0'}},
                                    200);
    const Tokens tokens = pipeline.tokenize(text);
    ASSERT_TRUE(std::ranges::is_sorted(tokens.offsets, {}, &TextSpan::begin)) << text;
    for (const auto [begin, end] : tokens.offsets) {
      ASSERT_TRUE(begin < end && end <= text.size()) << text;
      require_utf8(text.substr(begin, end - begin), "a token");
    }
  }
}

TEST(Pipeline, RefusesWhatIsNotUtf8) {
  const Pipeline pipeline = uncased();
  EXPECT_EQ(error_of([&] { pipeline.tokenize("a long caf\xE9 table", "the context"); }),
            "the context is not valid UTF-8: 0xE9 at byte 10");
  // Cut short, overlong, a surrogate, past U+10FFFF, and a lone continuation.
  for (const char* bad : {"\xE4\xB8", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\x80"})
    EXPECT_THAT(error_of([&] { pipeline.tokenize(bad); }), EndsWith("at byte 0"));
}

TEST(Vocabulary, FindsWhatAPlainSearchFinds) {
  std::mt19937 random(1);
  const std::vector<std::string> parts = {"a", "é", {'\0'}, "aaaaaaa"};
  std::vector<std::string> tokens(3000);
  std::vector<VocabularyEntry> entries;
  std::map<std::string, int32_t> ids;
  for (std::string& token : tokens) {
    token = joined(random, parts, 8);
    ids[token] = entries.size();
    entries.push_back({token, ids[token]});
  }
  const Vocabulary vocabulary(entries);
  for (int round = 0; round < 5000; ++round) {
    const std::string word = "a" + joined(random, parts, 10);
    size_t length = word.size();
    while (length > 0 && !ids.contains(word.substr(0, length))) --length;
    const auto match = vocabulary.longest_prefix(word + joined(random, parts, 3), word.size());
    ASSERT_EQ(match.length, length);
    ASSERT_EQ(match.id, ids[word.substr(0, length)]);
  }
}

TEST(Json, MessagesNameThePlace) {
  const Json json = Json::parse(R"({"a": [{"b": 1.5, "c": 9223372036854775808}]})", "x.json");
  const Json element = json["a"].elements().at(0);
  EXPECT_EQ(json["none"]["deeper"].integer_or(7), 7);
  EXPECT_EQ(error_of([&] { element["b"].integer(); }),
            "x.json: a[0].b: expected an integer, got 1.5");
  EXPECT_THAT(error_of([&] { element["c"].integer(); }), HasSubstr("expected an integer"));
  EXPECT_EQ(error_of([&] { json["a"]["b"]; }), "x.json: a: expected an object, got an array");
  EXPECT_THAT(error_of([] { Json::parse("{\n\"a\": tru", "x.json"); }),
              HasSubstr("x.json: not valid JSON: parse error at line 2"));
}

}  // namespace
}  // namespace tercel::text
