#include "parallel/parallel.h"

#include <atomic>
#include <exception>
#include <limits>
#include <system_error>
#include <utility>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <dlfcn.h>
#include <pthread.h>
#endif
#endif

namespace viewfold {
namespace {

// Unwinds a worker after another thread's exception, which is the one that the caller sees.
struct Cancelled {};

// Less work than this does not pay for waking threads.
[[maybe_unused]] constexpr double kWorthWaking = 8e6;

// An OpenMP region cannot end until each of its threads has run. If other threads hold the cores,
// as BLAS threads do just after a NumPy product, that takes milliseconds. After one such wait,
// short jobs run on the calling thread alone for a while.
class Contention {
  using Clock = std::chrono::steady_clock;
  static constexpr double kShortJob = 1e9;                     // in units of work
  static constexpr std::chrono::microseconds kLongWait{1500};  // an idle core takes far less
  static constexpr std::chrono::milliseconds kBackOff{200};    // longer than BLAS threads spin

 public:
  bool rules_out(double work) const { return work < kShortJob && Clock::now() < until_; }
  void start_waiting() { since_ = Clock::now(); }
  void stop_waiting() {
    const auto now = Clock::now();
    if (now - since_ > kLongWait) until_ = now + kBackOff;
  }

 private:
  Clock::time_point since_, until_;
};

std::atomic<int> default_cap{std::numeric_limits<int>::max()};

#ifdef _OPENMP
// A forked child has the records of its parent's OpenMP pool but not its threads, and some runtimes
// would wait for those for ever. So it starts threads of its own.
bool is_forked_child = false;

// Runs lead() on this thread, and help(number) on up to `threads` - 1 others. Neither may throw.
template <typename Lead, typename Help>
void run_together(int threads, const Lead& lead, const Help& help) {
  if (!is_forked_child) {
#pragma omp parallel num_threads(threads)
    omp_get_thread_num() == 0 ? lead() : help(omp_get_thread_num());
    return;
  }
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (int number = 1; number < threads; ++number) helpers.emplace_back(help, number);
  } catch (const std::system_error&) {  // those that did start take all the tasks
  }
  lead();
  for (std::thread& helper : helpers) helper.join();
}
#endif

}  // namespace

// The threads of one OpenMP region. The first runs the caller's code, and offers loops to the rest.
// Whoever waits yields the core, in case the thread that it waits for needs it.
class Team {
 public:
  static void assemble(const Context& context, double work, const std::function<void()>& body) {
#ifdef _OPENMP
    thread_local Contention record;
    Contention& contention = record;
    if (context.threads() > 1 && !context.team_ && work >= kWorthWaking &&
        !contention.rules_out(work)) {
      Team team(context);
      std::exception_ptr error;
      context.team_ = &team;
      contention.start_waiting();
      const auto lead = [&] {
        contention.stop_waiting();
        try {
          body();
        } catch (...) {
          error = std::current_exception();
        }
        contention.start_waiting();
        team.dismissed_ = true;
      };
      run_together(context.threads(), lead, [&](int number) {
        while (!team.dismissed_) {
          if (!team.take_task(number % 2)) std::this_thread::yield();
        }
      });
      contention.stop_waiting();
      context.team_ = nullptr;
      if (error) std::rethrow_exception(error);
      return;
    }
#endif
    static_cast<void>(context), static_cast<void>(work);
    body();
  }

  // False if there is no team, or if it is busy with an enclosing loop.
  static bool share(const Context& context, Index count, const std::function<void(Index)>& task) {
    if (!context.team_ || context.team_->task_) return false;
    context.team_->run(count, task);
    return true;
  }

  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  explicit Team(const Context& context) : context_(context) {}

  void run(Index count, const std::function<void(Index)>& task) {
    task_ = &task;
    front_ = 0;
    back_ = unfinished_ = count;
    unclaimed_ = count;
    while (unfinished_ > 0) {
      if (take_task(false)) continue;
      // Only this thread sees signals, so it polls for them while it waits for the others.
      if (!cancelled()) guarded([] {});
      std::this_thread::yield();
    }
    task_ = nullptr;
    if (cancelled_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  // Half the threads take tasks from the front and half from the back. In successive loops over the
  // same rows, each thread then tends to get those that are already in its cache.
  bool take_task(bool from_back) {
    Index left = unclaimed_;
    while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) {
    }
    if (left == 0) return false;
    if (!cancelled()) guarded([&] { (*task_)(from_back ? --back_ : front_++); });
    --unfinished_;
    return true;
  }

  template <typename Step>
  void guarded(const Step& step) {
    try {
      context_.check_interrupt();
      step();
    } catch (...) {
      if (!cancelled_.exchange(true)) error_ = std::current_exception();
    }
  }

  const Context& context_;
  const std::function<void(Index)>* task_ = nullptr;
  std::exception_ptr error_;
  std::atomic<bool> dismissed_{false}, cancelled_{false};
  alignas(64) std::atomic<Index> unclaimed_{0};
  std::atomic<Index> unfinished_{0}, front_{0}, back_{0};
};

Context::Context(int threads, Poll poll, Progress progress)
    : threads_(threads > 0 ? threads : openmp_threads()),
      poll_(std::move(poll)),
      progress_(std::move(progress)) {}

void Context::check_interrupt() const {
  if (team_ && team_->cancelled()) throw Cancelled{};
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll_ < std::chrono::milliseconds(50)) return;
  last_poll_ = now;
  poll_();
}

void Context::report(double measure) const {
  check_interrupt();
  if (progress_) progress_(measure);
}

void run_tasks(const Context& context, Index count, double work,
               const std::function<void(Index)>& task) {
  const auto loop = [&] {
    if (count > 1 && Team::share(context, count, task)) return;
    for (Index i = 0; i < count; ++i) {
      context.check_interrupt();
      task(i);
    }
  };
  count > 1 ? Team::assemble(context, work, loop) : loop();
}

void with_team(const Context& context, double work, const std::function<void()>& body) {
  Team::assemble(context, work, body);
}

void parallel_parts(const Context& context, const Bounds& parts, double row_work,
                    const std::function<void(Index)>& task) {
  const auto size = [&](Index k) { return parts[k + 1] - parts[k]; };
  std::vector<Index> shared;
  Index shared_rows = 0;
  for (Index k = 0; k < count_parts(parts); ++k) {
    if (size(k) * 4 * context.threads() > parts.back() && size(k) * row_work > 2e7) {
      task(k);
    } else {
      shared.push_back(k);
      shared_rows += size(k);
    }
  }
  std::sort(shared.begin(), shared.end(), [&](Index a, Index b) { return size(a) > size(b); });
  parallel_for(context, shared.size(), shared_rows * row_work, [&](Index i) { task(shared[i]); });
}

int openmp_threads() {
#ifdef _OPENMP
  return std::min<int>(omp_get_max_threads(), default_cap);
#else
  return 0;
#endif
}

void cap_default_threads(int most) { default_cap = std::max(most, 1); }

void prepare_for_fork() {
#if defined(_OPENMP) && !defined(_WIN32)
  // The pause spares other users of GCC's runtime the pool that we left. It is looked up, since
  // that runtime lacks it before GCC 9. LLVM's renews its pool in the child, unless it was paused.
  using Pause = int (*)(omp_pause_resource_t);
  static const auto pause = reinterpret_cast<Pause>(dlsym(RTLD_DEFAULT, "omp_pause_resource_all"));
  static const bool is_llvm = dlsym(RTLD_DEFAULT, "__kmpc_fork_call");
  const auto before = [] {
    if (pause && !is_llvm) pause(omp_pause_soft);
  };
  pthread_atfork(before, nullptr, [] { is_forked_child = true; });
#endif
}

}  // namespace viewfold
