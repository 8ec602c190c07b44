#include "common/gram.h"

#include "common/products.h"
#include "common/sparse_gram.h"

namespace viewfold {
namespace {

// Terms that one product adds to each entry: enough to hide the update, few enough for the cache.
constexpr Index kDepth = 128;

template <typename T>
void dense_sample_gram(const Context& context, const Rows<T>& rows, Index view, Workspace<T>& panel,
                       Out<T> gram) {
  const Index first = rows.views[view], end = rows.views[view + 1];
  const Index step = ceil_div(end - first, ceil_div(end - first, panel.rows()));
  for (Index col = first; col < end; col += step) {
    const Index depth = std::min(step, end - col);
    const double work = 2 * kStreamCost * rows.count * depth;
    parallel_blocks(context, rows.count, 64, work, [&](Index row, Index size) {
      constexpr Index kHeight = 16;
      Workspace<T> tile(kHeight, depth);
      for (Index at = row; at < row + size; at += kHeight) {
        const Index height = std::min(kHeight, row + size - at);
        load_tile<T>(rows, at, col, tile.topRows(height));
        transpose<T>(tile.topRows(height), panel.block(0, at, depth, height));
      }
    });
    multiply_symmetric<T>(context, panel.topRows(depth), gram,
                          col == first ? Update::kSet : Update::kAdd);
  }
}

template <typename T>
struct PartialGram {
  explicit PartialGram(Index width) : panel(kDepth, width), gram(width, width), sums(width) {}

  void compute(const Context& context, const Rows<T>& rows, const double* u) {
    gram.setZero();
    sums.setZero();
    for (Index row = 0; row < rows.count; row += kDepth) {
      auto tile = panel.topRows(std::min(kDepth, rows.count - row));
      context.check_interrupt();
      densify<T>(context, rows.part(row, tile.rows()), tile);
      for (Index i = 0; i < tile.rows(); ++i) {
        sums += u[row + i] * tile.row(i).transpose().template cast<double>();
      }
      multiply_symmetric<T>(context, tile, gram, Update::kAdd);
    }
  }

  Workspace<T> panel, gram;
  Vector<double> sums;
};

}  // namespace

template <typename T>
void sample_grams(const Context& context, const Rows<T>& rows, Out<T> grams) {
  const Index n = rows.count;
  // A small matrix is not worth sharing between threads, so they take whole views instead.
  const bool by_view = n < 256 && rows.view_count() > 2;
  const double work = by_view ? rows.entries() * (n / 2 + 2 * kStreamCost) : 0;
  parallel_for(context, rows.view_count(), work, [&](Index k) {
    auto gram = grams.middleRows(k * n, n);
    if (rows.sparse()) {
      sparse_sample_gram<T>(context, rows, k, gram);
    } else {
      Workspace<T> panel(std::min(2 * kDepth, rows.views[k + 1] - rows.views[k]), n);
      dense_sample_gram<T>(context, rows, k, panel, gram);
    }
    mirror_upper<T>(context, gram);
  });
}

template <typename T>
Vector<double> feature_gram(const Context& context, const Rows<T>& rows, const double* u,
                            Out<double> gram) {
  if (rows.sparse()) return sparse_feature_gram<T>(context, rows, u, gram);
  constexpr Index kChunk = 16 * kDepth;
  const Index d = rows.width(), chunks = ceil_div(rows.count, kChunk);
  // Threads take whole chunks of narrow rows, and share each product of wide ones. Either way the
  // chunks are added in order.
  const Index at_once = d <= 512 ? std::min<Index>(chunks, std::max(1, 2 * context.threads())) : 1;
  std::vector<std::unique_ptr<PartialGram<T>>> partials;
  for (Index i = 0; i < at_once; ++i) partials.push_back(std::make_unique<PartialGram<T>>(d));

  Vector<double> sums = Vector<double>::Zero(d);
  gram.setZero();
  for (Index start = 0; start < chunks; start += at_once) {
    const Index wave = std::min(at_once, chunks - start);
    parallel_for(context, wave, 0.5 * wave * kChunk * d * d, [&](Index i) {
      const Index first = (start + i) * kChunk;
      partials[i]->compute(context, rows.part(first, std::min(kChunk, rows.count - first)),
                           u + first);
    });
    for (Index i = 0; i < wave; ++i) sums += partials[i]->sums;
    parallel_blocks(context, d, 16, kStreamCost * wave * d * d / 2, [&](Index first, Index size) {
      for (Index i = 0; i < wave; ++i) {
        gram.block(first, first, size, d - first) +=
            partials[i]->gram.block(first, first, size, d - first).template cast<double>();
      }
    });
  }
  return sums;
}

#define VIEWFOLD_INSTANTIATE(T)                                                          \
  template void sample_grams<T>(const Context&, const Rows<T>&, Out<T>);                 \
  template Vector<double> feature_gram<T>(const Context&, const Rows<T>&, const double*, \
                                          Out<double>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)

}  // namespace viewfold
