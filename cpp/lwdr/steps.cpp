#include "lwdr/steps.h"

namespace viewfold::lwdr {

Steps::Steps(const Context& context, const Labels& labels, const Options& options, Ridge& ridge)
    : context_(context),
      labels_(labels),
      options_(options),
      ridge_(ridge),
      targets_(Matrix<double>::Zero(labels.class_bounds.back(), count_parts(labels.class_bounds))),
      dual_(targets_.rows(), targets_.cols()),
      span_rows_(ceil_div(2048, targets_.cols())),
      intercept_(Eigen::RowVectorXd::Zero(targets_.cols())) {
  for (Index j = 0; j < targets_.cols(); ++j) {
    const Index first = labels.class_bounds[j], size = labels.class_bounds[j + 1] - first;
    targets_.col(j).segment(first, size) = labels.root_weights.segment(first, size);
  }
}

PerColumn Steps::label_distances(const Matrix<double>& matrix) const {
  const auto squares = [&](Span at, auto sums) {
    sums = (at(targets_) - at(matrix)).square().colwise().sum();
  };
  return sum_rows(1, squares).array().sqrt();
}

void Steps::factorise(const Vector<double>& weights, double shift) {
  weights_ = weights;
  shift_ = shift;
  ridge_.factorise(weights, shift);
}

// to = from − umᵀ, with m = fromᵀu/uᵀu
Eigen::RowVectorXd Steps::remove_mean(const Matrix<double>& from, Matrix<double>& to) const {
  const Vector<double>& u = labels_.root_weights;
  const auto roots = [&](Span at) { return u.segment(at.first, at.size); };
  const auto weigh = [&](Span at, auto sums) {
    sums = (at(from).colwise() * roots(at).array()).colwise().sum();
  };
  const Eigen::RowVectorXd mean = sum_rows(1, weigh) / u.squaredNorm();
  to.resizeLike(from);
  for_rows([&](Span at) { at(to) = at(from) - roots(at).lazyProduct(mean).array(); });
  return mean;
}

// The intercept is the mean of B, and the ridge fits the rest.
void Steps::fit(const Matrix<double>& ridge_targets) {
  ridge_targets_ = &ridge_targets;
  if (options_.fit_intercept) {
    intercept_ = remove_mean(ridge_targets, centred_);
    ridge_.solve(centred_, dual_);
    // The dual bound needs uᵀA = 0. Rounding in the means of Z breaks that, and the gap would
    // stall.
    remove_mean(dual_, dual_);
  } else {
    ridge_.solve(ridge_targets, dual_);
  }
  gains_ = ridge_.view_gains();
  if (!gains_.allFinite()) throw Breakdown{};
}

// The dual is ⟨V, Y⟩ − ½‖V‖² − ½‖U‖² − maxₖ‖ZₖᵀU‖²/(4β), for ‖V[:, j]‖ ≤ γ and ‖(V − U)ᵢ‖₂ ≤ α.
// U = 2βA and V = U + Z meet the second bound, and still do once their columns shrink to meet the
// first. Shrinking can only lower ‖ZₖᵀU‖², so 4β²qₖ bounds it.
Certificate Steps::certify(const Matrix<double>& low_rank, double nuclear_norm,
                           const Matrix<double>& multiplier) const {
  const double beta = options_.beta, gamma = options_.gamma;
  enum { kMisfit, kUSquared, kVSquared, kVDotY, kCount };
  const Eigen::ArrayXXd sums = sum_rows(kCount, [&](Span at, auto sums) {
    const auto u = 2 * beta * at(dual_);
    sums.row(kMisfit) =
        (at(*ridge_targets_) - shift_ * at(dual_) - at(low_rank)).square().colwise().sum();
    sums.row(kUSquared) = u.square().colwise().sum();
    sums.row(kVSquared) = (u + at(multiplier)).square().colwise().sum();
    sums.row(kVDotY) = ((u + at(multiplier)) * at(targets_)).colwise().sum();
  });

  const bool learned = options_.learn_view_weights;
  const PerColumn distance = label_distances(low_rank), capped = distance.min(gamma);
  const double norm_sum = weights_.dot(gains_.cwiseSqrt());
  const double penalty = learned ? norm_sum * norm_sum : gains_.sum();
  const double objective = sums.row(kMisfit).sum() / 2 + (capped * (distance - capped / 2)).sum() +
                           options_.alpha * nuclear_norm + beta * penalty;

  const auto conjugate = [&](const Vector<double>& q) {
    return beta * (learned ? q.maxCoeff() : q.sum());
  };
  const double rounding = conjugate(gains_ + ridge_.gain_errors()) - conjugate(gains_);
  const PerColumn kept = gamma / sums.row(kVSquared).sqrt().max(gamma);
  const PerColumn squares = sums.row(kVSquared) + sums.row(kUSquared);
  const double bound = (kept * (sums.row(kVDotY) - kept * squares / 2)).sum() - conjugate(gains_);
  if (!std::isfinite(objective - bound)) throw Breakdown{};
  return {objective, std::max(objective - bound, 0.0) + rounding, rounding,
          conjugate(gains_) - beta * weights_.dot(gains_)};
}

Matrix<double> Steps::left_out() const {
  const Vector<double>& u = labels_.root_weights;
  const Matrix<double>& b = *ridge_targets_;
  const Eigen::RowVectorXd sum = u.transpose().lazyProduct(b);
  const double total = u.squaredNorm();
  // Keeps a row that holds nearly all the weight from dividing by zero.
  constexpr double kLeastOthersShare = 1e-9;
  // Row i of the residual sA grows by 1/(1 − hᵢᵢ), which is one over s times that diagonal.
  Matrix<double> features = b.array() - dual_.array().colwise() / ridge_.inverse_diagonal();
  for (Index i = 0; i < b.rows(); ++i) {
    const double others = std::max(total - u[i] * u[i], kLeastOthersShare * total);
    features.row(i) /= u[i];
    if (options_.fit_intercept) features.row(i) -= (sum - u[i] * b.row(i)) / others;
  }
  return features;
}

void Steps::finish(Solution& solution) const {
  solution.coefficients = ridge_.coefficients();
  solution.view_weights = weights_;
  solution.view_norms = weights_.cwiseProduct(gains_.cwiseSqrt());
  solution.intercept = intercept_;
  solution.fitted = *ridge_targets_ - shift_ * dual_;
  if (labels_.unknown.size()) {
    // The own columns are centred too. Their mean is the same for all rows, so it is an intercept.
    const Matrix<double> own = labels_.unknown.lazyProduct(weights_).asDiagonal() * dual_;
    Matrix<double> unused;
    solution.fitted -= own;
    if (options_.fit_intercept) solution.intercept -= remove_mean(own, unused);
  }
  if (options_.leave_one_out) solution.left_out = left_out();
}

}  // namespace viewfold::lwdr
