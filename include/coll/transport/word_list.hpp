// A list with a word or a few for each rank. Allocating it would be a large part of a short call on a few ranks.
#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

namespace coll::detail {

class word_list {
 public:
  word_list() {}  // NOLINT(modernize-use-equals-default): value initialization must not clear the room

  /// Zeros. With `on_heap`, they stay where they are when the list is moved.
  explicit word_list(std::size_t size, bool on_heap = false) { reset(size, on_heap); }

  word_list(const word_list& other) : word_list(other.size_) { std::memcpy(data_, other.data_, bytes()); }
  word_list(word_list&& other) noexcept { *this = std::move(other); }
  word_list& operator=(const word_list& other) { return *this = word_list{other}; }
  word_list& operator=(word_list&& other) noexcept {
    if (this == &other) return *this;
    release();
    size_ = std::exchange(other.size_, 0);
    if (other.data_ != other.room_) data_ = std::exchange(other.data_, other.room_);
    else std::memcpy(room_, other.room_, bytes());
    return *this;
  }
  ~word_list() { release(); }

  /// As the constructor.
  void reset(std::size_t size, bool on_heap = false) {
    release();
    size_ = 0;
    if (on_heap || size > room_words) data_ = new std::size_t[size];
    size_ = size;
    std::memset(data_, 0, bytes());
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(std::size_t); }
  [[nodiscard]] std::size_t* data() { return data_; }
  [[nodiscard]] const std::size_t* data() const { return data_; }
  [[nodiscard]] std::size_t* begin() { return data_; }
  [[nodiscard]] const std::size_t* begin() const { return data_; }
  [[nodiscard]] std::size_t* end() { return data_ + size_; }
  [[nodiscard]] const std::size_t* end() const { return data_ + size_; }
  [[nodiscard]] std::size_t back() const { return data_[size_ - 1]; }
  std::size_t& operator[](std::size_t index) { return data_[index]; }
  std::size_t operator[](std::size_t index) const { return data_[index]; }

 private:
  static constexpr std::size_t room_words = 26;

  void release() {
    if (data_ != room_) delete[] std::exchange(data_, room_);
  }

  std::size_t* data_ = room_;
  std::size_t size_ = 0;
  std::size_t room_[room_words];
};

}  // namespace coll::detail
