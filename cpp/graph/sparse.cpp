#include "graph/sparse.h"

namespace viewfold {
namespace {

constexpr int kMostChunks = 6;

// Columns [col, col + width) of the product, summed in registers. The last chunk ends at `width`,
// and so may overlap the one before it.
template <int Lanes, int Chunks, typename T>
void strip(const Sparse<T>& a, Index first, In<T> b, Out<T>& out, Index col, Index width) {
  if constexpr (Lanes > 1) {
    if (width < Lanes) return strip<Lanes / 2, 2>(a, first, b, out, col, width);
  }
  if constexpr (Chunks > 1) {
    if (width <= (Chunks - 1) * Lanes)
      return strip<Lanes, Chunks - 1>(a, first, b, out, col, width);
  }
  using Chunk = Eigen::Array<T, Lanes, 1>;
  const auto offset = [&](int c) { return c + 1 < Chunks ? c * Lanes : width - Lanes; };
  const std::int64_t* starts = a.outerIndexPtr() + first;
  const std::int64_t* columns = a.innerIndexPtr();
  const T *values = a.valuePtr(), *right = b.data() + col;
  const Index stride = b.outerStride();
  for (Index i = 0; i < out.rows(); ++i) {
    Chunk sum[Chunks];
    for (int c = 0; c < Chunks; ++c) sum[c].setZero();
    for (Index at = starts[i]; at < starts[i + 1]; ++at) {
      const T* row = right + columns[at] * stride;
      for (int c = 0; c < Chunks; ++c) sum[c] += values[at] * Chunk::Map(row + offset(c));
    }
    for (int c = 0; c < Chunks; ++c) Chunk::Map(&out(i, col + offset(c))) = sum[c];
  }
}

}  // namespace

template <typename T>
void multiply_rows(const Sparse<T>& a, Index first, In<T> b, Out<T> out) {
  constexpr int kLanes = std::max<int>(EIGEN_IDEAL_MAX_ALIGN_BYTES, 16) / sizeof(T);
  const Index width =
      ceil_div(b.cols(), ceil_div(b.cols(), kMostChunks * kLanes) * kLanes) * kLanes;
  for (Index col = 0; col < b.cols(); col += width) {
    strip<kLanes, kMostChunks>(a, first, b, out, col, std::min(width, b.cols() - col));
  }
}

template <typename T>
void multiply_sparse(const Context& context, const Sparse<T>& a, In<T> b, Out<T> out) {
  const Index block = std::clamp<Index>(8192 * a.rows() / (a.nonZeros() + 1), 1, 512);
  parallel_blocks(context, a.rows(), block, sparse_work(a, b.cols()), [&](Index first, Index size) {
    multiply_rows<T>(a, first, b, out.middleRows(first, size));
  });
}

Indices breadth_first_places(const Context& context, const Graph& graph) {
  Indices places(graph.rows(), -1), queue;
  const auto reach = [&](Index node) {
    if (places[node] >= 0) return;
    places[node] = queue.size();
    queue.push_back(node);
  };
  for (Index root = 0, next = 0; root < graph.rows(); ++root) {
    for (reach(root); next < Index(queue.size()); ++next) {
      if (next % 4096 == 0) context.check_interrupt();
      for (Graph::InnerIterator link(graph, queue[next]); link; ++link) reach(link.col());
    }
  }
  return places;
}

#define VIEWFOLD_INSTANTIATE(T)                                           \
  template void multiply_rows<T>(const Sparse<T>&, Index, In<T>, Out<T>); \
  template void multiply_sparse<T>(const Context&, const Sparse<T>&, In<T>, Out<T>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold
