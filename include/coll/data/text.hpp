// Builds messages out of line, so that a check costs its caller little code.
#pragma once

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

#include "coll/data/integer.hpp"

namespace coll::detail {

/// Every check makes several, so making one is no more than storing three words.
class text_piece {
 public:
  text_piece(const char* text) : text_(text), kind_(kind::terminated) {}
  text_piece(std::string_view text) : text_(text.data()), value_(text.size()) {}
  text_piece(const std::string& text) : text_(text.data()), value_(text.size()) {}
  text_piece(any_integer number)
      : value_(number.magnitude()), kind_(number.negative() ? kind::negative : kind::positive) {}
  template <integer T>
  text_piece(T number) : text_piece(any_integer{number}) {}

  void append_to(std::string& result) const {
    char digits[24];
    const char* const start = kind_ >= kind::positive ? digits : text_;
    if (start == digits)
      (void)std::snprintf(digits, sizeof digits, kind_ == kind::negative ? "-%ju" : "%ju", std::uintmax_t{value_});
    result.append(start, kind_ == kind::counted ? static_cast<std::size_t>(value_) : std::strlen(start));
  }

 private:
  enum class kind : std::uint8_t { counted, terminated, positive, negative };

  const char* text_ = nullptr;
  std::uint64_t value_ = 0;  ///< A length, or a magnitude.
  kind kind_ = kind::counted;
};

using text_pieces = std::initializer_list<text_piece>;

[[gnu::cold, gnu::noinline]] inline void append(std::string& result, text_pieces pieces) {
  for (const text_piece& piece : pieces) piece.append_to(result);
}

[[gnu::cold, gnu::noinline]] inline std::string text(text_pieces pieces) {
  std::string result;
  append(result, pieces);
  return result;
}

[[gnu::cold, gnu::noinline]] inline void print_line(text_pieces pieces) {
  (void)std::fprintf(stderr, "coll: %s\n", text(pieces).c_str());
  (void)std::fflush(stderr);
}

/// Text that can travel between ranks as plain bytes. What does not fit is cut.
template <std::size_t Capacity>
class fixed_text {
 public:
  [[gnu::noinline]] void assign(std::string_view text) { letters_[text.copy(letters_, Capacity - 1)] = '\0'; }
  [[nodiscard]] std::string_view view() const { return letters_; }

 private:
  char letters_[Capacity]{};
};

/// Names a set of ranks, added in rising order, in a few words however many they are: "ranks 0-2, 5".
class rank_list {
 public:
  [[gnu::cold]] void add(int rank) {
    if (count_++ == 0 || rank != last_ + 1) {
      close_run();
      first_ = rank;
    }
    last_ = rank;
  }

  [[nodiscard]] bool empty() const { return count_ == 0; }

  [[nodiscard, gnu::cold]] std::string finish() {
    close_run();
    if (shown_ < count_) append(runs_, {" and ", count_ - shown_, " more"});
    return text({count_ == 1 ? "rank " : "ranks ", runs_});
  }

 private:
  void close_run() {
    if (first_ < 0 || runs_.size() > 20) return;
    append(runs_, {runs_.empty() ? "" : ", ", first_});
    if (last_ > first_) append(runs_, {"-", last_});
    shown_ += last_ - first_ + 1;
  }

  std::string runs_;
  int first_ = -1;
  int last_ = -1;
  int count_ = 0;
  int shown_ = 0;
};

}  // namespace coll::detail
