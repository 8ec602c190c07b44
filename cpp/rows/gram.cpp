#include "rows/gram.h"

#include <cmath>

#include "linalg/products.h"
#include "rows/sparse_gram.h"

namespace viewfold {
namespace {

// Terms that one product adds to each entry: enough to hide the update, few enough for the cache.
constexpr Index kDepth = 128;

// Rows [top, bottom) of the upper triangle of one view's Gram matrix.
template <typename T, typename S>
void dense_sample_gram(const Context& context, const Rows<S>& rows, Index view, Index top,
                       Index bottom, Out<T> gram) {
  constexpr Index kHeight = 16;
  const Index first = rows.views[view], end = rows.views[view + 1];
  const Index step = ceil_div(end - first, ceil_div(end - first, 2 * kDepth));
  const Index own = bottom - top, later = rows.count - bottom;
  Workspace<T> panel(step, own + later), tile(kHeight, step);
  for (Index col = first; col < end; col += step) {
    const Index depth = std::min(step, end - col);
    context.check_interrupt();
    for (Index at = 0; at < panel.cols(); at += kHeight) {
      const Index height = std::min(kHeight, panel.cols() - at);
      load_tile<T>(rows, top + at, col, tile.topLeftCorner(height, depth));
      transpose<T>(tile.topLeftCorner(height, depth), panel.block(0, at, depth, height));
    }
    const Update update = col == first ? Update::kSet : Update::kAdd;
    const auto mine = panel.topLeftCorner(depth, own);
    multiply_symmetric<T>(context, mine, gram.block(top, top, own, own), update);
    multiply_transposed<T>(context, mine, panel.topRightCorner(depth, later),
                           gram.block(top, bottom, own, later), update);
  }
}

// The rows of all the views' triangles are cut into one run for each thread, of equal work. Each
// thread packs its own panels, since a shared one would keep moving between the cores' caches.
// The cuts depend on the thread count, but the order of each entry's sum does not.
template <typename T, typename S>
void dense_sample_grams(const Context& context, const Rows<S>& rows, Out<T> grams) {
  const Index n = rows.count;
  const double work = rows.entries() * (n / 2 + 2 * kStreamCost);
  const Index runs = context.helpers() + 1;
  const auto cut = [&](Index run, Index k) {
    const double column = static_cast<double>(run) * rows.width() / runs;
    const double share = (column - rows.views[k]) / (rows.views[k + 1] - rows.views[k]);
    const double row = n * (1 - std::sqrt(1 - std::clamp(share, 0.0, 1.0)));
    return share >= 1 ? n : std::min<Index>(n, 16 * std::llround(row / 16));
  };
  parallel_for(context, runs, work, [&](Index run) {
    for (Index k = 0; k < rows.view_count(); ++k) {
      const Index top = cut(run, k), bottom = cut(run + 1, k);
      if (top < bottom)
        dense_sample_gram<T>(context, rows, k, top, bottom, grams.middleRows(k * n, n));
    }
  });
}

template <typename T>
struct PartialGram {
  // Each panel is one more pass over the Gram matrix, so one that outgrows the cache has deep ones.
  explicit PartialGram(Index width)
      : panel(width > 1024 ? 2 * kDepth : kDepth, width), gram(width, width), sums(width) {}

  void compute(const Context& context, const Rows<T>& rows, const double* u) {
    gram.setZero();
    sums.setZero();
    for (Index row = 0; row < rows.count; row += panel.rows()) {
      auto tile = panel.topRows(std::min(panel.rows(), rows.count - row));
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

template <typename T, typename S>
void sample_grams(const Context& context, const Rows<S>& rows, Out<T> grams) {
  const Index n = rows.count;
  with_team(context, (rows.entries() + kStreamCost * rows.view_count() * n) * n, [&] {
    if (!rows.sparse()) dense_sample_grams<T>(context, rows, grams);
    for (Index k = 0; k < rows.view_count(); ++k) {
      if constexpr (std::is_same_v<T, S>) {
        if (rows.sparse()) sparse_sample_gram<T>(context, rows, k, grams.middleRows(k * n, n));
      }
      mirror_upper<T>(context, grams.middleRows(k * n, n));
    }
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
#undef VIEWFOLD_INSTANTIATE
template void sample_grams<float>(const Context&, const Rows<double>&, Out<float>);

}  // namespace viewfold
