#include "graph/spread.h"

#include "graph/coarsen.h"

namespace viewfold {
namespace {

// Conjugate gradients for all columns at once, on ((1 + decay) I − N) Y = D^(-1/2) sources, where N
// is the normalised affinity and Y = D^(1/2) H. `values` holds a guess, and then H.
void solve(const Context& context, const Graph& normalised, const Vector<double>& roots,
           DenseIn sources, double decay, double tolerance, Dense& values) {
  constexpr int kMostSteps = 200;  // bounds the time on long, thin graphs
  Dense image(values.rows(), values.cols());
  const auto apply = [&](const Dense& x) {
    multiply_sparse<double>(context, normalised, x, image);
    image = (1 + decay) * x - image;
  };
  const auto ratio = [](const Eigen::RowVectorXd& a, const Eigen::RowVectorXd& b) {
    return Eigen::RowVectorXd((b.array() > 0).select(a.array() / b.array(), 0));
  };

  Dense residual = roots.cwiseInverse().asDiagonal() * sources;
  const double goal = tolerance * tolerance * residual.squaredNorm();
  values = roots.asDiagonal() * values;
  apply(values);
  residual -= image;
  Dense direction = residual;
  Eigen::RowVectorXd squares = column_dots(residual, residual);
  for (int step = 0; step < kMostSteps && squares.sum() > goal; ++step) {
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

}  // namespace

Dense spread(const Context& context, const Graph& affinity, DenseIn sources, double decay) {
  constexpr Index kFewNodes = 50;  // the steps of `solve` can cross a chain of so few
  // Of the sources. A component's mean is its sources over the decay, which would magnify an error.
  // So the coarsest graph is solved exactly, and steps on the finer ones then leave the means
  // alone.
  constexpr double kOnCoarsest = 1e-12, kFromGuess = 3e-3;
  double tolerance = kOnCoarsest;
  const Graph normalised = normalise(affinity);
  Dense values = Dense::Zero(sources.rows(), sources.cols());
  // Each step carries a label one link further, so long distances are crossed on a coarser graph.
  if (affinity.rows() > kFewNodes) {
    const Graph groups = group_nodes(normalised);
    if (groups.cols() < kMostCoarseShare * groups.rows()) {
      Dense coarse(groups.cols(), sources.cols());
      multiply_sparse<double>(context, Graph(groups.transpose()), sources, coarse);
      coarse = spread(context, merge_nodes(context, affinity, groups), coarse, decay);
      multiply_sparse<double>(context, groups, coarse, values);
      tolerance = kFromGuess;
    }
  }
  solve(context, normalised, row_sums(affinity).cwiseSqrt(), sources, decay, tolerance, values);
  return values;
}

}  // namespace viewfold
