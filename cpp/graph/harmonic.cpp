#include "graph/harmonic.h"

#include "graph/coarsen.h"

namespace viewfold {

// Conjugate gradients for all columns at once, on ((1 + w) I − N) Y = w √D prior, where w is the
// weight of the prior, N the normalised affinity and Y = √D H.
void spread_values(const Context& context, const Graph& affinity, Index fixed, DenseIn prior,
                   double prior_weight, Dense& values) {
  constexpr int kMostSteps = 200;           // bounds the time on long, thin graphs
  constexpr double kTolerance = 1e-3;       // of the first residual: only the best class is used
  constexpr double kLeastResidual = 1e-20;  // squared: a guess this good is exact to rounding
  const Graph normalised = normalise(affinity);
  const Vector<double> roots = row_sums(affinity).cwiseSqrt();
  Dense image(values.rows(), values.cols());
  const auto apply = [&](const Dense& x) {
    multiply_sparse<double>(context, normalised, x, image);
    image = (1 + prior_weight) * x - image;
    image.topRows(fixed).setZero();
  };
  const auto ratio = [](const Eigen::RowVectorXd& a, const Eigen::RowVectorXd& b) {
    return Eigen::RowVectorXd((b.array() > 0).select(a.array() / b.array(), 0));
  };

  values.topRows(fixed) = prior.topRows(fixed);
  values = roots.asDiagonal() * values;
  apply(values);
  Dense residual = prior_weight * roots.asDiagonal() * prior - image;
  residual.topRows(fixed).setZero();
  Dense direction = residual;
  Eigen::RowVectorXd squares = column_dots(residual, residual);
  const double goal = kTolerance * kTolerance * squares.sum();
  for (int step = 0; step < kMostSteps && squares.sum() > std::max(goal, kLeastResidual); ++step) {
    context.check_interrupt();
    apply(direction);
    const Eigen::RowVectorXd lengths = ratio(squares, column_dots(direction, image));
    values += direction * lengths.asDiagonal();
    residual -= image * lengths.asDiagonal();
    const Eigen::RowVectorXd next = column_dots(residual, residual);
    direction = residual + direction * ratio(next, squares).asDiagonal();
    squares = next;
  }
  values = roots.cwiseInverse().asDiagonal() * values;
}

Dense spread_labels(const Context& context, const Graph& affinity, Index class_count) {
  constexpr Index kFewNodes = 200;  // the steps of spread_values can cross a chain of so few
  const Dense known = Dense::Identity(affinity.rows(), class_count);
  Dense values = known;
  // Each step carries a label one link further, so long distances are crossed on a coarser graph.
  if (affinity.rows() > kFewNodes) {
    const Graph groups = group_nodes(normalise(affinity), class_count);
    if (groups.cols() < kMostCoarseShare * groups.rows()) {
      const Dense coarse =
          spread_labels(context, merge_nodes(context, affinity, groups), class_count);
      multiply_sparse<double>(context, groups, coarse, values);
    }
  }
  spread_values(context, affinity, class_count, known, 0, values);
  return values;
}

}  // namespace viewfold
