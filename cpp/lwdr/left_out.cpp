#include "lwdr/solve.h"
#include "lwdr/steps.h"
#include "lwdr/view_weights.h"

namespace viewfold::lwdr {

Solution left_out_ridge(const Context& context, const Labels& labels, const Vector<double>& weights,
                        double shift, bool learn_view_weights, Ridge& ridge) {
  Options options{};
  options.fit_intercept = options.leave_one_out = true;
  Steps steps(context, labels, options, ridge);
  steps.factorise(weights, shift);
  steps.fit(steps.targets());
  if (learn_view_weights && weights.size() > 1) {
    steps.factorise(NewtonWeights().step(context, weights, steps.gains(), ridge.curvature()),
                    shift);
    steps.fit(steps.targets());
  }
  Solution solution;
  steps.finish(solution);
  return solution;
}

}  // namespace viewfold::lwdr
