#include "tasks/answer_spans.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_set>

#include "base/characters.h"
#include "base/error.h"
#include "text/pipeline.h"

namespace tercel {
namespace {

bool is_written_without_spaces(char32_t code_point) {
  static constexpr std::pair<char32_t, char32_t> kBlocks[] = {
      {0x0E00, 0x109F},    // Thai, Lao, Tibetan, Myanmar
      {0x1780, 0x17FF},    // Khmer
      {0x1950, 0x1AAF},    // the Tai scripts
      {0x2E80, 0x312F},    // radicals, CJK symbols, kana, Bopomofo
      {0x3190, 0xA4CF},    // Han, Yi
      {0xF900, 0xFAFF},    // compatibility Han
      {0xFF66, 0xFF9F},    // half-width kana
      {0x20000, 0x3FFFF},  // rare Han
  };
  return std::ranges::any_of(kBlocks, [&](const auto& block) {
    return code_point >= block.first && code_point <= block.second;
  });
}

/// Whether a word may end at `byte`, which lies between two pieces of a tokenizer's word.
bool may_end_word(std::string_view text, size_t byte) {
  if (byte == 0 || byte >= text.size()) return false;
  const char32_t after = character_at(text, byte).code_point;
  const char32_t before = character_at(text, character_start(text, byte - 1)).code_point;
  // What is neither a letter nor a digit here is a mark, which belongs to the letter before it.
  return is_alphanumeric(after) &&
         (is_written_without_spaces(before) || is_written_without_spaces(after));
}

bool is_worse(const ScoredSpan& left, const ScoredSpan& right) {
  return std::tie(left.score, right.tokens.begin, right.tokens.end) <
         std::tie(right.score, left.tokens.begin, left.tokens.end);
}

}  // namespace

std::vector<TextSpan> word_spans(std::string_view text, const text::Tokens& tokens) {
  std::vector<TextSpan> words;
  words.reserve(tokens.ids.size());
  while (words.size() < tokens.ids.size()) {
    TextSpan word = tokens.offsets[words.size()];
    size_t next = words.size() + 1;
    for (; next < tokens.ids.size() && tokens.words[next] == tokens.words[next - 1]; ++next) {
      const TextSpan piece = tokens.offsets[next];
      if (piece.begin >= word.end && may_end_word(text, piece.begin)) {
        // A mark that the normaliser dropped lies in neither piece.
        word.end = piece.begin;
        break;
      }
      word = {std::min(word.begin, piece.begin), std::max(word.end, piece.end)};
    }
    words.resize(next, word);
  }
  return words;
}

Probabilities to_probabilities(std::span<const float> logits, TokenRange context) {
  const std::span<const float> inside = logits.subspan(context.begin, context.size());
  const float peak = std::max(logits[0], std::ranges::max(inside));
  Probabilities result{std::exp(logits[0] - peak), {inside.begin(), inside.end()}};
  double sum = result.no_answer;
  for (float& value : result.context) {
    value = std::exp(value - peak);
    sum += value;
  }
  if (!std::isfinite(sum))
    fail(ErrorCode::InvalidFile, "the model's output is not finite: its weights may be damaged");
  result.no_answer /= sum;
  for (float& value : result.context) value /= sum;
  return result;
}

BestSpans::BestSpans(std::span<const float> start, std::span<const float> end, size_t max_length) {
  heap_.reserve(start.size() * std::min(max_length, start.size()));
  for (size_t first = 0; first < start.size(); ++first)
    for (size_t last = first; last < end.size() && last - first < max_length; ++last)
      heap_.push_back({{first, last + 1}, start[first] * end[last]});
  std::ranges::make_heap(heap_, is_worse);
}

std::optional<ScoredSpan> BestSpans::next() {
  if (heap_.empty()) return std::nullopt;
  std::ranges::pop_heap(heap_, is_worse);
  const ScoredSpan best = heap_.back();
  heap_.pop_back();
  return best;
}

AnswerPool::AnswerPool(std::string_view context, std::span<const TextSpan> words,
                       const AnswerOptions& options)
    : context_(context), words_(words), options_(options) {}

void AnswerPool::add(const Windows& windows, size_t index, const Probabilities& start,
                     const Probabilities& end) {
  no_answer_ = std::min(no_answer_, start.no_answer * end.no_answer);
  // The pipeline's number of spans, and more if those widen to too few different answers.
  const size_t wanted = options_.top_k;
  const size_t least_spans = 2 * wanted + 10;
  BestSpans spans(start.context, end.context, options_.max_answer_length);
  const size_t offset = windows[index].begin;
  std::unordered_set<size_t> different;
  for (size_t taken = 0; taken < least_spans || different.size() < wanted; ++taken) {
    const std::optional<ScoredSpan> next = spans.next();
    if (!next) break;
    const TokenRange tokens{offset + next->tokens.begin, offset + next->tokens.end};
    if (!windows.judges(index, tokens)) continue;
    const TextSpan span{words_[tokens.begin].begin, words_[tokens.end - 1].end};
    const auto [entry, is_new] = index_by_text_.try_emplace(
        lowercase(context_.substr(span.begin, span.end - span.begin)), candidates_.size());
    if (is_new) candidates_.push_back({span});
    different.insert(entry->second);

    Candidate& candidate = candidates_[entry->second];
    candidate.total += next->score;
    if (next->score > candidate.best) candidate = {span, candidate.total, next->score};
  }
}

std::vector<Answer> AnswerPool::best() const {
  std::vector<Candidate> ranked = candidates_;
  if (options_.allow_no_answer) ranked.push_back({{}, no_answer_});
  std::ranges::stable_sort(ranked, std::greater(), &Candidate::total);
  ranked.resize(std::min<size_t>(ranked.size(), options_.top_k));
  std::vector<Answer> answers;
  answers.reserve(ranked.size());
  for (const auto& [span, total, best] : ranked)
    answers.push_back({std::string(context_.substr(span.begin, span.end - span.begin)),
                       std::min(total, 1.0), span});
  return answers;
}

}  // namespace tercel
