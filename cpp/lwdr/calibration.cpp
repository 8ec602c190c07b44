// Damped Newton steps on a convex loss, in x = (biases, sharpness a):
//
//     −Σᵢ wᵢ Σⱼ tᵢⱼ log pᵢⱼ + ½ biasᵀ P bias − log a + a/usual
#include "lwdr/calibration.h"

#include <cmath>

#include "linalg/cholesky.h"
#include "linalg/products.h"

namespace viewfold::lwdr {
namespace {

// A priori the biases have this variance, which a class of a few rows cannot overcome.
constexpr double kBiasVariance = 1.0 / 3;
// A regression already favours its large classes, so the biases are nearly free along log sizes.
constexpr double kSizeVariance = 10;
// Log probabilities stay above this, so that none is a denormal number.
constexpr double kLeastLogit = -200;

class CalibrationLoss {
 public:
  CalibrationLoss(const Matrix<double>& evidence, const std::vector<Index>& classes,
                  const Vector<double>& weights, const Vector<double>& log_sizes, double count,
                  double usual)
      : evidence_(evidence.transpose()),
        weights_(weights.transpose()),
        c_(evidence.cols()),
        usual_(usual),
        wanted_(Vector<double>::Zero(c_ + 1)),
        offsets_(Vector<double>::Zero(c_)),
        precision_(Matrix<double>::Identity(c_, c_) / kBiasVariance),
        p_(c_, evidence.rows()) {
    // The targets t spread the weight of one more sample over all classes, so that classes which
    // never overlap are not certain.
    const double total = weights.sum(), spread = 1 / (count + 1);
    for (Index i = 0; i < weights.size(); ++i) wanted_[classes[i]] += weights[i];
    const Vector<double> shares = wanted_.head(c_) / std::max(total, 1e-300);
    for (Index i = 0; i < weights.size(); ++i) {
      wanted_[c_] += weights[i] * ((1 - spread) * evidence(i, classes[i]) +
                                   spread * evidence.row(i).dot(shares));
    }
    if (!log_sizes.size()) return;
    for (Index j = 0; j < c_; ++j) offsets_[j] = shares[j] > 0 ? std::log(shares[j]) : -1e6;
    const Vector<double> along = log_sizes.array() - log_sizes.mean();
    precision_ -= along.lazyProduct(along.transpose()) /
                  (kBiasVariance * (kBiasVariance / kSizeVariance + along.squaredNorm()));
  }

  // Also keeps the probabilities for `derivatives`.
  double value(const Vector<double>& x) {
    PerRow largest = PerRow::Constant(p_.cols(), -INFINITY), sums = PerRow::Zero(p_.cols());
    for (Index j = 0; j < c_; ++j) {
      p_.row(j) = x[c_] * evidence_.row(j) + (offsets_[j] + x[j]);
      largest = largest.max(p_.row(j));
    }
    for (auto own : p_.rowwise()) sums += own = (own - largest).max(kLeastLogit).exp();
    p_.rowwise() *= sums.inverse().eval();
    return (weights_ * (largest + sums.log())).sum() - wanted_.dot(x) +
           x.head(c_).dot(precision_.lazyProduct(x.head(c_))) / 2 - std::log(x[c_]) +
           x[c_] / usual_;
  }

  // At the latest x. Only the upper triangle of the Hessian is filled.
  void derivatives(const Context& context, const Vector<double>& x, Vector<double>& gradient,
                   Matrix<double>& hessian) {
    PerRow means = PerRow::Zero(p_.cols());
    for (Index j = 0; j < c_; ++j) means += p_.row(j) * evidence_.row(j);
    gradient << precision_.lazyProduct(x.head(c_)),
        (weights_ * means).sum() - 1 / x[c_] + 1 / usual_;
    gradient -= wanted_;
    hessian.topLeftCorner(c_, c_) = precision_;
    hessian(c_, c_) = 1 / (x[c_] * x[c_]);
    for (Index j = 0; j < c_; ++j) {
      const auto mass = weights_ * p_.row(j);
      const double expected = mass.sum();
      gradient[j] += expected;
      hessian(j, j) += expected;
      hessian(j, c_) = (mass * (evidence_.row(j) - means)).sum();
      hessian(c_, c_) += (mass * (evidence_.row(j) - means).square()).sum();
    }
    p_.rowwise() *= weights_.sqrt().eval();
    by_row_.resize(p_.cols(), c_);
    transpose<double>(p_.matrix(), by_row_);
    multiply_symmetric<double>(context, by_row_, hessian.topLeftCorner(c_, c_), Update::kSubtract);
  }

 private:
  // A class is a row here, so that SIMD runs along the samples however few the classes are.
  using ByClass = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using PerRow = Eigen::Array<double, 1, Eigen::Dynamic>;

  const ByClass evidence_;
  const PerRow weights_;
  const Index c_;
  const double usual_;
  Vector<double> wanted_;  // what the targets make of each term of the logits
  Vector<double> offsets_;
  Matrix<double> precision_, by_row_;
  ByClass p_;
};

}  // namespace

Calibration calibrate(const Context& context, const Matrix<double>& evidence,
                      const std::vector<Index>& classes, const Vector<double>& weights,
                      const Vector<double>& log_sizes, double count, double usual,
                      const Calibration& start, double to_beat) {
  // A step that promises less than this is the last. Convergence is quadratic by then.
  constexpr double kLastDecrease = 1e-3, kShortestStep = 1e-6, kMostUnderstated = 3;
  constexpr int kMostSteps = 50;
  const Index c = evidence.cols(), free = log_sizes.size() ? c + 1 : 1;
  CalibrationLoss loss(evidence, classes, weights, log_sizes, count, usual);
  Vector<double> x(c + 1), gradient(c + 1);
  x << start.bias, start.sharpness;
  Matrix<double> hessian(c + 1, c + 1), step;
  double value = loss.value(x);
  for (int taken = 0; taken < kMostSteps; ++taken) {
    context.check_interrupt();
    loss.derivatives(context, x, gradient, hessian);
    step = -gradient.tail(free);
    if (!cholesky<double>(context, hessian.bottomRightCorner(free, free))) break;
    solve_cholesky<double>(context, hessian.bottomRightCorner(free, free), step);
    const double decrease = -gradient.tail(free).dot(step.col(0));
    if (decrease < kLastDecrease) {
      x.tail(free) += step.col(0);
      value -= decrease / 2;
      break;
    }
    // The loss flattens further on, so the step can understate what is left, but not by this much.
    if (value - kMostUnderstated * decrease > to_beat) break;
    // The sharpness loses at most nine tenths, and the step halves until the loss falls.
    const Vector<double> from = x;
    const double before = value;
    double length = std::min(1.0, 0.9 * x[c] / std::max(-step(free - 1, 0), 1e-300));
    do {
      x.tail(free) = from.tail(free) + length * step.col(0);
      value = loss.value(x);
    } while (!(value < before) && (length /= 2) > kShortestStep);
    if (!(value < before)) return {from[c], from.head(c), before};
  }
  return {x[c], x.head(c), value};
}

}  // namespace viewfold::lwdr
