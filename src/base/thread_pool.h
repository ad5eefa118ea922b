// The process's one pool of threads. It grows on demand, sleeps when idle and survives fork.
#pragma once

#include <cstddef>

#include "base/function_ref.h"

namespace tercel {

inline constexpr size_t kMaxThreads = 256;

/// Calls `body(task, seat)` for each task in [0, tasks), with denormals flushed, on the calling
/// thread and up to `threads - 1` idle threads of the pool.
///
/// `seat` is below `threads`, and no two threads have the same one, so it can index scratch memory.
/// Each seat works through its own run of consecutive tasks, then takes tasks from the ends of the
/// others'. The call therefore never waits for a thread that is busy, asleep or not scheduled to
/// begin. If tasks throw, one of their exceptions is thrown here after the rest have stopped.
void parallel_for(size_t threads, size_t tasks, FunctionRef<void(size_t task, size_t seat)> body);

}  // namespace tercel
