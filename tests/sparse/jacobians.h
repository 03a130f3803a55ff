#pragma once

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "burnish/sparse.h"
#include "burnish/transforms.h"

// TensorFlow's test of the gradients of a CSR product: dense -> CSR -> product -> dense, against finite differences.
namespace burnish::sparse::jacobians {

using Number = std::complex<double>;
using Numbers = std::vector<Number>;

struct Case {
  DType dtype;
  char form_a, form_b;  // N for none, T for transpose, H for adjoint

  bool is_complex() const { return dtype == DType::Complex64 || dtype == DType::Complex128; }
  std::string name() const { return std::string(name_of(dtype)) + "_" + form_a + form_b; }
  friend std::ostream& operator<<(std::ostream& stream, const Case& it) { return stream << it.name(); }
};

/// The thirteen, and the same again in double precision.
inline std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const DType dtype : {DType::Float32, DType::Complex64, DType::Float64, DType::Complex128}) {
    const std::string forms = Case{dtype, 'N', 'N'}.is_complex() ? "NTH" : "NT";
    for (const char a : forms) {
      for (const char b : forms) cases.push_back({dtype, a, b});
    }
  }
  return cases;
}

class Check {
 public:
  Check(const Case& it, const ExecutionOptions& where) : case_(it) {
    operands_ = {half_filled(it.form_a == 'N' ? Shape{3, 5, 11} : Shape{3, 11, 5}),
                 half_filled(it.form_b == 'N' ? Shape{3, 11, 13} : Shape{3, 13, 11})};
    const ProductOptions options{it.form_a == 'T', it.form_b == 'T', it.form_a == 'H', it.form_b == 'H'};
    const auto chain = [options, a = Matrix::from_dense(operands_[0]),
                        b = Matrix::from_dense(operands_[1])](const Tensors& x) {
      return Tensors{matmul(sample(x[0], a), sample(x[1], b), options).to_dense()};
    };
    const auto pulled = [chain](const Tensors& x) { return vjp(chain, {x[0], x[1]}, {x[2]}).second; };
    const auto pushed = [chain](const Tensors& x) { return jvp(chain, {x[0], x[1]}, {x[2], x[3]}).second; };
    function_ = compile(chain, where);
    reverse_ = compile(pulled, where);
    forward_ = compile(pushed, where);
  }

  /// Every element of both Jacobians, from each mode, with real and imaginary parts counted apart.
  void expect_finite_differences() const {
    const bool is_double = size_of(case_.dtype) / parts().size() == sizeof(double);
    const double tolerance = is_double ? 1e-9 : 1e-3;
    const Shape result{3, 5, 13};
    const int64_t result_size = result[0] * result[1] * result[2];
    std::vector<std::array<Numbers, 2>> rows;
    for (int64_t place = 0; place < result_size; ++place) {
      for (const Number part : parts()) {
        const Tensors pulled = reverse_({operands_[0], operands_[1], tensor(result, unit(result_size, place, part))});
        rows.push_back({pulled[0].to_vector<Number>(), pulled[1].to_vector<Number>()});
      }
    }
    int64_t nonzeros = 0;
    for (size_t operand = 0; operand < 2; ++operand) {
      for (int64_t place = 0; place < operands_[operand].size(); ++place) {
        for (const Number part : parts()) {
          const Numbers expected = difference(operand, place, part);
          const Numbers pushed = tangent(operand, place, part);
          for (size_t row = 0; row < rows.size(); ++row) {
            const Number result_part = parts()[row % parts().size()];
            const double wanted = along(expected[row / parts().size()], result_part);
            const double allowed = tolerance * (1 + std::abs(wanted));
            ASSERT_NEAR(along(rows[row][operand][place], part), wanted, allowed) << operand << " " << place;
            ASSERT_NEAR(along(pushed[row / parts().size()], result_part), wanted, allowed) << operand << " " << place;
            nonzeros += std::abs(wanted) > 0.1 ? 1 : 0;
          }
        }
      }
    }
    EXPECT_GT(nonzeros, 500);
  }

 private:
  static double along(Number x, Number part) { return x.real() * part.real() + x.imag() * part.imag(); }

  static Numbers unit(int64_t size, int64_t place, Number part) {
    Numbers numbers(size);
    numbers[place] = part;
    return numbers;
  }

  const Numbers& parts() const {
    static const Numbers kReal{1.0};
    static const Numbers kBoth{1.0, {0, 1}};
    return case_.is_complex() ? kBoth : kReal;
  }

  template <class T>
  static Tensor converted(const Shape& shape, const Numbers& numbers) {
    return Tensor::copy(Tensor::of(shape, numbers).to_vector<T>().data(), shape, dtype_of<T>());
  }

  Tensor tensor(const Shape& shape, const Numbers& numbers) const {
    if (case_.dtype == DType::Float32) return converted<float>(shape, numbers);
    if (case_.dtype == DType::Float64) return converted<double>(shape, numbers);
    return case_.dtype == DType::Complex64 ? converted<std::complex<float>>(shape, numbers)
                                           : Tensor::of(shape, numbers);
  }

  Tensor half_filled(const Shape& shape) {
    std::normal_distribution<double> normal;
    Numbers numbers(shape[0] * shape[1] * shape[2]);
    for (Number& number : numbers) {
      const Number drawn{normal(random_), normal(random_)};
      if (drawn.real() > 0) number = drawn;
    }
    return tensor(shape, numbers);
  }

  Numbers difference(size_t operand, int64_t place, Number part) const {
    constexpr double kStep = 1e-3;
    const auto moved = [&](double step) {
      Tensors x = operands_;
      Numbers numbers = x[operand].to_vector<Number>();
      numbers[place] += step * part;
      x[operand] = tensor(x[operand].shape(), numbers);
      return function_(x)[0].to_vector<Number>();
    };
    Numbers slopes = moved(kStep);
    const Numbers below = moved(-kStep);
    for (size_t i = 0; i < slopes.size(); ++i) slopes[i] = (slopes[i] - below[i]) / (2 * kStep);
    return slopes;
  }

  Numbers tangent(size_t operand, int64_t place, Number part) const {
    Tensors x = operands_;
    for (const Tensor& each : operands_) x.push_back(Tensor::full(each.shape(), 0, case_.dtype));
    x[2 + operand] = tensor(x[operand].shape(), unit(x[operand].size(), place, part));
    return forward_(x)[0].to_vector<Number>();
  }

  Case case_;
  std::mt19937 random_{13};  // NOLINT(bugprone-random-generator-seed)
  Tensors operands_;
  TensorFunction function_, reverse_, forward_;
};

}  // namespace burnish::sparse::jacobians
