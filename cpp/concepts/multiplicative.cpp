// Each update multiplies an entry by the r that minimises an upper bound on the objective, so the
// objective never rises. Half the gradient is split into non-negative parts as P + Q − N − b, where
// Q comes from the quartic term, and only b may have either sign.
#include "concepts/model.h"

namespace viewfold {
namespace {

// Entries stay above this share of the largest. Denormal numbers are slow, and no multiplication
// can move an entry off zero.
constexpr double kFloor = 1e-16;
constexpr double kTiny = 1e-300;  // keeps 0/0 from being NaN

// x ← x · ratio(part), where part(matrix) is one block of a matrix shaped like x.
template <typename Ratio>
Dense scaled(const Context& context, const Dense& x, const Ratio& ratio) {
  const double floor = kFloor * x.maxCoeff();
  Dense next(x.rows(), x.cols());
  parallel_blocks(context, x.size(), 8192, kScalarCost * x.size(), [&](Index first, Index size) {
    const auto part = [&](const Dense& m) { return Eigen::ArrayXd::Map(m.data() + first, size); };
    Eigen::ArrayXd::Map(next.data() + first, size) = (part(x) * ratio(part)).max(floor);
  });
  return next;
}

// r = (b + N) / P, when b ≥ 0
Dense plain_update(const Context& context, const Dense& x, const Dense& gain, const Dense& p) {
  return scaled(context, x, [&](auto part) { return part(gain) / (part(p) + kTiny); });
}

// r = (b + √(b² + 4PN)) / 2P
Dense signed_update(const Context& context, const Dense& x, const Dense& b, const Dense& p,
                    const Dense& n) {
  return scaled(context, x, [&](auto part) {
    // The second form is the same number, without the cancellation that b < 0 would cause.
    const Eigen::ArrayXd sum = part(b).abs() + (part(b).square() + 4 * part(p) * part(n)).sqrt();
    return (part(b) >= 0).select(sum / (2 * part(p) + kTiny), 2 * part(n) / (sum + kTiny)).eval();
  });
}

// The positive root of Q r⁴ + (P + b⁻) r² = N + b⁺
Dense quartic_update(const Context& context, const Dense& x, const Dense& b, const Dense& p,
                     const Dense& n, const Dense& q) {
  return scaled(context, x, [&](auto part) {
    const auto loss = part(p) - part(b).min(0);
    const auto gain = part(n) + part(b).max(0);
    return (2 * gain / (loss + (loss.square() + 4 * part(q) * gain).sqrt() + kTiny)).sqrt();
  });
}

class Updates {
 public:
  Updates(const Context& context, const ConceptProblem& problem, const Kernel* magnitude)
      : context_(context),
        problem_(problem),
        magnitude_(magnitude),
        plus_(select_links(context, problem.penalty, [](Index, Index, double m) { return m > 0; })),
        minus_(
            select_links(context, problem.penalty, [](Index, Index, double m) { return m < 0; })) {
    minus_.coeffs() *= -1;
  }

  // b = KV, P = K⁺WS and N = K⁻WS, with K± = (magnitude ± K) / 2
  void update_w(Factors& f) const {
    const Dense b = problem_.kernel.times(context_, f.v);
    Dense w;
    if (magnitude_) {
      const Dense bound = magnitude_->times(context_, f.w);
      const auto part = [&](double sign) {
        return times(context_, (bound + sign * f.kw).cwiseMax(0) / 2, f.overlaps);
      };
      w = signed_update(context_, f.w, b, part(1), part(-1));
    } else {
      w = plain_update(context_, f.w, b, times(context_, f.kw, f.overlaps));
    }
    Dense kw = problem_.kernel.times(context_, w);
    f.set_w(context_, std::move(w), std::move(kw));
  }

  // b = AᵀKW, P = AᵀVB⁺ + M⁺Z, N = AᵀVB⁻ + M⁻Z + stiffness · AᵀV, Q = stiffness · AᵀVS
  void update_z(Factors& f) const {
    const Dense b = problem_.groups.collapse(context_, f.kw);
    const Dense av = problem_.groups.collapse(context_, f.v);
    Dense p(av.rows(), av.cols()), n(av.rows(), av.cols());
    multiply_sparse<double>(context_, plus_, f.z, p);
    multiply_sparse<double>(context_, minus_, f.z, n);
    multiply<double>(context_, av, f.gram.cwiseMax(0), p, Update::kAdd);
    if (magnitude_) multiply<double>(context_, av, f.gram.cwiseMin(0), n, Update::kSubtract);
    Dense z;
    if (problem_.stiffness > 0) {
      n += problem_.stiffness * av;
      z = quartic_update(context_, f.z, b, p, n,
                         times(context_, av, problem_.stiffness * f.overlaps));
    } else if (magnitude_) {
      z = signed_update(context_, f.z, b, p, n);
    } else {
      z = plain_update(context_, f.z, n += b, p);
    }
    z.topRows(problem_.held) = f.z.topRows(problem_.held);
    f.set_z(context_, problem_, std::move(z));
  }

 private:
  const Context& context_;
  const ConceptProblem& problem_;
  const Kernel* magnitude_;
  Graph plus_, minus_;  // M⁺ and M⁻
};

}  // namespace

ConceptResult solve_multiplicatively(const Context& context, const ConceptProblem& problem,
                                     const Kernel* magnitude, const ConceptOptions& options,
                                     Dense w, Dense z) {
  const Updates updates(context, problem, magnitude);
  return iterate(context, problem, options, std::move(w), std::move(z),
                 [&](Factors& f, double, double) {
                   updates.update_w(f);
                   updates.update_z(f);
                 });
}

}  // namespace viewfold
