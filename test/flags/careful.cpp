// Checks its results against serial ones, though it is linked with careless.cpp.
#include <cmath>

#include "calls.hpp"

namespace {

int failures = 0;

void expect(bool holds, const char* what) {
  if (!holds && ++failures < 10) std::printf("wrong: %s\n", what);
}

template <class T>
std::vector<T> row(int rank) {
  std::vector<T> values(101);
  for (std::size_t i = 0; i != values.size(); ++i) values[i] = T(1 + (int(i) * 37 + rank * 11) % 64) / 8;
  return values;
}

std::complex<double> factor(int rank) { return {0.1 + rank, 0.7 / (rank + 3)}; }

}  // namespace

int main() {
  using mine = calls<1>;
  const coll::environment env;
  const coll::communicator comm = env.world();
  const int r = comm.rank(), p = comm.size();
  for (int holder = 0; holder != p; ++holder) {
    const bool holds = r == holder;
    std::vector<float> floats(37, holds ? NAN : 1);
    floats[1] = floats[36] = holds ? 0.0F : -0.0F;
    const auto [x, y, z] = mine::extremes(comm, floats, {holds ? NAN : 1, holds ? -0.0 : 0.0}, {{holds ? NAN : 1, r}});
    expect(std::isnan(x[0]) && std::isnan(x[35]) && std::isnan(y[0]) && z[0].second == holder, "NaN");
    expect(!std::signbit(x[1]) && !std::signbit(x[36]) && std::signbit(y[1]), "zeros");
  }

  const auto [x, y, z] = mine::arithmetic(comm, row<float>(r), row<long double>(r), {factor(r)});
  for (std::size_t i = 0; i != x.size(); ++i) {
    float sum = 0;
    for (int rank = 0; rank != p; ++rank) sum += row<float>(rank)[i];
    expect(x[i] == sum / float(p) && y[i] == static_cast<long double>(sum) / p, "mean");
  }
  std::complex<double> product = factor(0);
  for (int rank = 1; rank != p; ++rank) {
    const double a = product.real(), b = product.imag(), c = factor(rank).real(), d = factor(rank).imag();
    product = {a * c - b * d, a * d + b * c};
  }
  expect(z[0] == product, "complex product");

  expect(std::isnan(mine::exact_sum(comm, {INFINITY, -INFINITY})) && std::isinf(mine::exact_sum(comm, {INFINITY})),
         "exact sum");
  std::vector<double> terms(100, 0x1p-40);
  terms[0] = 0x1p40, terms[50] = -0x1p40;
  expect(mine::exact_sum(comm, terms) == 98 * p * 0x1p-40, "exact sum in vectors");
  const std::vector<double> numbers = mine::spaced(comm, 0.1, 9, 0.3);
  for (std::size_t i = 0; i != numbers.size(); ++i) expect(numbers[i] == 0.1 + double(i) * 0.3, "arange");
  try {
    mine::spaced(comm, NAN, 1, 1);
    expect(false, "arange from NaN");
  } catch (const coll::argument_error& cause) {
    expect(std::string_view{cause.what()}.find("finite") != std::string_view::npos, cause.what());
  }
  return failures;
}
