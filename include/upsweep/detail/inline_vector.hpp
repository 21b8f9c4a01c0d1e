#pragma once

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string>

namespace upsweep::detail {

/// One value for each dimension of an array. It never allocates and copies only the part in use,
/// which keeps a call on a small array cheap.
template <class T, int Capacity>
class InlineVector {
 public:
  InlineVector() {}  // NOLINT(modernize-use-equals-default): "= default" would let {} zero it all
  InlineVector(std::initializer_list<T> values) : InlineVector(values.begin(), values.end()) {}
  template <class Source>
  InlineVector(const Source* first, const Source* last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  InlineVector(const InlineVector& other) { *this = other; }
  InlineVector& operator=(
      const InlineVector& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) values_[i] = other.values_[i];
    return *this;
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T* begin() { return values_; }
  T* end() { return values_ + size_; }
  [[nodiscard]] const T* begin() const { return values_; }
  [[nodiscard]] const T* end() const { return values_ + size_; }
  T& operator[](int index) { return values_[index]; }
  const T& operator[](int index) const { return values_[index]; }

  void push_back(const T& value) {
    if (size_ == Capacity) {
      throw std::invalid_argument("an array may have at most " + std::to_string(Capacity) +
                                  " dimensions");
    }
    values_[size_++] = value;
  }

  void insert(int index, T value) {
    push_back(value);
    std::rotate(begin() + index, end() - 1, end());
  }

  /// Removes the value at `index` and returns it.
  T take(int index) {
    const T value = values_[index];
    std::copy(begin() + index + 1, end(), begin() + index);
    --size_;
    return value;
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  int size_ = 0;
  T values_[Capacity];
};

}  // namespace upsweep::detail
