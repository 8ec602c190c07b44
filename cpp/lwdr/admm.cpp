// Over-relaxed ADMM. H has two copies, each with its own penalty θ: L carries the label loss, and
// T the nuclear norms. S₁ and S₂ are the points that their proximal steps start from.
#include "lwdr/shrink.h"
#include "lwdr/solve.h"
#include "lwdr/steps.h"
#include "lwdr/view_weights.h"

namespace viewfold::lwdr {
namespace {

// Over-relaxation, in the usual range of 1.5 to 1.8. Any value in (0, 2) converges.
constexpr double kRelaxation = 1.6;
// θ₂ over the geometric mean of the two ratios that set it. It affects only the iteration count.
constexpr double kRankPenaltyFactor = 3;
// Penalties are reset when they are off by this factor. With 3, classes of nine samples would sit
// exactly on the limit, and rounding would decide.
constexpr double kRetuningFactor = 2.9;
// A reset costs a factorisation, so the last one must have served this many iterations.
constexpr int kLeastIterationsPerRetuning = 5;
// ADMM is proved to converge if its penalties change only finitely often.
constexpr int kMostRetunings = 10;
// New view weights cost a factorisation too, and the iterates need time to follow the last ones.
constexpr int kLeastIterationsPerWeights = 2;
// They are worth it if they would remove more than this share of the gap.
constexpr double kLeastViewGapShare = 0.5;

struct Penalties {
  double label, rank;  // θ₁, θ₂

  // Each θ should be about the size of its multiplier over the size of its copy.
  static Penalties balanced(double label_ratio, double rank_ratio) {
    return {label_ratio, kRankPenaltyFactor * std::sqrt(label_ratio * rank_ratio)};
  }
  double total() const { return label + rank; }
  bool far_from(const Penalties& other) const {
    const auto far = [](double a, double b) {
      return a > kRetuningFactor * b || b > kRetuningFactor * a;
    };
    return far(label, other.label) || far(rank, other.rank);
  }
};

class Admm {
  const Context& context_;
  const Bounds& class_bounds_;
  const Options& options_;
  Ridge& ridge_;
  Steps steps_;
  const Matrix<double>& y_;
  Matrix<double> s1_, s2_, t_, z_, b_;
  PerColumn v_factor_, l_factor_;
  Vector<double> weights_;
  NewtonWeights newton_;
  Penalties theta_;
  double h_norm_, nuclear_norm_ = 0, label_ratio_ = 0, rank_ratio_ = 0;
  int factor_age_ = 0, retunings_ = 0;

  // L's multiplier V, then L and H. None is stored: each is an expression on a span of rows.
  auto label_multiplier(Span at) const { return (at(y_) - at(s1_)).rowwise() * v_factor_; }
  auto label_copy(Span at) const { return at(s1_) + (at(y_) - at(s1_)).rowwise() * l_factor_; }
  auto features(Span at) const {
    return at(b_) - 2 * options_.beta / theta_.total() * at(steps_.dual());
  }

 public:
  Admm(const Context& context, const Labels& labels, const Options& options, Ridge& ridge)
      : context_(context),
        class_bounds_(labels.class_bounds),
        options_(options),
        ridge_(ridge),
        steps_(context, labels, options, ridge),
        y_(steps_.targets()),
        s1_(y_),
        s2_(y_),
        t_(y_),
        z_(Matrix<double>::Zero(y_.rows(), y_.cols())),
        b_(y_.rows(), y_.cols()),
        weights_(options.start_weights),
        h_norm_(y_.norm()) {
    const double column_norm = h_norm_ / std::sqrt(y_.cols());
    theta_ = Penalties::balanced(std::min(1.0, options.gamma / column_norm),
                                 options.alpha / column_norm);
  }

  Solution run() {
    Solution solution;
    for (Index iteration = 0; iteration < options_.max_iter; ++iteration) {
      label_step();
      low_rank_step();
      refresh_factor();
      ridge_step();
      const Certificate certificate = steps_.certify(t_, nuclear_norm_, z_);
      solution.objectives.push_back(certificate.objective);
      solution.gap = certificate.relative_gap();
      context_.report(solution.gap);
      solution.status = status_of(certificate);
      if (solution.status != Status::kOutOfIterations) break;
      relax();
      view_weight_step(certificate);
    }
    steps_.finish(solution);
    return solution;
  }

 private:
  // With Q = Y − S₁:   V = Q·min(θ₁/(1 + θ₁), γ/‖q‖) by column,   L = S₁ + V/θ₁.
  // Both are column scalings of Q, so only the factors are kept.
  void label_step() {
    const PerColumn distance = steps_.label_distances(s1_);
    v_factor_ = options_.gamma / distance.max(options_.gamma * (1 + 1 / theta_.label));
    l_factor_ = v_factor_ / theta_.label;
    label_ratio_ =
        (distance * v_factor_).matrix().norm() / (distance * (1 - l_factor_)).matrix().norm();
  }

  // Tᵢ = (S₂)ᵢ with singular values shrunk by α/θ₂,   Z = θ₂(S₂ − T)
  void low_rank_step() {
    if (options_.alpha == 0) return;
    nuclear_norm_ = shrink_classes(context_, class_bounds_, s2_, options_.alpha / theta_.rank, t_);
    const auto update = [&](Span at, auto sums) {
      at(z_) = theta_.rank * (at(s2_) - at(t_));
      sums = at(z_).square().colwise().sum();
    };
    rank_ratio_ = std::sqrt(steps_.sum_rows(1, update).sum()) / h_norm_;
  }

  // Factorises the ridge system if the view weights have changed (factor_age_ is then 0), or if the
  // penalties are far from balanced. Either way the penalties are reset.
  void refresh_factor() {
    const Penalties wanted = Penalties::balanced(label_ratio_, rank_ratio_);
    const bool usable =
        std::isnormal(wanted.label) && (options_.alpha == 0 || std::isnormal(wanted.rank));
    if (usable && factor_age_ >= kLeastIterationsPerRetuning && retunings_ < kMostRetunings &&
        wanted.far_from(theta_)) {
      ++retunings_;
      factor_age_ = 0;
    }
    if (factor_age_++ > 0) return;
    if (usable) theta_ = wanted;
    steps_.factorise(weights_, 2 * options_.beta * (1 + 1 / theta_.total()));
  }

  // B = (θ₁L + θ₂T + V − Z)/ρ,   then W and H = B − (2β/ρ)A together
  void ridge_step() {
    const double share = 1 / theta_.total();
    steps_.for_rows([&](Span at) {
      at(b_) = share * (theta_.label * label_copy(at) + label_multiplier(at) +
                        theta_.rank * at(t_) - at(z_));
    });
    steps_.fit(b_);
    if (options_.alpha == 0) steps_.for_rows([&](Span at) { at(t_) = features(at); });
  }

  // S₁ = L − V/θ₁ + r(H − L),   S₂ = T + Z/θ₂ + r(H − T)
  void relax() {
    const auto update = [&](Span at, auto sums) {
      at(s1_) = (1 - kRelaxation) * label_copy(at) - (1 / theta_.label) * label_multiplier(at) +
                kRelaxation * features(at);
      if (options_.alpha > 0) {
        at(s2_) =
            (1 - kRelaxation) * at(t_) + (1 / theta_.rank) * at(z_) + kRelaxation * features(at);
      }
      sums = features(at).square().colwise().sum();
    };
    h_norm_ = std::sqrt(steps_.sum_rows(1, update).sum());
  }

  // A Newton step on δ, if the view weights account for most of the gap.
  void view_weight_step(const Certificate& certificate) {
    if (!options_.learn_view_weights || factor_age_ < kLeastIterationsPerWeights ||
        certificate.view_gap <= kLeastViewGapShare * certificate.gap)
      return;
    weights_ = newton_.step(context_, weights_, steps_.gains(), ridge_.curvature());
    factor_age_ = 0;
  }

  Status status_of(const Certificate& certificate) const {
    // The tolerance is out of reach once rounding fills this share of it, and of the gap.
    constexpr double kShareOfTolerance = 0.5, kShareOfGap = 0.25;
    const double allowed = options_.tol * certificate.objective;
    if (certificate.relative_gap() <= options_.tol) return Status::kConverged;
    const bool stuck = certificate.rounding > kShareOfTolerance * allowed &&
                       certificate.rounding > kShareOfGap * certificate.gap;
    return stuck ? Status::kOutOfPrecision : Status::kOutOfIterations;
  }
};

}  // namespace

Solution solve_admm(const Context& context, const Labels& labels, const Options& options,
                    Ridge& ridge) {
  return Admm(context, labels, options, ridge).run();
}

}  // namespace viewfold::lwdr
