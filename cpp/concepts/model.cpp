#include "concepts/model.h"

#include <cmath>

namespace viewfold {

void Factors::set_z(const Context& context, const ConceptProblem& problem, Dense next) {
  z = std::move(next);
  v = problem.groups.expand(context, z);
  overlaps = inner(context, v, v);
}

void Factors::set_w(const Context& context, Dense next, Dense next_kw) {
  w = std::move(next);
  kw = std::move(next_kw);
  const Dense product = inner(context, w, kw);
  gram = (product + product.transpose()) / 2;
}

Terms Factors::terms(const Context& context, const ConceptProblem& problem) const {
  const double fit =
      problem.trace - 2 * v.cwiseProduct(kw).sum() + gram.cwiseProduct(overlaps).sum();
  Dense mz(z.rows(), z.cols());
  multiply_sparse<double>(context, problem.penalty, z, mz);
  const double skew = (overlaps - Dense::Identity(z.cols(), z.cols())).squaredNorm();
  return {fit, z.cwiseProduct(mz).sum(), problem.stiffness / 2 * skew};
}

ConceptResult iterate(const Context& context, const ConceptProblem& problem,
                      const ConceptOptions& options, Dense w, Dense z,
                      const std::function<void(Factors&, double, double)>& step) {
  ConceptResult result;
  Factors& factors = result.factors;
  factors.set_z(context, problem, std::move(z));
  Dense kw = problem.kernel.times(context, w);
  factors.set_w(context, std::move(w), std::move(kw));
  result.history.push_back(factors.terms(context, problem));
  const double negligible = options.tolerance * std::abs(total(result.history[0]));
  for (Index i = 0; i < options.max_iterations && !result.converged; ++i) {
    const double before = total(result.history.back());
    step(factors, before, negligible);
    result.history.push_back(factors.terms(context, problem));
    const double after = total(result.history.back());
    if (!std::isfinite(after)) {
      throw std::domain_error("the objective is not finite: is the kernel positive semi-definite?");
    }
    result.converged = options.tolerance > 0 && before - after <= negligible;
    context.report(after);
  }
  return result;
}

}  // namespace viewfold
