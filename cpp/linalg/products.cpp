#include "linalg/products.h"

#include <type_traits>

#ifdef __GNUC__
#define VIEWFOLD_UNROLL _Pragma("GCC unroll 16")
#else
#define VIEWFOLD_UNROLL
#endif

namespace viewfold {
namespace {

// Eigen's portable SIMD layer. It is internal to Eigen, which is safe as we vendor one version.
namespace simd = Eigen::internal;

template <typename T>
using Widest = typename simd::packet_traits<T>::type;
template <typename Packet>
constexpr Index kLanes = simd::unpacket_traits<Packet>::size;

// A tile of kTileRows × 3 packets, and its operands, fill the vector registers.
constexpr int kTileRows = EIGEN_ARCH_DEFAULT_NUMBER_OF_REGISTERS >= 32 ? 8 : 4;
constexpr Index kDepthBlock = 256;
constexpr Index kRowBlock = 48;
constexpr Index kColumnBlock = 960;

// c[i, j] ← Σ_k a[i·a_row + k·a_depth] · b[k·b_row + j]
template <typename T>
struct Product {
  const T* a;
  Index a_row, a_depth;
  const T* b;
  Index b_row;
  T* c;
  Index c_row;
  Index depth;
  Update update;

  Product from(Index row, Index col) const {
    Product part = *this;
    part.a += row * a_row;
    part.b += col;
    part.c += row * c_row + col;
    return part;
  }
};

// The last packet ends at `cols`, and so may overlap the one before it instead of being masked.
template <typename Packet, int Rows, int Packets, typename T>
void tile(const Product<T>& p, Index row, Index cols) {
  Index at[Packets];
  Packet sum[Rows][Packets];
  T* const c = p.c + row * p.c_row;
  VIEWFOLD_UNROLL for (int j = 0; j < Packets; ++j) {
    at[j] = j + 1 < Packets ? j * kLanes<Packet> : cols - kLanes<Packet>;
    VIEWFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      sum[i][j] = simd::pset1<Packet>(T{0});
      simd::prefetch(c + i * p.c_row + at[j]);
    }
  }
  const T* const a = p.a + row * p.a_row;
  for (Index k = 0; k < p.depth; ++k) {
    Packet right[Packets];
    VIEWFOLD_UNROLL for (int j = 0; j < Packets; ++j) {
      right[j] = simd::ploadu<Packet>(p.b + k * p.b_row + at[j]);
    }
    VIEWFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      const Packet left = simd::pset1<Packet>(a[k * p.a_depth + i * p.a_row]);
      VIEWFOLD_UNROLL for (int j = 0; j < Packets; ++j) {
        sum[i][j] = simd::pmadd(left, right[j], sum[i][j]);
      }
    }
  }
  const Packet sign = simd::pset1<Packet>(p.update == Update::kSubtract ? T{-1} : T{1});
  const bool keep = p.update != Update::kSet;
  const Index c_row = p.c_row;
  VIEWFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    VIEWFOLD_UNROLL for (int j = 0; j < Packets; ++j) {
      if (keep)
        sum[i][j] = simd::pmadd(sign, sum[i][j], simd::ploadu<Packet>(c + i * c_row + at[j]));
    }
    VIEWFOLD_UNROLL for (int j = 0; j < Packets; ++j)
        simd::pstoreu(c + i * c_row + at[j], sum[i][j]);
  }
}

template <typename Packet, int Packets, int Rows = kTileRows, typename T>
void tile_rows(const Product<T>& p, Index row, Index rows, Index cols) {
  for (; row + Rows <= rows; row += Rows) tile<Packet, Rows, Packets>(p, row, cols);
  if constexpr (Rows > 1) tile_rows<Packet, Packets, Rows / 2>(p, row, rows, cols);
}

// A strip of at most three packets, on the widest packet that fits in it.
template <typename Packet, typename T>
void strip(const Product<T>& p, Index rows, Index cols) {
  if constexpr (kLanes<Packet> > 1) {
    using Half = typename simd::unpacket_traits<Packet>::half;
    using Narrower = std::conditional_t<std::is_same_v<Half, Packet>, T, Half>;
    if (cols < kLanes<Packet>) return strip<Narrower>(p, rows, cols);
  }
  if (cols > 2 * kLanes<Packet>) return tile_rows<Packet, 3>(p, 0, rows, cols);
  if (cols > kLanes<Packet>) return tile_rows<Packet, 2>(p, 0, rows, cols);
  tile_rows<Packet, 1>(p, 0, rows, cols);
}

// With `upper`, c starts on the diagonal, and tiles wholly below it are left out.
template <typename T>
void block(Product<T> p, Index rows, Index cols, bool upper) {
  constexpr Index lanes = kLanes<Widest<T>>;
  for (Index left = p.depth;; p.a += p.depth * p.a_depth, p.b += p.depth * p.b_row) {
    p.depth = std::min(left, kDepthBlock);
    for (Index col = 0, width; col < cols; col += width) {
      const Index rest = cols - col;
      width = rest <= 3 * lanes ? rest : rest <= 4 * lanes ? 2 * lanes : 3 * lanes;
      strip<Widest<T>>(p.from(0, col), upper ? std::min(rows, col + width) : rows, width);
    }
    if ((left -= p.depth) == 0) return;
    if (p.update == Update::kSet) p.update = Update::kAdd;
  }
}

template <typename T>
void run(const Context& context, const Product<T>& p, Index rows, Index cols, bool upper) {
  const Index column_blocks = ceil_div(cols, kColumnBlock);
  const double work = static_cast<double>(rows) * std::max<Index>(cols, 8) * p.depth;
  if (rows <= kRowBlock && column_blocks == 1 && work < 1e7) return block(p, rows, cols, upper);
  const Index row_blocks = ceil_div(rows, kRowBlock);
  parallel_for(context, row_blocks * column_blocks, upper ? work / 2 : work, [&](Index task) {
    const Index row = task % row_blocks * kRowBlock;
    const Index first = task / row_blocks * kColumnBlock;
    const Index col = upper ? std::max(first, row) : first;
    const Index width = std::min(first + kColumnBlock, cols) - col;
    if (width <= 0) return;
    block(p.from(row, col), std::min(kRowBlock, rows - row), width, upper && col == row);
  });
}

template <typename T>
Product<T> transposed_product(In<T> a, In<T> b, Out<T>& c, Update update) {
  eigen_assert(a.rows() == b.rows() && a.cols() == c.rows() && b.cols() == c.cols());
  return {a.data(),        1,        a.outerStride(), b.data(), b.outerStride(), c.data(),
          c.outerStride(), b.rows(), update};
}

}  // namespace

template <typename T>
void multiply(const Context& context, In<T> a, In<T> b, Out<T> c, Update update) {
  eigen_assert(a.cols() == b.rows() && a.rows() == c.rows() && b.cols() == c.cols());
  const Product<T> product{a.data(), a.outerStride(), 1,        b.data(), b.outerStride(),
                           c.data(), c.outerStride(), b.rows(), update};
  run(context, product, c.rows(), c.cols(), false);
}

template <typename T>
void multiply_transposed(const Context& context, In<T> a, In<T> b, Out<T> c, Update update) {
  run(context, transposed_product<T>(a, b, c, update), c.rows(), c.cols(), false);
}

template <typename T>
void multiply_symmetric(const Context& context, In<T> a, Out<T> c, Update update) {
  run(context, transposed_product<T>(a, a, c, update), c.rows(), c.cols(), true);
}

template <typename T>
void transpose(In<T> from, Out<T> to) {
  eigen_assert(from.rows() == to.cols() && from.cols() == to.rows());
  using Packet = Widest<T>;
  constexpr Index lanes = kLanes<Packet>;
  if (from.rows() < lanes || from.cols() < lanes) {
    to = from.transpose();
    return;
  }
  const Index from_row = from.outerStride(), to_row = to.outerStride();
  for (Index next_row = 0; next_row < from.rows(); next_row += lanes) {
    for (Index next_col = 0; next_col < from.cols(); next_col += lanes) {
      const Index row = std::min(next_row, from.rows() - lanes);
      const Index col = std::min(next_col, from.cols() - lanes);
      const T* source = from.data() + row * from_row + col;
      T* target = to.data() + col * to_row + row;
      simd::PacketBlock<Packet, lanes> square;
      VIEWFOLD_UNROLL for (Index i = 0; i < lanes; ++i) {
        square.packet[i] = simd::ploadu<Packet>(source + i * from_row);
      }
      simd::ptranspose(square);
      VIEWFOLD_UNROLL for (Index i = 0; i < lanes; ++i) {
        simd::pstoreu(target + i * to_row, square.packet[i]);
      }
    }
  }
}

template <typename T>
void mirror_upper(const Context& context, Out<T> matrix) {
  const Index n = matrix.rows();
  parallel_blocks(context, n, 32, kStreamCost * n * n, [&](Index first, Index size) {
    transpose<T>(matrix.block(0, first, first, size), matrix.block(first, 0, size, first));
    for (Index i = first + 1; i < first + size; ++i) {
      for (Index j = first; j < i; ++j) matrix(i, j) = matrix(j, i);
    }
  });
}

#define VIEWFOLD_INSTANTIATE(T)                                                       \
  template void multiply<T>(const Context&, In<T>, In<T>, Out<T>, Update);            \
  template void multiply_transposed<T>(const Context&, In<T>, In<T>, Out<T>, Update); \
  template void multiply_symmetric<T>(const Context&, In<T>, Out<T>, Update);         \
  template void transpose<T>(In<T>, Out<T>);                                          \
  template void mirror_upper<T>(const Context&, Out<T>);
VIEWFOLD_INSTANTIATE(float)
VIEWFOLD_INSTANTIATE(double)
#undef VIEWFOLD_INSTANTIATE

}  // namespace viewfold
