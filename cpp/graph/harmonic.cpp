#include "graph/harmonic.h"

#include "graph/coarsen.h"

namespace viewfold {

// Conjugate gradients for all columns at once, on ((1 + pull) I − N) Y = pull · √D prior, Y = √D H.
void spread_values(const Context& context, const Graph& affinity, Index fixed, DenseIn prior,
                   double pull, Dense& values) {
  constexpr int kMostSteps = 200;
  constexpr double kTolerance = 1e-3;
  const Graph normalised = normalise(affinity);
  const Vector<double> roots = row_sums(affinity).cwiseSqrt();
  Dense image(values.rows(), values.cols());
  const auto apply = [&](const Dense& x) {
    multiply_sparse<double>(context, normalised, x, image);
    image = (1 + pull) * x - image;
    image.topRows(fixed).setZero();
  };
  const auto ratio = [](const Eigen::RowVectorXd& a, const Eigen::RowVectorXd& b) {
    return Eigen::RowVectorXd((b.array() > 0).select(a.array() / b.array(), 0));
  };

  values.topRows(fixed) = prior.topRows(fixed);
  values = roots.asDiagonal() * values;
  apply(values);
  Dense residual = pull * roots.asDiagonal() * prior - image;
  residual.topRows(fixed).setZero();
  Dense direction = residual;
  Eigen::RowVectorXd squares = column_dots(residual, residual);
  const double goal = kTolerance * kTolerance * squares.sum();
  for (int step = 0; step < kMostSteps && squares.sum() > std::max(goal, 1e-20); ++step) {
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

Dense spread_labels(const Context& context, const Graph& affinity, Index classes) {
  constexpr Index kFewNodes = 2000;
  const Dense known = Dense::Identity(affinity.rows(), classes);
  Dense values = known;
  // Each step carries a label one link further, so long distances are crossed on a coarser graph.
  if (affinity.rows() > kFewNodes) {
    const Graph groups = group_nodes(normalise(affinity), classes);
    if (groups.cols() < 0.8 * groups.rows()) {
      const Dense coarse = spread_labels(context, merge_nodes(context, affinity, groups), classes);
      multiply_sparse<double>(context, groups, coarse, values);
    }
  }
  spread_values(context, affinity, classes, known, 0, values);
  return values;
}

}  // namespace viewfold
