// Reads a setting from the environment.
#pragma once

#include <climits>
#include <cstdlib>
#include <limits>
#include <span>

#include "coll/data/error.hpp"

namespace coll::detail {

inline constexpr double no_timeout = std::numeric_limits<double>::max();

/// One of the COLL_ variables or a part of it, without the spaces around it and in any letter case.
class variable {
 public:
  // NOLINTNEXTLINE(concurrency-mt-unsafe): coll never writes the environment
  variable(const char* name, const call_site& site) : variable(name, std::getenv(name), site) {}

  /// A null `value` is unset.
  [[gnu::noinline]] variable(const char* name, const char* value, const call_site& site) : name_(name), site_(site) {
    assign(value != nullptr ? value : "");
  }

  [[nodiscard]] bool empty() const { return value_.empty(); }
  [[nodiscard]] std::string_view value() const { return value_; }
  [[nodiscard]] bool has(char separator) const { return value_.find(separator) != std::string_view::npos; }

  /// Removes what comes before the first `separator`, or all, and returns that.
  [[gnu::cold, gnu::noinline]] variable take_until(char separator) {
    const std::size_t end = smaller(value_.find(separator), value_.size());
    variable head = *this;
    head.assign(value_.substr(0, end));
    value_.remove_prefix(smaller(end + 1, value_.size()));
    assign(value_);
    return head;
  }

  /// The place of the value among `words`, or their number.
  [[nodiscard, gnu::noinline]] std::size_t place_among(std::span<const std::string_view> words) const {
    std::size_t place = 0;
    while (place != words.size() && !is(words[place])) ++place;
    return place;
  }

  /// The same for a value that must be among them. Unset counts as the first.
  [[nodiscard, gnu::noinline]] std::size_t choice(std::initializer_list<std::string_view> words) const {
    const std::size_t place = empty() ? 0 : place_among(words);
    if (place == words.size()) refuse({listed(words)});
    return place;
  }

  [[nodiscard]] bool chooses(std::string_view first, std::string_view second) const {
    return choice({first, second}) == 1;
  }

  [[nodiscard]] double seconds() const {
    if (empty() || is("none")) return no_timeout;
    // Read by hand, since strtod follows the program's locale.
    const std::size_t point = smaller(value_.find('.'), value_.size());
    const std::string_view fraction = value_.substr(smaller(point + 1, value_.size()));
    double scale = 1;
    for (std::size_t i = 0; i != fraction.size(); ++i) scale *= 10;
    const double whole = digits(value_.substr(0, point));
    const double value = whole + digits(fraction) / scale;
    if (whole < 0 || digits(fraction) < 0 || !(value > 0))
      refuse({"none, and a positive number of seconds such as 30 or 0.5"});
    return value;
  }

  [[nodiscard]] int count() const {
    if (empty()) return INT_MAX;
    if (number() < 1 || number() > INT_MAX) refuse({"the whole numbers from 1 to ", INT_MAX});
    return static_cast<int>(number());
  }

  /// A whole number, or -1.
  [[nodiscard]] double number() const { return empty() ? -1 : digits(value_); }

  /// The same, which may have a unit such as K or MiB, for a power of 1024.
  [[nodiscard, gnu::cold]] double bytes() const {
    static constexpr std::string_view units[]{"", "b", "", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib"};
    const std::size_t length = smaller(value_.find_first_not_of("0123456789"), value_.size());
    variable unit = *this;
    unit.assign(value_.substr(length));
    const std::size_t place = unit.place_among(units);
    if (length == 0 || place == std::size(units)) return -1;
    return digits(value_.substr(0, length)) * static_cast<double>(1U << 10 * (place / 3));
  }

  /// "a, b and c"
  [[gnu::cold]] static std::string listed(std::span<const std::string_view> words) {
    std::string list;
    for (const std::string_view& word : words)
      append(list, {list.empty() ? "" : &word == &words.back() ? " and " : ", ", word});
    return list;
  }

  /// The start of the value, for a message.
  [[nodiscard]] std::string_view shown() const { return value_.substr(0, 100); }

 private:
  [[gnu::noinline]] void assign(std::string_view text) {
    constexpr std::string_view spaces = " \t\r\n";
    text.remove_prefix(smaller(text.find_first_not_of(spaces), text.size()));
    value_ = text.substr(0, text.find_last_not_of(spaces) + 1);
  }

  /// -1 if anything else is among them.
  [[gnu::noinline]] static double digits(std::string_view text) {
    double value = 0;
    for (const char digit : text) {
      if (digit < '0' || digit > '9') return -1;
      value = value * 10 + (digit - '0');
    }
    return value;
  }

  [[nodiscard, gnu::noinline]] bool is(std::string_view word) const {
    bool same = word.size() == value_.size();
    for (std::size_t i = 0; same && i != word.size(); ++i)
      same = value_[i] == word[i] || (word[i] >= 'a' && value_[i] == word[i] - 'a' + 'A');
    return same;
  }

  [[noreturn, gnu::cold]] void refuse(text_pieces valid) const {
    site_.fail({name_, " is '", shown(), "'; the valid values are ", text(valid)});
  }

  const char* name_;
  const call_site& site_;
  std::string_view value_;
};

}  // namespace coll::detail
