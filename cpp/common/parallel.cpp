#include "common/parallel.h"

#include <exception>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace viewfold {
namespace {

// Unwinds a worker after another thread's exception, which is the one that the caller sees.
struct Cancelled {};

}  // namespace

Context::Context(int threads, Poll poll, Progress progress)
    : threads_(threads > 0 ? threads : openmp_threads()),
      poll_(std::move(poll)),
      progress_(std::move(progress)) {}

void Context::check_interrupt() const {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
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

void run_tasks(const Context& context, Index count, const std::function<void(Index)>& task) {
#ifdef _OPENMP
  if (count > 1 && context.threads() > 1 && !omp_in_parallel()) {
    std::atomic<Index> next{0};
    std::atomic<int> working{0};
    std::exception_ptr error;
#pragma omp parallel num_threads(context.threads())
    {
      try {
        for (++working; !context.cancelled_;) {
          const Index i = next++;
          if (i >= count) break;
          context.check_interrupt();
          task(i);
        }
        // Only the calling thread sees signals, so it keeps looking while a long task ends.
        for (--working; omp_get_thread_num() == 0 && working > 0;) {
          context.check_interrupt();
          std::this_thread::yield();
        }
      } catch (...) {
        if (!context.cancelled_.exchange(true)) error = std::current_exception();
      }
    }
    context.cancelled_ = false;
    if (error) std::rethrow_exception(error);
    return;
  }
#endif
  for (Index i = 0; i < count; ++i) {
    context.check_interrupt();
    task(i);
  }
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
  return omp_get_max_threads();
#else
  return 0;
#endif
}

void prepare_for_fork() {
#if defined(_OPENMP) && !defined(_WIN32)
  // The child inherits the pool's records but not its threads, and would wait for them for ever.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

}  // namespace viewfold
