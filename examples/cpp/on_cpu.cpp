// Scans and sums on the CPU: from counts to offsets, then within each group, then down a matrix.
#include <cstdint>
#include <iostream>
#include <string_view>
#include <vector>

#include "upsweep/upsweep.hpp"

template <class T>
void print(std::string_view name, const std::vector<T>& values) {
  std::cout << name << ':';
  for (const T value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

int main() {
  const upsweep::Cpu cpu;

  // Three accounts, with three payments, none and three.
  const std::vector<std::int32_t> counts{3, 0, 3};
  const std::vector<float> payments{1, 2, 3, 4, 5, 6};

  std::vector<std::int64_t> offsets(counts.size() + 1);
  upsweep::cumsum(cpu, counts, offsets, {.include_initial = true});
  print("offsets", offsets);

  std::vector<float> balances(payments.size());
  upsweep::cumsum(cpu, payments, balances, {.offsets = offsets});
  print("balances", balances);

  std::vector<double> totals(counts.size());
  upsweep::sum(cpu, payments, totals, {.offsets = offsets});
  print("totals", totals);

  // The same memory as a matrix of two rows.
  std::vector<float> columns(3);
  upsweep::sum(cpu, {payments.data(), {2, 3}}, columns, {.axes = upsweep::Dims{0}});
  print("columns", columns);
}
