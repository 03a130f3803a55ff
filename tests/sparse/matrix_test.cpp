#include <burnish/sparse.h>

#include <random>

#include "api/matchers.h"

namespace burnish::sparse {
namespace {

using ::testing::ElementsAre;
using Number = std::complex<double>;

Tensor ints(const std::vector<int32_t>& values) { return Tensor::of({std::ssize(values)}, values); }
Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }

// [[0, 2, 4], [0, 0, 0]], with a row that is unsorted and repeats a column.
Matrix untidy() { return Matrix::from_csr({2, 3}, ints({0, 3, 3}), ints({2, 1, 2}), floats({1, 2, 3})); }

TEST(SparseMatrix, SumsRepeatedColumnsInItsDenseForm) {
  EXPECT_TRUE(holds(untidy().to_dense(), {2, 3}, {0, 2, 4, 0, 0, 0}));
  EXPECT_TRUE(holds(transpose(untidy()).to_dense(), {3, 2}, {0, 0, 2, 0, 4, 0}));
}

TEST(SparseMatrix, GoesToAndFromCoordinates) {
  const Matrix batch =
      Matrix::from_coo({2, 2, 3}, Tensor::of<int32_t>({3, 3}, {1, 1, 2, 0, 1, 0, 1, 1, 0}), floats({5, 6, 7}));
  EXPECT_THAT(batch.row_pointers().to_vector<int>(), ElementsAre(0, 0, 1, 1, 3));
  EXPECT_THAT(batch.coordinates().to_vector<int>(), ElementsAre(0, 1, 0, 1, 1, 2, 1, 1, 0));
  EXPECT_TRUE(holds(batch.values(), {3}, {6, 5, 7}));
  EXPECT_TRUE(holds(batch.member(-1).to_dense(), {2, 3}, {0, 0, 0, 7, 0, 5}));
  EXPECT_TRUE(holds(Matrix::stack({batch.member(1), batch.member(0)}).values(), {3}, {5, 7, 6}));
}

TEST(SparseMatrix, SharesItsArrays) {
  const Tensor columns = Tensor::of<int64_t>({1}, {1});
  const Tensor values = floats({3});
  const Matrix x = Matrix::from_csr({1, 2}, Tensor::of<int64_t>({2}, {0, 1}), columns, values);
  EXPECT_EQ(x.columns().data(), columns.data());
  EXPECT_EQ(x.values().data(), values.data());
}

TEST(SparseMatrix, FindsEachProductsPatternOnce) {
  const Matrix a = untidy();
  const Matrix first = matmul(a, a, {.transpose_a = true});
  const Matrix again = matmul(scale(a, 2), a.with_values(floats({0, 1, 0})), {.transpose_a = true});
  EXPECT_EQ(again.columns().data(), first.columns().data());
  EXPECT_TRUE(holds(again.to_dense(), {3, 3}, {0, 0, 0, 0, 4, 0, 0, 8, 0}));
  EXPECT_NE(matmul(untidy(), a, {.transpose_a = true}).columns().data(), first.columns().data());
}

TEST(SparseMatrix, KeepsEntriesThatCancel) {
  const Matrix row = Matrix::from_dense(Tensor::of<float>({1, 2}, {1, -1}));
  EXPECT_TRUE(holds(matmul(row, Matrix::from_dense(Tensor::full({2, 1}, 1))).values(), {1}, {0}));
}

TEST(SparseMatrix, TakesASoftmaxOverEntriesAlone) {
  const double low = 1 / (1 + std::exp(2));
  EXPECT_TRUE(holds(softmax(untidy()).to_dense(), {2, 3}, {0, low, 1 - low, 0, 0, 0}));
  EXPECT_TRUE(holds(softmax(scale(untidy(), 1000)).values(), {2}, {0, 1}));
}

TEST(SparseMatrix, WorksWithNoRowsColumnsOrMembers) {
  for (const Shape& shape : {Shape{0, 3}, Shape{3, 0}, Shape{0, 2, 2}, Shape{2, 0, 0}, Shape{2, 3, 3}}) {
    const Matrix empty = Matrix::from_dense(Tensor::full(shape, 0));
    Shape square = shape;
    square.back() = shape[shape.size() - 2];
    const auto product = [&](const Tensor& values) {
      const Matrix x = empty.with_values(values);
      return softmax(matmul(add(x, empty), x, {.transpose_b = true})).to_dense();
    };
    EXPECT_TRUE(holds(product(empty.values()), square, {0}));
    EXPECT_TRUE(holds(grad([&](const Tensor& values) { return sum(product(values)); })(empty.values()), {0}, {0}));
    EXPECT_TRUE(holds(matmul(empty, Tensor::full(shape, 1), {.transpose_b = true}), square, {0}));
  }
}

TEST(SparseMatrix, RejectsWhatIsNoMatrix) {
  const auto made = [](const Shape& shape, const Tensor& pointers, const Tensor& columns, const Tensor& values) {
    return [=] { Matrix::from_csr(shape, pointers, columns, values); };
  };
  const Tensor one = floats({1});
  EXPECT_THAT(made({2, 1, 2}, ints({0, 2, 1}), ints({0}), one), is_rejected_with("decrease at row 0 of member 1"));
  EXPECT_THAT(made({1, 2}, ints({1, 1}), ints({0}), one), is_rejected_with("start at 1"));
  EXPECT_THAT(made({1, 2}, ints({0, 2}), ints({0}), one), is_rejected_with("end at 2"));
  EXPECT_THAT(made({2, 2}, ints({0, 1}), ints({0}), one), is_rejected_with("need 3 row pointers"));
  EXPECT_THAT(made({2, 2}, ints({0, 0, 1}), ints({2}), one), is_rejected_with("row 1 has an entry in column 2"));
  EXPECT_THAT(made({1, 2}, ints({0, 1}), ints({-1}), one), is_rejected_with("column -1"));
  EXPECT_THAT(made({1, 0}, ints({0, 1}), ints({0}), one), is_rejected_with("out of range for 0 columns"));
  EXPECT_THAT(made({1, 2}, ints({0, 1}), one, one), is_rejected_with("vectors of integers"));
  EXPECT_THAT(made({1, 2}, ints({0, 1}), ints({0}), ints({1})), is_rejected_with("not int32"));
  EXPECT_THAT(made({1, 2}, ints({0, 1}), ints({0}), floats({1, 2})), is_rejected_with("as many values"));
  EXPECT_THAT(made({2}, ints({0, 1}), ints({0}), one), is_rejected_with("[rows,columns]"));
  EXPECT_THAT([&] { Matrix::from_coo({2, 2}, ints({0, 2}).reshape({1, 2}), one); }, is_rejected_with("is at [0,2]"));
}

TEST(SparseMatrix, RejectsOperandsThatDoNotFit) {
  const Matrix a = untidy();
  EXPECT_THAT([&] { add(a, transpose(a)); }, is_rejected_with("the shapes must agree"));
  EXPECT_THAT([&] { add(Matrix::stack({a}), Matrix::stack({a, a})); }, is_rejected_with("batches must be of one"));
  EXPECT_THAT([&] { Matrix::stack({a, transpose(a)}); }, is_rejected_with("member 1 is float32[3,2]"));
  EXPECT_THAT([&] { scale(a, floats({1, 2, 3})); }, is_rejected_with("scaled by one number"));
  EXPECT_THAT([&] { sample(Tensor::full({3, 2}, 1), a); }, is_rejected_with("the shapes must agree"));
  EXPECT_THAT([&] { softmax(a.with_values(a.values().astype(DType::Complex64))); }, is_rejected_with("real numbers"));
  const Matrix huge = Matrix::from_coo({1000000, 1000000}, ints({5, 7}).reshape({1, 2}), floats({1}));
  EXPECT_THAT([&] { huge.to_dense(); }, is_rejected_with("needs at least 4e+03 GB"));
}

// Each operation beside the same in dense algebra, in its values and its first and second derivatives.
class SparseBesideDense : public ::testing::TestWithParam<int> {
 protected:
  using OnSparse = std::function<Tensor(const Matrix&, const Matrix&)>;
  using OnDense = std::function<Tensor(const Tensor&, const Tensor&)>;

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  Tensor numbers(const Shape& shape) {
    std::vector<Number> values(Tensor::full(shape, 0).size());
    std::normal_distribution<double> normal;
    for (Number& value : values) value = {normal(random_), normal(random_)};
    return Tensor::of(shape, values).astype(dtype_);
  }

  // Unsorted, with repeats, and a batch of three or a single one.
  Matrix matrix(int64_t rows, int64_t columns) {
    const Shape shape = below(2) == 0 ? Shape{rows, columns} : Shape{3, rows, columns};
    const int64_t entries = below(25);
    std::vector<int64_t> places;
    for (int64_t entry = 0; entry < entries; ++entry) {
      for (const int64_t length : shape) places.push_back(below(length));
    }
    return Matrix::from_coo(shape, Tensor::of({entries, std::ssize(shape)}, places), numbers({entries}));
  }

  static Tensor flipped(const Tensor& x) { return burnish::transpose(x, x.rank() == 2 ? Axes{1, 0} : Axes{0, 2, 1}); }

  void expect_same(const Matrix& a, const Matrix& b, const OnSparse& on_sparse, const OnDense& on_dense) {
    const Tensors point{a.values(), b.values()};
    const Tensors direction{numbers({a.entries()}), numbers({b.entries()})};
    const auto everything = [&](const OnSparse& function) {
      const auto result = [&](const Tensors& x) { return function(a.with_values(x[0]), b.with_values(x[1])); };
      const TensorFunction gradient = grad([&](const Tensors& x) { return sum(square(abs(result(x) + 0.5))); });
      Tensors all{result(point)};
      for (const Tensors& part :
           {gradient(point), jvp(gradient, point, direction).second, vjp(gradient, point, direction).second}) {
        all.insert(all.end(), part.begin(), part.end());
      }
      compute(all);
      return all;
    };
    const Tensors actual = everything(on_sparse);
    const Tensors expected =
        everything([&](const Matrix& x, const Matrix& y) { return on_dense(x.to_dense(), y.to_dense()); });
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_EQ(actual[i].shape(), expected[i].shape());
      const double error = sum(abs(actual[i] - expected[i])).item<double>();
      const double rounding = dtype_ == DType::Float32 ? 1e-5 : 1e-12;
      EXPECT_LE(error, rounding * (1 + sum(abs(expected[i])).item<double>())) << "result " << i;
    }
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  DType dtype_ = GetParam() % 2 == 0 ? DType::Float32 : DType::Complex128;
};

TEST_P(SparseBesideDense, Products) {
  const Matrix a = matrix(4, 5);
  const Matrix b = matrix(3, 5);
  const OnDense dense = [](const Tensor& x, const Tensor& y) { return burnish::matmul(x, flipped(burnish::conj(y))); };
  const ProductOptions options{.adjoint_b = true};
  expect_same(a, b, [&](const Matrix& x, const Matrix& y) { return matmul(x, y, options).to_dense(); }, dense);
  expect_same(a, b, [&](const Matrix& x, const Matrix& y) { return matmul(x, y.to_dense(), options); }, dense);
  expect_same(a, b, [&](const Matrix& x, const Matrix& y) { return matmul(x.to_dense(), y, options); }, dense);
  const Matrix places = matrix(4, 3);
  const Tensor counts = places.with_values(Tensor::full({places.entries()}, 1, dtype_)).to_dense();
  expect_same(
      a, b,
      [&](const Matrix& x, const Matrix& y) {
        return sampled_matmul(x.to_dense(), y.to_dense(), places, options).to_dense();
      },
      [&](const Tensor& x, const Tensor& y) { return dense(x, y) * counts; });
}

TEST_P(SparseBesideDense, GradientsForAnyCotangent) {
  const Matrix a = matrix(4, 5);
  const Matrix b = matrix(5, 3);
  Matrix cotangent = matrix(4, 3);
  while (cotangent.shape().size() != std::max(a.shape().size(), b.shape().size())) cotangent = matrix(4, 3);
  const Tensor counts = a.with_values(Tensor::full({a.entries()}, 1, dtype_)).to_dense();
  expect_same(
      b, cotangent, [&](const Matrix& y, const Matrix& g) { return matmul_vjp(a, y, g).first.to_dense(); },
      [&](const Tensor& y, const Tensor& g) {
        const Tensor full = burnish::matmul(g, flipped(burnish::conj(y)));
        return (full.rank() > counts.rank() ? sum(full, {0}) : full) * counts;
      });
}

TEST_P(SparseBesideDense, SumsAndMultiples) {
  const Tensor factor = numbers({});
  const Matrix a = matrix(4, 5);
  expect_same(
      a, matrix(5, 4),
      [&](const Matrix& x, const Matrix& y) { return add(add(x, scale(x, factor)), conj(transpose(y))).to_dense(); },
      [&](const Tensor& x, const Tensor& y) { return x + x * factor + burnish::conj(flipped(y)); });
}

TEST_P(SparseBesideDense, Softmax) {
  dtype_ = dtype_ == DType::Float32 ? dtype_ : DType::Float64;
  const Matrix a = matrix(4, 5);
  const Tensor has_entry = greater(a.with_values(Tensor::full({a.entries()}, 1, dtype_)).to_dense(), 0);
  expect_same(
      a, a, [](const Matrix& x, const Matrix&) { return softmax(x).to_dense(); },
      [&](const Tensor& x, const Tensor&) {
        const Tensor powers = where(has_entry, exp(x), 0);
        const Tensor totals = sum(powers, {-1}, true);
        return powers / where(equal(totals, 0), 1, totals);
      });
}

INSTANTIATE_TEST_SUITE_P(, SparseBesideDense, ::testing::Range(0, 12));

}  // namespace
}  // namespace burnish::sparse
