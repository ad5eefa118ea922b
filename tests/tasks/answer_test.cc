#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cmath>
#include <map>

#include "support/support.h"
#include "tasks/answer_spans.h"
#include "tasks/windows.h"
#include "text/pipeline.h"

namespace tercel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

size_t any_size(size_t least, size_t most) {
  return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
}

/// Few different values, so that ties are common, and all with exact products and sums.
std::vector<float> any_shares(size_t count) {
  std::vector<float> shares(count);
  for (float& share : shares) share = any_size(0, 8) / 256.0F;
  return shares;
}

std::vector<std::string> slices(std::string_view text, std::span<const TextSpan> spans) {
  std::vector<std::string> result;
  for (const TextSpan span : spans)
    result.emplace_back(text.substr(span.begin, span.end - span.begin));
  return result;
}

TEST(Windows, CoverEveryShortSpanWithinTheRoom) {
  EXPECT_TRUE(rc::check([] {
    const size_t tokens = any_size(1, 80), room = any_size(1, 20);
    const size_t overlap = any_size(0, 24), longest = any_size(1, 24);
    const Windows windows(tokens, room, overlap, longest);
    std::vector<TokenRange> ranges;
    for (size_t index = 0; index < windows.size(); ++index) {
      ranges.push_back(windows[index]);
      const bool last = index + 1 == windows.size();
      RC_ASSERT(last == (ranges[index].end == tokens));
      RC_ASSERT(ranges[index].size() == std::min(room, tokens - ranges[index].begin));
      if (index > 0 && overlap < room)
        RC_ASSERT(ranges[index - 1].end - ranges[index].begin == overlap);
    }
    const size_t covered = std::min(tokens, overlap < room ? overlap + 1 : std::min(longest, room));
    for (size_t begin = 0; begin + covered <= tokens; ++begin)
      RC_ASSERT(std::ranges::any_of(ranges, [&](TokenRange range) {
        return range.begin <= begin && begin + covered <= range.end;
      }));
  }));
}

TEST(Windows, JudgeASpanOnlyWhereItIsFurthestFromACut) {
  EXPECT_TRUE(rc::check([] {
    const size_t tokens = any_size(1, 40), longest = any_size(1, 6);
    const Windows windows(tokens, any_size(1, 16), any_size(0, 16), longest);
    const size_t begin = any_size(0, tokens - 1);
    const TokenRange span{begin, any_size(begin + 1, std::min(tokens, begin + longest))};
    // For each window that holds the span, how far it can grow both ways and still be held.
    std::map<size_t, size_t> growth;
    size_t most = 0;
    for (size_t index = 0; index < windows.size(); ++index) {
      for (size_t extra = 0; extra <= longest; ++extra) {
        if (windows[index].begin <= span.begin - std::min(extra, span.begin) &&
            windows[index].end >= std::min(tokens, span.end + extra))
          most = std::max(most, growth[index] = extra);
      }
    }
    for (const auto& entry : growth) {
      if (entry.second == most) RC_ASSERT(windows.judges(entry.first, span));
      if (entry.second == 0 && most > 0) RC_ASSERT(!windows.judges(entry.first, span));
    }
  }));
}

TEST(BestSpans, YieldsEverySpanInOrder) {
  EXPECT_TRUE(rc::check([] {
    const size_t tokens = any_size(1, 12), max_length = any_size(1, 14);
    const std::vector<float> start = any_shares(tokens), end = any_shares(tokens);
    std::vector<ScoredSpan> expected;
    for (size_t begin = 0; begin < tokens; ++begin)
      for (size_t stop = 1; stop <= tokens; ++stop)
        if (begin < stop && stop - begin <= max_length)
          expected.push_back({{begin, stop}, start[begin] * end[stop - 1]});
    std::ranges::stable_sort(expected, std::greater(), &ScoredSpan::score);

    BestSpans spans(start, end, max_length);
    for (const ScoredSpan& span : expected) RC_ASSERT(spans.next() == span);
    RC_ASSERT(!spans.next().has_value());
  }));
}

TEST(Probabilities, LeaveOutTheQuestionAndTheSeparators) {
  const std::vector<float> logits{500, 900, 900, 500 + std::log(3.0F), 500 + std::log(4.0F), 900};
  const Probabilities result = to_probabilities(logits, {3, 5});
  EXPECT_NEAR(result.no_answer, 1 / 8.0, 1e-4);
  EXPECT_THAT(result.context, testing::Pointwise(testing::FloatNear(1e-4), {3 / 8.0F, 4 / 8.0F}));
  for (const float bad : {NAN, INFINITY})
    EXPECT_THAT(test::error_of([&] { to_probabilities(std::vector<float>{0, 1, bad}, {1, 3}); }),
                HasSubstr("not finite"));
}

/// The word that each piece widens to, when the tokenizer calls all of them one word.
std::vector<std::string> widened(const std::vector<std::string>& pieces) {
  std::string text;
  text::Tokens tokens;
  for (const std::string& piece : pieces) {
    tokens.offsets.push_back({text.size(), text.size() + piece.size()});
    text += piece;
  }
  tokens.ids.resize(pieces.size());
  tokens.words.resize(pieces.size());
  return slices(text, word_spans(text, tokens));
}

TEST(WordSpans, WidenOnlyInScriptsWithSpaces) {
  EXPECT_THAT(widened({"ter", "cel"}), ElementsAre("tercel", "tercel"));
  EXPECT_THAT(widened({"서", "울"}), ElementsAre("서울", "서울"));
  EXPECT_THAT(widened({"これ", "は", "To", "kyo", "です"}),
              ElementsAre("これ", "は", "Tokyo", "Tokyo", "です"));
  EXPECT_THAT(widened({"นก", "บ", "ิ", "น"}), ElementsAre("นก", "บิ", "บิ", "น"));
}

TEST(AnswerPool, AgreesWithSummingEverySpanByItsText) {
  EXPECT_TRUE(rc::check([] {
    // Words of one letter, in either case and of one or more tokens.
    std::string context, lower;
    std::vector<TextSpan> words;
    for (size_t count = any_size(1, 5); count > 0; --count) {
      const size_t letter = any_size(0, 3);
      words.resize(words.size() + any_size(1, 3), {context.size(), context.size() + 1});
      context += {"abAB"[letter], ' '};
      lower += {"abab"[letter], ' '};
    }
    const size_t longest = any_size(1, 6);
    AnswerPool pool(context, words,
                    {.top_k = 1000, .max_answer_length = static_cast<int>(longest)});
    const Windows windows(words.size(), any_size(1, 8), any_size(0, 4), longest);
    std::map<std::string, double> expected;
    for (size_t index = 0; index < windows.size(); ++index) {
      const auto [offset, stop] = windows[index];
      const std::vector<float> start = any_shares(stop - offset), end = any_shares(stop - offset);
      pool.add(windows, index, {0, start}, {0, end});
      for (size_t first = offset; first < stop; ++first)
        for (size_t last = first; last < std::min(stop, first + longest); ++last)
          if (windows.judges(index, {first, last + 1}))
            expected[lower.substr(words[first].begin, words[last].end - words[first].begin)] +=
                start[first - offset] * end[last - offset];
    }

    const std::vector<Answer> answers = pool.best();
    std::map<std::string, double> found;
    for (const auto& [text, score, span] : answers) {
      RC_ASSERT(text == context.substr(span.begin, span.end - span.begin));
      found[lower.substr(span.begin, text.size())] = score;
    }
    RC_ASSERT(found == expected);
    RC_ASSERT(answers.size() == expected.size());
    RC_ASSERT(std::ranges::is_sorted(answers, std::greater(), &Answer::score));
  }));
}

TEST(AnswerPool, LooksFurtherWhenTheBestSpansAreAllOneWord) {
  std::vector<TextSpan> words(10, {0, 10});
  words.push_back({11, 12});
  std::vector<float> shares(10, 0.099F);
  shares.push_back(0.01F);
  AnswerPool pool("0123456789 x", words, {.top_k = 3});
  pool.add(Windows(11, 11, 0, 15), 0, {0, shares}, {0, shares});
  std::vector<std::string> texts;
  for (const Answer& answer : pool.best()) texts.push_back(answer.text);
  EXPECT_THAT(texts, ElementsAre("0123456789", "0123456789 x", "x"));
}

TEST(AnswerPool, GivesARepeatedAnswerItsBestPlaceAndAtMostOne) {
  const std::vector<TextSpan> words{{0, 3}, {4, 7}};
  const Windows windows(2, 1, 0, 15);
  AnswerPool pool("owl Owl", words, {});
  pool.add(windows, 0, {0.25F, {0.75F}}, {0.25F, {0.75F}});
  pool.add(windows, 1, {0, {1}}, {0, {1}});
  EXPECT_THAT(pool.best(), ElementsAre(Answer{"Owl", 1, {4, 7}}));
}

TEST(AnswerPool, NoAnswerWinsOnlyIfEveryWindowAgrees) {
  const std::vector<TextSpan> words{{0, 1}, {2, 3}};
  const Windows windows(2, 1, 0, 15);
  AnswerPool pool("a b", words, {.allow_no_answer = true});
  pool.add(windows, 0, {0.75F, {0.25F}}, {0.75F, {0.25F}});
  EXPECT_THAT(pool.best(), ElementsAre(Answer{"", 0.5625, {0, 0}}));
  pool.add(windows, 1, {0.25F, {0.75F}}, {0.25F, {0.75F}});
  EXPECT_THAT(pool.best(), ElementsAre(Answer{"b", 0.5625, {2, 3}}));
}

}  // namespace
}  // namespace tercel
