#include "support/array.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "upsweep/detail/numbers.hpp"

namespace upsweep::test {
namespace {

/// Every value of a 16-bit float, from the format's definition and not from the library.
std::vector<float> half_values(int digits) {
  const int top = 0x7fff >> digits;
  std::vector<float> values(1 << 16);
  for (int bits = 0; bits < 1 << 15; ++bits) {
    const int exponent = bits >> digits;
    const int fraction = bits % (1 << digits);
    const int whole = exponent == 0 ? fraction : fraction + (1 << digits);
    float value = std::ldexp(static_cast<float>(whole), std::max(exponent, 1) - top / 2 - digits);
    if (exponent == top) value = fraction == 0 ? INFINITY : NAN;
    values[bits] = value;
    values[bits + (1 << 15)] = -value;
  }
  return values;
}

const std::vector<float> float16_values = half_values(10);
const std::vector<float> bfloat16_values = half_values(7);

Number decode(Float16 x) { return float16_values[x.bits]; }
Number decode(BFloat16 x) { return bfloat16_values[x.bits]; }
Number decode(detail::Bool x) { return x.byte != 0 ? 1 : 0; }
Number decode(auto x) { return x; }

/// A bool keeps its byte, so that tests can give it values other than 0 and 1.
void store(char* address, DType dtype, Number value) {
  detail::visit_dtype(dtype == DType::boolean ? DType::uint8 : dtype, [&]<class T>(T element) {
    element = detail::convert<T>(value);
    std::memcpy(address, &element, sizeof(T));
  });
}

}  // namespace

Array::Array(DType dtype, const Dims& shape, std::int64_t shift)
    : dtype(dtype),
      shape(shape),
      strides(contiguous_strides(shape)),
      buffer(std::make_shared<Buffer>()),
      origin(Buffer::guard + shift * size_of(dtype)) {
  std::int64_t bytes = size_of(dtype);
  for (const std::int64_t size : shape) bytes *= size;
  buffer->bytes.assign(origin + bytes + Buffer::guard, poison);
}

Array Array::of(DType dtype, const Numbers& values) {
  return Array(dtype, {std::ssize(values) / (is_complex(dtype) ? 2 : 1)}).fill([&](std::int64_t i) {
    return values[i];
  });
}

Array Array::scalar(Scalar value) {
  return std::visit(
      [&]<class T>(const T& number) {
        Array array(dtype_of<T>, {});
        std::memcpy(&array.buffer->bytes[array.origin], &number, sizeof(T));
        array.by_value = value;
        return array;
      },
      value.value);
}

Array Array::slice(int dim, std::int64_t first, std::int64_t count, std::int64_t step) const {
  Array part = *this;
  if (count > 0) part.origin += first * strides[dim] * size_of(dtype);
  part.shape[dim] = count;
  part.strides[dim] *= step;
  return part;
}

Array Array::permute(const Dims& order) const {
  Array permuted = *this;
  for (int d = 0; d < rank(); ++d) {
    permuted.shape[d] = shape[static_cast<int>(order[d])];
    permuted.strides[d] = strides[static_cast<int>(order[d])];
  }
  return permuted;
}

Array Array::reshape(const Dims& dense_shape) const {
  Array reshaped = *this;
  reshaped.shape = dense_shape;
  reshaped.strides = contiguous_strides(dense_shape);
  return reshaped;
}

Array Array::snapshot() const {
  Array copy = *this;
  copy.buffer = std::make_shared<Buffer>(*buffer);
  return copy;
}

const Array& Array::fill(const std::function<Number(std::int64_t)>& value) const {
  const DType real = real_type(dtype);
  std::int64_t count = 0;
  for_each_position([&](std::int64_t position) {
    for (std::int64_t part = 0; part < parts(); ++part) {
      store(&buffer->bytes[position + part * size_of(real)], real, value(count++));
    }
  });
  return *this;
}

Numbers Array::values() const {
  Numbers numbers;
  for_each_position([&](std::int64_t position) {
    for (int part = 0; part < parts(); ++part) numbers.push_back(load(position, part));
  });
  return numbers;
}

std::vector<char> Array::bits() const {
  std::vector<char> bytes;
  for_each_position([&](std::int64_t position) {
    const char* element = &buffer->bytes[position];
    bytes.insert(bytes.end(), element, element + size_of(dtype));
  });
  return bytes;
}

std::int64_t Array::step(int dim, int index_rank) const {
  const int own = dim - (index_rank - rank());
  return own < 0 || shape[own] == 1 ? 0 : strides[own] * size_of(dtype);
}

std::int64_t Array::position(const Dims& index) const {
  std::int64_t result = origin;
  for (int d = 0; d < index.size(); ++d) result += index[d] * step(d, index.size());
  return result;
}

Number Array::load(std::int64_t position, int part) const {
  if (part >= parts()) return 0;
  return detail::visit_dtype(real_type(dtype), [&](auto element) {
    std::memcpy(&element, &buffer->bytes[position + part * sizeof(element)], sizeof(element));
    return decode(element);
  });
}

void Array::for_each_position(const std::function<void(std::int64_t)>& visit) const {
  if (rank() == 0) return visit(origin);
  Dims rows = shape;
  const std::int64_t length = shape[rank() - 1];
  rows[rank() - 1] = 1;
  const std::int64_t stride = step(rank() - 1, rank());
  for_each_index(rows, [&](const Dims& index) {
    const std::int64_t first = position(index);
    for (std::int64_t i = 0; i < length; ++i) visit(first + i * stride);
  });
}

void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit) {
  if (std::count(shape.begin(), shape.end(), 0) != 0) return;
  Dims index = shape;
  std::fill(index.begin(), index.end(), 0);
  for (int d = 0; d >= 0;) {
    visit(index);
    for (d = shape.size() - 1; d >= 0 && ++index[d] == shape[d]; --d) index[d] = 0;
  }
}

std::string to_string(const Dims& dims) {
  std::string text;
  for (const std::int64_t value : dims) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "{" + text + "}";
}

std::ostream& operator<<(std::ostream& stream, const Array& array) {
  stream << name_of(array.dtype);
  if (array.by_value) return stream << " scalar " << array.load(array.origin);
  return stream << " shape " << to_string(array.shape) << " strides " << to_string(array.strides)
                << " at byte " << array.origin - Buffer::guard << " of buffer " << array.buffer;
}

}  // namespace upsweep::test
