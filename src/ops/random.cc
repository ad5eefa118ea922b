#include "ops/random.h"

#include <algorithm>
#include <mutex>
#include <random>

#include "ops/nested.h"

namespace tercel::ops {
namespace {

class Source {
 public:
  explicit Source(uint64_t seed) : generator_(seed) {}

  template <class Numbers>
  void fill(Tensor& tensor, Numbers numbers) {
    const std::scoped_lock lock(mutex_);
    std::ranges::generate(tensor.values<float>(), [&] { return numbers(generator_); });
  }

 private:
  std::mutex mutex_;
  std::mt19937_64 generator_;
};

}  // namespace

Value* add_random(Builder& builder, const Dims& shape, Distribution distribution,
                  std::optional<uint64_t> seed) {
  const auto prepare = [=](const Procedure::Compile&) -> Procedure::Run {
    const auto source = std::make_shared<Source>(seed ? *seed : std::random_device()());
    return [=](const std::vector<Tensor>& inputs) {
      const std::span<const int64_t> sizes = inputs[0].values<int64_t>();
      Tensor result(ElementType::Float32, {sizes.begin(), sizes.end()});
      if (distribution == Distribution::Normal) {
        source->fill(result, std::normal_distribution<float>());
      } else {
        source->fill(result, std::uniform_real_distribution<float>());
      }
      return std::vector{result};
    };
  };
  const Procedure::Result result{ElementType::Float32, {shape.begin(), shape.end()}};
  return add_nested(builder, {builder.integers(shape)}, {"Random", {result}, prepare})[0];
}

}  // namespace tercel::ops
