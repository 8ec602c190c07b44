// The default solver. Sweeps over Z need no product with K, so many of them run for each step on W.
#include "concepts/model.h"
#include "concepts/row_step.h"
#include "concepts/weight_step.h"

namespace viewfold {
namespace {

class Sweeps {
 public:
  Sweeps(const Context& context, const ConceptProblem& problem)
      : context_(context), problem_(problem), diagonal_(problem.penalty.diagonal()) {
    const Graph& m = problem.penalty;
    const ShortIndex *starts = m.outerIndexPtr(), *columns = m.innerIndexPtr();
    for (Index i = 0; i < m.rows(); ++i) {
      const auto [low, high] = std::equal_range(columns + starts[i], columns + starts[i + 1], i);
      earlier_ends_.push_back(low - columns);
      later_starts_.push_back(high - columns);
    }
  }

  // Sweeps until one gains little. Changes spread slowly along a graph, so each sweep starts ahead
  // of the last result, by Nesterov's momentum k/(k + 3). If that raises the objective, the sweep
  // is dropped and the momentum restarts.
  void improve(Factors& f, double objective, double negligible) const {
    constexpr int kMostSweeps = 100;  // so that W gets its turn
    // Sweeps stop when one adds less than this share to their gain. Without a graph the rows barely
    // interact, and there is little more to gain until W moves.
    constexpr double kStalledWithGraph = 1e-4, kStalledWithoutGraph = 1e-2;
    // An iteration holds several sweeps, so each is held to a part of its tolerance.
    constexpr double kSweepsPerTolerance = 5;
    const double stalled = problem_.penalty.nonZeros() ? kStalledWithGraph : kStalledWithoutGraph;
    const Dense fit_linear = problem_.groups.collapse(context_, f.kw);
    Dense other = f.z;
    double gained = 0;
    for (int count = 0, run = 0; count < kMostSweeps; ++count) {
      other = (f.z + run / (run + 3.0) * (f.z - other)).cwiseMax(0);
      const double gain = objective - gained - sweep(f.gram, fit_linear, other);
      if (gain < 0 && run > 0) {
        run = 0;
        continue;
      }
      f.z.swap(other);
      gained += gain;
      ++run;
      if (gain <= std::max(negligible / kSweepsPerTolerance, stalled * gained)) break;
    }
    f.set_z(context_, problem_, std::move(f.z));
  }

 private:
  // Improves each row in turn, and returns the new objective.
  double sweep(const Dense& gram, const Dense& fit_linear, Dense& z) const {
    constexpr Index kBlock = 2048, kTaskRows = 128;
    const Index k = z.cols();
    const double stiffness = problem_.stiffness;
    const Graph& m = problem_.penalty;
    const ShortIndex* starts = m.outerIndexPtr();
    const Dense identity = Dense::Identity(k, k);
    RowStep step(stiffness > 0 ? gram + stiffness * (overlaps(z) - identity) : gram, stiffness);
    Dense from_later(std::min(kBlock, z.rows()), k);
    Eigen::RowVectorXd from_earlier(k), linear(k), sums = Eigen::RowVectorXd::Zero(k);
    for (Index first = 0; first < z.rows(); first += kBlock) {
      context_.check_interrupt();
      const Index size = std::min(kBlock, z.rows() - first);
      const double work = sparse_work(m, k) / 2 * size / z.rows();
      parallel_blocks(context_, size, kTaskRows, work, [&](Index at, Index count) {
        multiply_spans<double>(m, &later_starts_[first + at], starts + first + at + 1, z,
                               from_later.middleRows(at, count));
      });
      for (Index i = first; i < first + size; ++i) {
        multiply_spans<double>(m, starts + i, &earlier_ends_[i], z, from_earlier);
        linear = fit_linear.row(i) - from_earlier - from_later.row(i - first);
        if (i >= problem_.held)
          step.improve_counted(problem_.groups.sizes()[i], diagonal_[i], linear, &z(i, 0));
        sums +=
            z.row(i).cwiseProduct(diagonal_[i] * z.row(i) + 2 * (from_earlier - fit_linear.row(i)));
      }
    }
    // The coupling is B + stiffness (S − I), which gives S for free. Subtracting B cancels too many
    // digits if the stiffness is below this share of it.
    constexpr double kLeastStiffnessShare = 1e-3;
    const bool recoverable = stiffness > kLeastStiffnessShare * gram.norm();
    const Dense s = recoverable ? (step.coupling() - gram) / stiffness + identity : overlaps(z);
    return problem_.trace + sums.sum() + gram.cwiseProduct(s).sum() +
           stiffness / 2 * (s - identity).squaredNorm();
  }

  // S = VᵀV
  Dense overlaps(const Dense& z) const {
    if (z.rows() == problem_.groups.samples()) return inner(context_, z, z);
    return inner(context_, z, problem_.groups.sizes().asDiagonal() * z);
  }

  const Context& context_;
  const ConceptProblem& problem_;
  Vector<double> diagonal_;                              // of the penalty
  std::vector<ShortIndex> earlier_ends_, later_starts_;  // of each row's parts beside it
};

}  // namespace

ConceptResult solve_by_coordinates(const Context& context, const ConceptProblem& problem,
                                   const ConceptOptions& options, Dense w, Dense z) {
  const Sweeps sweeps(context, problem);
  WeightSteps weights(context, problem, z.cols());
  return iterate(context, problem, options, std::move(w), std::move(z),
                 [&](Factors& f, double objective, double negligible) {
                   sweeps.improve(f, objective, negligible);
                   weights.improve(f, negligible);
                 });
}

}  // namespace viewfold
