// A plain OpenMP loop for each parallel loop. It does not stop on Ctrl-C, or survive an exception.
#include "parallel/parallel.h"

#include <omp.h>

namespace viewfold {

// Only lets Context::helpers say that there are other threads.
class Team {
 public:
  explicit Team(const Context& context) : context_(context), outer_(context.team_) {
    context.team_ = this;
  }
  ~Team() { context_.team_ = outer_; }

 private:
  const Context& context_;
  Team* outer_;
};

Context::Context(int threads, Poll, Progress)
    : threads_(threads > 0 ? threads : openmp_threads()) {}
void Context::check_interrupt() const {}
void Context::report(double) const {}

void run_tasks(const Context& context, Index count, double,
               const std::function<void(Index)>& task) {
  if (count == 1 || context.threads() == 1 || omp_in_parallel()) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
#pragma omp parallel for schedule(dynamic) num_threads(context.threads())
  for (Index i = 0; i < count; ++i) task(i);
}

void with_team(const Context& context, double, const std::function<void()>& body) {
  if (omp_in_parallel()) return body();
  const Team team(context);
  body();
}

void parallel_parts(const Context& context, const Bounds& parts, double row_work,
                    const std::function<void(Index)>& task) {
  parallel_for(context, count_parts(parts), parts.back() * row_work, task);
}

int openmp_threads() { return omp_get_max_threads(); }
void cap_default_threads(int) {}
void prepare_for_fork() {}

}  // namespace viewfold
