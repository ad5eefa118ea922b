#include "base/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "base/flush_denormals.h"
#include "base/memory.h"

namespace tercel {
namespace {

// Long enough to bridge the gap between two nodes of a run, which waking from sleep would not.
constexpr auto kSpinTime = std::chrono::microseconds(300);

// Spins until `ready()` or for kSpinTime, giving way to any thread that waits for this CPU.
template <class Ready>
bool spin_until(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// One seat's tasks. Its owner takes them from the front, and others from the back.
class alignas(kAlignment) TaskRange {
 public:
  void assign(uint64_t begin, uint64_t end) { bounds_ = begin | end << 32; }

  std::optional<size_t> take(bool front) {
    std::atomic_ref bounds(bounds_);
    uint64_t seen = bounds.load(std::memory_order_relaxed);
    for (;;) {
      const uint64_t begin = seen & 0xFFFFFFFF;
      const uint64_t end = seen >> 32;
      if (begin == end) return std::nullopt;
      const uint64_t rest = front ? seen + 1 : seen - (uint64_t{1} << 32);
      if (bounds.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) {
        return front ? begin : end - 1;
      }
    }
  }

 private:
  uint64_t bounds_;  // Not a std::atomic, so that the ranges of unused seats are never touched.
};

class Job {
 public:
  Job(size_t seats, size_t tasks, FunctionRef<void(size_t, size_t)> body)
      : seats_(seats), body_(body) {
    for (size_t seat = 0; seat < seats; ++seat) {
      ranges_[seat].assign(tasks * seat / seats, tasks * (seat + 1) / seats);
    }
  }

  size_t take_seat() { return next_seat_++; }

  void work(size_t seat) noexcept {
    try {
      for (size_t i = 0; i < seats_; ++i) {
        while (const auto task = ranges_[(seat + i) % seats_].take(i == 0)) {
          if (failed_.load(std::memory_order_relaxed)) return;
          body_(*task, seat);
        }
      }
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  size_t seats_;
  FunctionRef<void(size_t, size_t)> body_;
  std::atomic<size_t> next_seat_ = 1;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  std::array<TaskRange, kMaxThreads> ranges_;
};

// A caller hires a worker, which is then that caller's alone until it is dismissed.
class alignas(kAlignment) Worker {
 public:
  bool hire(Job& job) {
    if (hired_.exchange(true, std::memory_order_acquire)) return false;
    job_ = &job;
    set(State::Offered);
    return true;
  }

  // Withdraws the job if the worker has not begun it, and otherwise waits for it to finish.
  void dismiss() {
    if (State offered = State::Offered; !state_.compare_exchange_strong(offered, State::Idle)) {
      wait_while(State::Working);
    }
    hired_.store(false, std::memory_order_release);
  }

  [[noreturn]] void serve() {
    const FlushDenormals flush;
    for (;;) {
      wait_while(State::Idle);
      if (State offered = State::Offered; state_.compare_exchange_strong(offered, State::Working)) {
        job_->work(job_->take_seat());
        set(State::Idle);
      }
    }
  }

 private:
  enum class State : int { Idle, Offered, Working };

  void set(State state) {
    state_ = state;
    state_.notify_all();
  }
  void wait_while(State state) {
    if (!spin_until([&] { return state_ != state; })) state_.wait(state);
  }

  std::atomic<State> state_ = State::Idle;
  std::atomic<bool> hired_ = false;
  Job* job_ = nullptr;
};

class Pool {
 public:
  // Never destroyed: its threads outlive every static object.
  static Pool& instance() {
    static Pool* const pool = [] {
      // A forked child has none of the threads, and starts again from an empty pool.
      pthread_atfork(nullptr, nullptr, [] { new (&instance()) Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void run(Job& job, size_t helpers) {
    if (started_ < helpers) grow(helpers);
    std::array<Worker*, kMaxThreads> hired;
    size_t count = 0;
    for (size_t i = 0, started = started_; i < started && count < helpers; ++i) {
      if (workers_[i].hire(job)) hired[count++] = &workers_[i];
    }
    job.work(0);
    for (size_t i = 0; i < count; ++i) hired[i]->dismiss();
  }

 private:
  void grow(size_t count) {
    const std::scoped_lock lock(growing_);
    // Workers inherit a full mask, which leaves signals to the application's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; started_ < count; ++started_) {
        std::thread([worker = &workers_[started_]] {
          pthread_setname_np(pthread_self(), "tercel");
          worker->serve();
        }).detach();
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // At the system's thread limit, the threads that exist take all the tasks.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  std::mutex growing_;
  std::atomic<size_t> started_ = 0;
  std::array<Worker, kMaxThreads> workers_;
};

}  // namespace

void parallel_for(size_t threads, size_t tasks, FunctionRef<void(size_t, size_t)> body) {
  const FlushDenormals flush;
  const size_t seats = std::min({threads, tasks, kMaxThreads});
  if (seats <= 1 || tasks > UINT32_MAX) {
    for (size_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  Job job(seats, tasks, body);
  Pool::instance().run(job, seats - 1);
  job.rethrow();
}

}  // namespace tercel
