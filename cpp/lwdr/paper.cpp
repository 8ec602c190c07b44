#include "lwdr/shrink.h"
#include "lwdr/solve.h"
#include "lwdr/steps.h"
#include "lwdr/view_weights.h"

namespace viewfold::lwdr {

// Equation numbers are the paper's. It gives T and δ no start, and θ two different limits.
Solution solve_paper(const Context& context, const Labels& labels, const Options& options,
                     Ridge& ridge) {
  // The schedule of θ, and the squared change at which Algorithm 1 stops.
  constexpr double kFirstTheta = 1e-3, kLastTheta = 1e6, kGrowth = 1.1, kLeastChange = 1e-6;
  // Of ‖H‖: just enough for shrink_classes to take its fast path. Only the report uses it.
  constexpr double kLightThreshold = 2e-4;
  Steps steps(context, labels, options, ridge);
  const Matrix<double>& y = steps.targets();
  const double shift = 2 * options.beta;
  Matrix<double> h = y, t = y, e = Matrix<double>::Zero(y.rows(), y.cols()), z = e;
  Matrix<double> old_h, old_e, old_coefficients, light = y;
  Vector<double> weights = options.start_weights, old_weights = weights;
  double theta = kFirstTheta;

  Solution solution;
  for (Index iteration = 0; iteration < options.max_iter; ++iteration) {
    old_h = h;
    old_e = e;
    if (iteration == 0 || weights != old_weights) steps.factorise(weights, shift);
    steps.fit(old_h);                                                          // (11)
    h = (old_h - shift * steps.dual() - e + y + theta * t + z) / (2 + theta);  // (13)
    const PerColumn kept = 1 - options.gamma / steps.label_distances(h).max(options.gamma);
    e = (y - h).array().rowwise() * kept;  // (15)
    const double nuclear_norm = shrink_classes(context, labels.class_bounds, h - z / theta,
                                               options.alpha / theta, t);                    // (18)
    if (options.learn_view_weights) weights = proportional_weights(weights, steps.gains());  // (21)
    z += theta * (t - h);                                                                    // (22)
    theta = std::min(kLastTheta, kGrowth * theta);

    // The objective is reported at the better of T and a lightly shrunk H, because T stays at zero
    // while θ is small.
    const double light_norm =
        shrink_classes(context, labels.class_bounds, h, kLightThreshold * h.norm(), light);
    const Certificate at_t = steps.certify(t, nuclear_norm, -z),
                      at_h = steps.certify(light, light_norm, -z);
    const Certificate& certificate = at_t.objective < at_h.objective ? at_t : at_h;
    solution.objectives.push_back(certificate.objective);
    solution.gap = certificate.relative_gap();
    context.report(solution.gap);

    if (iteration == 0) old_coefficients = 0 * ridge.coefficients();
    const double change = (h - old_h).squaredNorm() + (e - old_e).squaredNorm();
    if (change < kLeastChange &&
        change + ridge.squared_distance(old_coefficients, old_weights) < kLeastChange) {
      solution.status = Status::kConverged;
      break;
    }
    old_coefficients = ridge.coefficients();
    old_weights = steps.weights();
  }
  steps.finish(solution);
  return solution;
}

}  // namespace viewfold::lwdr
