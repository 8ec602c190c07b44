#include "concepts/kernel.h"

#include "graph/sparse.h"

namespace viewfold {
namespace {

// Wraps product(context, right, out), which works in T.
template <typename T, typename Product>
std::unique_ptr<Kernel> make_kernel(Product product) {
  struct Typed : Kernel {
    explicit Typed(Product&& product) : product(std::move(product)) {}
    Dense times(const Context& context, const Dense& right) const override {
      Matrix<T> out(right.rows(), right.cols());
      product(context, right.cast<T>(), out);
      if constexpr (std::is_same_v<T, double>) {
        return out;
      } else {
        return out.template cast<double>();
      }
    }
    Product product;
  };
  return std::make_unique<Typed>(std::move(product));
}

template <typename T>
ConstMapped<T> as_dense(const Rows<T>& rows) {
  return {rows.values, rows.count, rows.width(), {rows.width()}};
}

}  // namespace

double leading_variance(const Context& context, const Kernel& kernel, Dense guess) {
  const auto centred = [](Dense x) -> Dense { return x.rowwise() - x.colwise().mean().eval(); };
  const auto times_centred = [&](const Dense& x) { return centred(kernel.times(context, x)); };
  // The noise finds the directions that a guess misses, as concentric clusters miss all.
  std::mt19937_64 random(0);
  const double noise = guess.norm() / std::sqrt(guess.size());
  for (double& entry : guess.reshaped<Eigen::RowMajor>()) entry += noise * (draw(random) - 0.5);
  Dense basis = times_centred(centred(std::move(guess)));
  basis /= std::max(basis.cwiseAbs().maxCoeff(), 1e-300);
  const Dense whiten = whitener(inner(context, basis, basis));
  if (whiten.cols() == 0) return 0;
  basis = times(context, basis, whiten);
  return column_dots(basis, times_centred(basis)).sum();
}

template <typename T>
std::unique_ptr<Kernel> linear_kernel(const Rows<T>& samples) {
  if (samples.sparse()) {
    const auto x = std::make_shared<const Sparse<T>>(to_sparse(
        samples.count, samples.width(), samples.row_starts, samples.columns, samples.values));
    const auto transposed = std::make_shared<const Sparse<T>>(x->transpose());
    return make_kernel<T>([x, transposed](const Context& context, In<T> right, Out<T> out) {
      Matrix<T> concepts(x->cols(), right.cols());
      multiply_sparse<T>(context, *transposed, right, concepts);
      multiply_sparse<T>(context, *x, concepts, out);
    });
  }
  return make_kernel<T>([&samples](const Context& context, In<T> right, Out<T> out) {
    Matrix<T> concepts(samples.width(), right.cols());
    back_project<T>(context, samples, right, concepts);
    multiply<T>(context, as_dense(samples), concepts, out);
  });
}

template <typename T>
std::unique_ptr<Kernel> stored_kernel(const Rows<T>& matrix) {
  return make_kernel<T>([&matrix](const Context& context, In<T> right, Out<T> out) {
    multiply<T>(context, as_dense(matrix), right, out);
  });
}

#define VIEWFOLD_INSTANTIATE(T)                                      \
  template std::unique_ptr<Kernel> linear_kernel<T>(const Rows<T>&); \
  template std::unique_ptr<Kernel> stored_kernel<T>(const Rows<T>&);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold
