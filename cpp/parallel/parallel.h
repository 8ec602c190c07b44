// Threads, interrupts and progress: everything that a long computation needs from its caller.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

#include "linalg/matrix.h"

namespace viewfold {

class Team;

class Context {
 public:
  using Poll = std::function<void()>;
  using Progress = std::function<void(double)>;

  // `threads` = 0 follows OpenMP's current limit. `poll` throws to stop the computation.
  explicit Context(int threads = 0, Poll poll = {}, Progress progress = {});

  int threads() const { return threads_; }

  // How many other threads are standing by. See with_team.
  int helpers() const { return team_ ? threads_ - 1 : 0; }

  // Throws if the caller wants to stop. Cheap, and safe on any thread.
  void check_interrupt() const;

  // Ends one iteration of a solver. Call it outside parallel loops.
  void report(double measure) const;

 private:
  friend class Team;

  int threads_;
  Poll poll_;
  Progress progress_;
  std::thread::id owner_ = std::this_thread::get_id();
  mutable std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  mutable Team* team_ = nullptr;
};

// Work is counted in the multiply-adds of a dense product. Other operations cost about this much.
constexpr double kStreamCost = 8;   // an element of a vectorised pass over memory
constexpr double kScalarCost = 32;  // a step of a scalar loop

// Less work than this does not pay for sharing a loop, even with threads standing by.
constexpr double kWorthThreads = 4e5;

void run_tasks(const Context& context, Index count, double work,
               const std::function<void(Index)>& task);

// Runs `body` on this thread, with the others standing by for the loops inside it. A routine with
// many short loops then pays for one OpenMP region, and never waits for a thread that has no task.
void with_team(const Context& context, double work, const std::function<void()>& body);

// Calls task(i) for each i < count, on several threads if the total `work` pays for waking them.
// A loop inside a threaded loop runs serially. The first exception is rethrown after the loop.
template <typename Task>
void parallel_for(const Context& context, Index count, double work, const Task& task) {
  if (work >= kWorthThreads) return run_tasks(context, count, work, std::cref(task));
  for (Index i = 0; i < count; ++i) task(i);
}

// Calls task(first, size) for consecutive blocks of [0, total). The blocks do not depend on the
// number of threads, so neither do the results.
template <typename Task>
void parallel_blocks(const Context& context, Index total, Index block, double work,
                     const Task& task) {
  parallel_for(context, ceil_div(total, block), work,
               [&](Index i) { task(i * block, std::min(block, total - i * block)); });
}

// Calls task(k) for each part of a partition whose rows cost `row_work` each. A part that would
// keep one thread busy after the others finish runs alone, with the loops inside it threaded.
void parallel_parts(const Context& context, const Bounds& parts, double row_work,
                    const std::function<void(Index)>& task);

// OpenMP's current thread limit, within any cap, or 0 in a build without it.
int openmp_threads();
void cap_default_threads(int most);

// Lets a forked child start threads of its own. Call it once.
void prepare_for_fork();

}  // namespace viewfold
