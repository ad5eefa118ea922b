#include "tercel/question_answerer.h"

#include <algorithm>
#include <future>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "hub/model_files.h"
#include "tasks/answer_spans.h"
#include "tasks/text_encoder.h"
#include "tasks/windows.h"
#include "text/pipeline.h"

namespace tercel {
namespace {

struct Context {
  std::string_view text;
  std::vector<int32_t> ids;
  std::vector<TextSpan> words;
};

/// A question, ready to run.
struct Job {
  std::vector<int32_t> question;
  const Context* context;
  Windows windows;
};

/// One window of one job, as it lies in a batch.
struct Slot {
  size_t job;
  size_t window;
  /// The window's context tokens within its sequence.
  TokenRange context;
};

void require_at_least(int least, int value, std::string_view name) {
  if (value < least)
    fail(ErrorCode::InvalidArgument, "{} must be at least {}, not {}", name, least, value);
}

text::Tokens tokenize(const text::Pipeline& tokenizer, std::string_view text,
                      std::string_view name) {
  text::Tokens tokens = tokenizer.tokenize(text, name);
  if (tokens.ids.empty())
    fail(ErrorCode::InvalidArgument, "{} is {}", name, text.empty() ? "empty" : "blank");
  return tokens;
}

/// Checks and tokenises questions. Those with equal contexts share one.
class Planner {
 public:
  Planner(const text::Pipeline& tokenizer, size_t max_length, const AnswerOptions& options)
      : tokenizer_(tokenizer), options_(options) {
    require_at_least(1, options.top_k, "top_k");
    require_at_least(1, options.max_answer_length, "max_answer_length");
    require_at_least(1, options.window, "window");
    require_at_least(0, options.overlap, "overlap");
    window_ = std::min<size_t>(options.window, max_length);
    if (std::cmp_greater(options.window, max_length) && options.window != AnswerOptions().window)
      fail(ErrorCode::InvalidArgument, "window is {} tokens, but the model reads at most {}",
           options.window, max_length);
  }

  /// The job refers to the planner and to the question's context.
  Job plan(const Question& question) {
    std::vector<int32_t> ids = tokenize(tokenizer_, question.text, "the question").ids;
    const size_t special = tokenizer_.pair_template().size() - 2;
    if (ids.size() + special >= window_)
      fail(ErrorCode::InvalidArgument,
           "the question's {} tokens and {} special ones leave no room for the context in a window "
           "of {}",
           ids.size(), special, window_);
    const size_t room = window_ - ids.size() - special;
    const Context& context = context_of(question.context);
    return {std::move(ids), &context,
            Windows(context.ids.size(), room, options_.overlap, options_.max_answer_length)};
  }

 private:
  const Context& context_of(std::string_view text) {
    if (const auto found = contexts_.find(text); found != contexts_.end()) return found->second;
    text::Tokens tokens = tokenize(tokenizer_, text, "the context");
    std::vector<TextSpan> words = word_spans(text, tokens);
    return contexts_[text] = {text, std::move(tokens.ids), std::move(words)};
  }

  const text::Pipeline& tokenizer_;
  AnswerOptions options_;
  size_t window_;
  std::unordered_map<std::string_view, Context> contexts_;
};

/// Appends one sequence, and returns where `context` lies within it.
TokenRange append_pair(PackedBatch& batch, const text::Template& layout,
                       std::span<const int32_t> question, std::span<const int32_t> context) {
  TokenRange place;
  for (const text::TemplatePiece& piece : layout) {
    const size_t position = batch.ids.size() - batch.offsets.back();
    if (piece.source == 1) place = {position, position + context.size()};
    const std::span<const int32_t> ids = piece.source == 0   ? question
                                         : piece.source == 1 ? context
                                                             : std::span(&piece.id, 1);
    batch.ids.insert(batch.ids.end(), ids.begin(), ids.end());
    batch.type_ids.resize(batch.ids.size(), piece.type_id);
  }
  batch.offsets.push_back(static_cast<int32_t>(batch.ids.size()));
  return place;
}

/// Fills batches with windows, runs them, and turns their logits into answers.
class Reader {
 public:
  Reader(const TextEncoder& encoder, const text::Template& layout, std::span<const Job> jobs,
         const AnswerOptions& options)
      : encoder_(encoder), layout_(layout), jobs_(jobs), options_(options) {}

  std::vector<std::vector<Answer>> read(const ProgressCallback& progress) && {
    size_t total = 0;
    for (const Job& job : jobs_) total += job.windows.size();
    for (size_t done = 0; done < total;) {
      PackedBatch batch;
      const std::vector<Slot> slots = fill(batch);
      const std::vector<Tensor> logits = encoder_.run(batch);
      for (size_t index = 0; index < slots.size(); ++index) {
        const auto probabilities = [&](const Tensor& output) {
          return to_probabilities(output.values<float>().subspan(batch.offsets[index]),
                                  slots[index].context);
        };
        collect(slots[index], probabilities(logits[0]), probabilities(logits[1]));
      }
      done += slots.size();
      if (progress) progress(done, total);
    }
    return std::move(answers_);
  }

 private:
  /// Takes the next windows: at least one, and then as many as the token budget allows.
  std::vector<Slot> fill(PackedBatch& batch) {
    std::vector<Slot> slots;
    while (next_job_ < jobs_.size()) {
      const Job& job = jobs_[next_job_];
      const TokenRange window = job.windows[next_window_];
      const size_t length = layout_.size() - 2 + job.question.size() + window.size();
      if (!slots.empty() && batch.ids.size() + length > encoder_.token_budget()) break;
      const auto context = std::span(job.context->ids).subspan(window.begin, window.size());
      slots.push_back(
          {next_job_, next_window_, append_pair(batch, layout_, job.question, context)});
      if (++next_window_ == job.windows.size()) {
        ++next_job_;
        next_window_ = 0;
      }
    }
    return slots;
  }

  void collect(const Slot& slot, const Probabilities& start, const Probabilities& end) {
    const Job& job = jobs_[slot.job];
    if (slot.window == 0) pool_.emplace(job.context->text, job.context->words, options_);
    pool_->add(job.windows, slot.window, start, end);
    if (slot.window + 1 == job.windows.size()) answers_.push_back(pool_->best());
  }

  const TextEncoder& encoder_;
  const text::Template& layout_;
  std::span<const Job> jobs_;
  AnswerOptions options_;
  size_t next_job_ = 0;
  size_t next_window_ = 0;
  std::optional<AnswerPool> pool_;
  std::vector<std::vector<Answer>> answers_;
};

}  // namespace

struct QuestionAnswerer::Parts {
  Parts(const hub::ModelFiles& files, const Options& options,
        std::future<std::unique_ptr<text::Pipeline>> loading)
      : encoder(files, TextEncoder::Head::QuestionAnswering, options), tokenizer(loading.get()) {}

  TextEncoder encoder;
  std::unique_ptr<const text::Pipeline> tokenizer;
};

QuestionAnswerer::QuestionAnswerer(const std::string& model, const Options& options) {
  const hub::ModelFiles files(model);
  // The tokenizer loads beside the weights, if a second thread is allowed and can be had.
  const std::launch policy =
      options.threads == 1 ? std::launch::deferred : std::launch::async | std::launch::deferred;
  parts_ = std::make_shared<const Parts>(
      files, options, std::async(policy, [&] { return std::make_unique<text::Pipeline>(files); }));
  if (parts_->tokenizer->vocabulary_size() > parts_->encoder.vocabulary_size())
    fail(ErrorCode::InvalidFile,
         "{}: the tokenizer has {} tokens but the model only {}: they do not belong together",
         files.name(), parts_->tokenizer->vocabulary_size(), parts_->encoder.vocabulary_size());
}

std::vector<Answer> QuestionAnswerer::answer(std::string_view question, std::string_view context,
                                             const AnswerOptions& options) const {
  const Question only{question, context};
  return std::move(answer(std::span(&only, 1), options).front());
}

std::vector<std::vector<Answer>> QuestionAnswerer::answer(std::span<const Question> questions,
                                                          const AnswerOptions& options,
                                                          const ProgressCallback& progress) const {
  const text::Pipeline& tokenizer = *parts_->tokenizer;
  Planner planner(tokenizer,
                  std::min(parts_->encoder.max_length(), tokenizer.max_length().value_or(SIZE_MAX)),
                  options);
  std::vector<Job> jobs;
  jobs.reserve(questions.size());
  for (const Question& question : questions) {
    try {
      jobs.push_back(planner.plan(question));
    } catch (const Error& error) {
      if (!question.id.empty()) rethrow_in(fmt::format("question '{}'", question.id), error);
      if (questions.size() > 1) rethrow_in(fmt::format("index {}", jobs.size()), error);
      throw;
    }
  }
  return Reader(parts_->encoder, tokenizer.pair_template(), jobs, options).read(progress);
}

}  // namespace tercel
