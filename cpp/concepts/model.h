// Concept factorization: with V = AZ, minimise over W ≥ 0 and Z ≥ 0
//
//     ‖X − VWᵀX‖² + tr(VᵀMV) + (stiffness / 2) ‖VᵀV − I‖²
//
// X enters only through K = XXᵀ. M and the stiffness already carry the regulariser's weight.
#pragma once

#include <array>

#include "concepts/groups.h"
#include "concepts/kernel.h"

namespace viewfold {

struct ConceptProblem {
  const Kernel& kernel;
  double trace;  // of K
  const Groups& groups;
  const Graph& penalty;  // AᵀMA
  double stiffness;
  Index held;  // this many first rows of Z keep their starting values
};

struct ConceptOptions {
  // Stop when an iteration lowers the objective by less than this share of its first value.
  double tolerance;
  Index max_iterations;
};

// The three terms of the objective, in the order above.
using Terms = std::array<double, 3>;

inline double total(const Terms& terms) { return terms[0] + terms[1] + terms[2]; }

// The factors, and the products that each step keeps up to date.
struct Factors {
  Dense w, z;
  Dense v;         // AZ
  Dense overlaps;  // S = VᵀV
  Dense kw;        // KW
  Dense gram;      // B = WᵀKW

  void set_z(const Context& context, const ConceptProblem& problem, Dense next);
  void set_w(const Context& context, Dense next, Dense next_kw);
  Terms terms(const Context& context, const ConceptProblem& problem) const;
};

struct ConceptResult {
  Factors factors;
  std::vector<Terms> history;  // at the start, and after each iteration
  bool converged = false;
};

// Repeats step(factors, objective, negligible) from (w, z), until it gains less than `negligible`.
ConceptResult iterate(const Context& context, const ConceptProblem& problem,
                      const ConceptOptions& options, Dense w, Dense z,
                      const std::function<void(Factors&, double, double)>& step);

// Exact coordinate steps on Z, and exact line searches on W.
ConceptResult solve_by_coordinates(const Context& context, const ConceptProblem& problem,
                                   const ConceptOptions& options, Dense w, Dense z);

// Multiplicative updates. If K may have negative entries, `magnitude` is a kernel whose entries are
// at least their absolute values. Otherwise it is null.
ConceptResult solve_multiplicatively(const Context& context, const ConceptProblem& problem,
                                     const Kernel* magnitude, const ConceptOptions& options,
                                     Dense w, Dense z);

}  // namespace viewfold
