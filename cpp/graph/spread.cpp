#include "graph/spread.h"

#include "graph/coarsen.h"

namespace viewfold {
namespace {

// Conjugate gradients for all columns at once, on ((1 + decay) I − N) Y = D^(-1/2) sources, where N
// is the normalised affinity and Y = D^(1/2) H. `values` holds a guess, and then H.
void solve(const Context& context, const Graph& normalised, const Vector<double>& roots,
           DenseIn sources, double decay, double tolerance, Dense& values) {
  constexpr int kMostSteps = 200;  // bounds the time on long, thin graphs
  constexpr Index kRows = 256;
  const Index n = values.rows(), width = values.cols();
  // Rows are too short for SIMD, so a block of them is one flat array, and so are its factors.
  const auto flat = [&](auto& matrix, Index first, Index size) {
    return Eigen::ArrayXd::Map(matrix.data() + first * width, size * width);
  };
  const auto ratios = [&](const Eigen::RowVectorXd& a, const Eigen::RowVectorXd& b) -> Dense {
    const Eigen::RowVectorXd row = (b.array() > 0).select(a.array() / b.array(), 0);
    return row.replicate(std::min(kRows, n), 1);
  };
  const auto for_blocks = [&](const auto& step) {
    parallel_blocks(context, n, kRows, sparse_work(normalised, width), step);
  };
  // Runs `step` on each block, and gives the columns' products of a and b as it leaves them.
  Dense partial(ceil_div(n, kRows), width);
  const Dense ones = Dense::Ones(1, kRows);
  const auto dots_after = [&](const Dense& a, const Dense& b, const auto& step) {
    for_blocks([&](Index first, Index size) {
      step(first, size);
      Dense products(size, width);
      flat(products, 0, size) = flat(a, first, size) * flat(b, first, size);
      multiply<double>(context, ones.leftCols(size), products,
                       partial.middleRows(first / kRows, 1));
    });
    return Eigen::RowVectorXd(partial.colwise().sum());
  };
  Dense image(n, width);
  const auto apply = [&](const Dense& x) {
    return dots_after(x, image, [&](Index first, Index size) {
      multiply_rows<double>(normalised, first, x, image.middleRows(first, size));
      flat(image, first, size) = (1 + decay) * flat(x, first, size) - flat(image, first, size);
    });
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
    const Dense lengths = ratios(squares, apply(direction));
    const Eigen::RowVectorXd next = dots_after(residual, residual, [&](Index first, Index size) {
      flat(values, first, size) += flat(lengths, 0, size) * flat(direction, first, size);
      flat(residual, first, size) -= flat(lengths, 0, size) * flat(image, first, size);
    });
    const Dense kept = ratios(next, squares);
    for_blocks([&](Index first, Index size) {
      flat(direction, first, size) =
          flat(residual, first, size) + flat(kept, 0, size) * flat(direction, first, size);
    });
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
