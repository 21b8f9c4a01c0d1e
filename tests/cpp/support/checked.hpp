// The library's operations, run on the test's back end and compared with the oracle.
#pragma once

#include "support/backend.hpp"
#include "support/oracle.hpp"
#include "support/random.hpp"

namespace upsweep::test {

/// Each operation returns its output. Given a dtype in place of an output, it makes a dense one.
/// A failure prints the whole call, and after a few the test's remaining calls are dropped.
class Checked : public Backend {
 public:
  Array cumsum(const Array& x, const Array& out, const Scan& options = {});
  Array cumsum(const Array& x, DType dtype, const Scan& options = {});
  Array sum(const Array& x, const Array& out, const Reduction& options = {});
  Array sum(const Array& x, DType dtype, const Reduction& options = {});
  Array add(const Array& a, const Array& b, const Array& out);
  Array add(const Array& a, const Array& b, DType dtype);
  Array linear_scan(const Array& a, const Array& b, const Array& out, const Scan& options = {});
  Array linear_scan(const Array& a, const Array& b, DType dtype, const Scan& options = {});
  Array linear_total(const Array& a, const Array& b, const Scan& options = {});

  Random random;
  /// Whether results are compared with the oracle. Stray writes are always looked for.
  bool verifies = true;

 private:
  void check(const std::string& description, const std::vector<Array>& inputs, const Array& out,
             const Call& call, const std::function<testing::AssertionResult()>& verify);
};

/// The shape of a result.
Dims shape_of_cumsum(const Dims& shape, const Scan& options);
Dims shape_of_sum(const Dims& shape, const Reduction& options);

inline constexpr DType real_floats[] = {DType::float16, DType::bfloat16, DType::float32,
                                        DType::float64};
/// One dtype of each size.
inline constexpr DType each_size[] = {DType::uint8, DType::float16, DType::float32, DType::float64};
std::vector<DType> all_dtypes();

}  // namespace upsweep::test
