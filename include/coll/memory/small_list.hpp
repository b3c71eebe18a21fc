// A vector whose first few items need no allocation, which would be a large part of a short call. It also compiles
// several times as fast as the standard one.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "coll/data/integer.hpp"

namespace coll::detail {

template <class T, std::size_t Few = 1>
  requires std::is_trivially_copyable_v<T>
class small_list {
 public:
  small_list() {}  // NOLINT(modernize-use-equals-default): value initialization must not clear the items
  /// Zeros.
  explicit small_list(std::size_t size) { reset(size); }
  small_list(const small_list& other) : small_list(other.size_) { copy_items(data_, other.data_); }
  small_list(small_list&& other) noexcept { *this = std::move(other); }
  small_list& operator=(const small_list& other) {
    if (this != &other) *this = small_list{other};
    return *this;
  }
  small_list& operator=(small_list&& other) noexcept {
    if (this == &other) return *this;
    adopt(std::exchange(other.data_, other.few_), std::exchange(other.capacity_, Few));
    size_ = std::exchange(other.size_, 0);
    if (data_ == other.few_) copy_items(data_ = few_, other.few_);
    return *this;
  }
  ~small_list() { adopt(few_, Few); }

  /// As the constructor.
  [[gnu::noinline]] void reset(std::size_t size) {
    clear();
    reserve(size);
    size_ = size;
    std::memset(static_cast<void*>(data_), 0, bytes());
  }

  T& push_back(const T& item) {
    if (size_ == capacity_) grow(2 * size_);
    return data_[size_++] = item;
  }

  void insert(std::size_t index, const T& item) {
    push_back(item);
    move_items(index + 1, index, size_ - 1 - index);
    data_[index] = item;
  }

  void erase(std::size_t index) { move_items(index, index + 1, --size_ - index); }

  /// As the standard algorithm, but gives an index.
  template <class Predicate>
  [[nodiscard]] std::size_t partition_point(Predicate is_before) const {
    return to_size(std::partition_point(begin(), end(), is_before) - begin());
  }

  void sort() {
    const auto compare = [](const void* left, const void* right) {
      const T& a = *static_cast<const T*>(left);
      const T& b = *static_cast<const T*>(right);
      return a < b ? -1 : int{b < a};
    };
    if (!std::is_sorted(begin(), end())) std::qsort(data_, size_, item_bytes, compare);
  }

  void sort_unique() { sort(), truncate(to_size(std::unique(begin(), end()) - begin())); }

  void reserve(std::size_t capacity) {
    if (capacity > capacity_) grow(capacity);
  }

  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * item_bytes; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] const T& back() const { return data_[size_ - 1]; }
  T& operator[](std::size_t index) { return data_[index]; }
  const T& operator[](std::size_t index) const { return data_[index]; }

 private:
  static constexpr std::size_t item_bytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): items may be pointers

  void copy_items(T* to, const T* from) const {
    std::memcpy(static_cast<void*>(to), static_cast<const void*>(from), bytes());
  }

  void move_items(std::size_t to, std::size_t from, std::size_t count) {
    std::memmove(static_cast<void*>(data_ + to), static_cast<const void*>(data_ + from), count * item_bytes);
  }

  void adopt(T* items, std::size_t capacity) {
    if (data_ != few_) ::operator delete(static_cast<void*>(data_));
    data_ = items;
    capacity_ = capacity;
  }

  [[gnu::noinline]] void grow(std::size_t capacity) {
    T* const items = static_cast<T*>(::operator new(capacity * item_bytes));
    copy_items(items, data_);
    adopt(items, capacity);
  }

  T* data_ = few_;
  std::size_t size_ = 0;
  std::size_t capacity_ = Few;
  union {
    T few_[Few];
  };
};

/// A word or a few for each rank.
using word_list = small_list<std::size_t, 26>;

using rank_set = small_list<int, 8>;

}  // namespace coll::detail
