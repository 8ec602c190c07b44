// The steps and measures that both schedules are made of, on n × c matrices.
#pragma once

#include "lwdr/problem.h"
#include "lwdr/ridge.h"
#include "parallel/parallel.h"

namespace viewfold::lwdr {

// One number for each class column.
using PerColumn = Eigen::Array<double, 1, Eigen::Dynamic>;

// Picks the same run of rows from any n × c matrix.
struct Span {
  Index first, size;

  template <typename M>
  auto operator()(M& matrix) const {
    using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    using Element = std::conditional_t<std::is_const_v<M>, const Array, Array>;
    return Eigen::Map<Element>(matrix.data() + first * matrix.cols(), size, matrix.cols());
  }
};

struct Certificate {
  double objective;  // at (W, T), with the best E and δ for them
  double gap;        // to a feasible dual point, so at least the distance from the optimum
  double rounding;   // the part of the gap that allows for rounding
  double view_gap;   // the part that better view weights would remove

  double relative_gap() const { return objective > 0 ? gap / objective : 0; }
};

class Steps {
 public:
  Steps(const Context& context, const Labels& labels, const Options& options, Ridge& ridge);

  const Matrix<double>& targets() const { return targets_; }  // Y
  const Matrix<double>& dual() const { return dual_; }        // A
  const Vector<double>& gains() const { return gains_; }      // q
  const Vector<double>& weights() const { return weights_; }  // δ

  // Calls step(span) for runs of rows that stay in cache.
  template <typename Step>
  void for_rows(const Step& step) const {
    parallel_blocks(context_, targets_.rows(), span_rows_, 4 * kStreamCost * targets_.size(),
                    [&](Index first, Index size) { step(Span{first, size}); });
  }

  // Adds up, in a fixed order, the `count` rows of column sums that step(span, sums) fills.
  template <typename Step>
  Matrix<double> sum_rows(Index count, const Step& step) const {
    const Index spans = ceil_div(targets_.rows(), span_rows_);
    Matrix<double> parts(spans * count, targets_.cols());
    for_rows(
        [&](Span at) { step(at, parts.middleRows(at.first / span_rows_ * count, count).array()); });
    Matrix<double> total = parts.topRows(count);
    for (Index i = 1; i < spans; ++i) total += parts.middleRows(i * count, count);
    return total;
  }

  // ‖(Y − M)[:, j]‖ for each column
  PerColumn label_distances(const Matrix<double>& matrix) const;

  void factorise(const Vector<double>& weights, double shift);

  // The ridge step for the targets B, after which ZW + ubᵀ = B − sA. B must outlive the next call.
  void fit(const Matrix<double>& ridge_targets);

  // `multiplier` is the low-rank term's Z, which must have ‖Zᵢ‖₂ ≤ α.
  Certificate certify(const Matrix<double>& low_rank, double nuclear_norm,
                      const Matrix<double>& multiplier) const;

  // Each row's features, had the latest ridge step not seen that row, less the others' mean. The
  // mean of all rows would give the row's own label away.
  Matrix<double> left_out() const;

  // Fills in the model of the latest ridge step.
  void finish(Solution& solution) const;

 private:
  Eigen::RowVectorXd remove_mean(const Matrix<double>& from, Matrix<double>& to) const;

  const Context& context_;
  const Labels& labels_;
  const Options& options_;
  Ridge& ridge_;
  Matrix<double> targets_, centred_, dual_;
  const Index span_rows_;
  const Matrix<double>* ridge_targets_ = nullptr;
  Eigen::RowVectorXd intercept_;
  Vector<double> weights_, gains_;
  double shift_ = 0;
};

}  // namespace viewfold::lwdr
