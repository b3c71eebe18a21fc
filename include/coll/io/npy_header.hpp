// What precedes the elements in NumPy's .npy format: a magic string, a version, a length and a Python dictionary.
#pragma once

#include "coll/data/dispatch.hpp"
#include "coll/data/shape.hpp"
#include "coll/io/scalar.hpp"

namespace coll::detail {

/// A call, and the file that it is about.
struct file_site {
  [[noreturn, gnu::cold, gnu::noinline]] void fail(text_pieces cause) const {
    call.fail<io_error>({"\"", path, "\" ", text(cause)});
  }

  const call_site& call;
  const std::string& path;
};

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::size_t npy_header_limit = std::size_t{1} << 20U;
inline constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// "<f8"
inline std::string descr_of(scalar_type type) {
  return text({type.size == 1 ? "|" : std::string_view{&native_order, 1}, std::string_view{&type.kind, 1}, type.size});
}

/// Format 1.0, byte for byte as NumPy writes it.
inline std::string npy_header_for(scalar_type type, extent_span shape) {
  std::string words = text({"{'descr': '", descr_of(type), "', 'fortran_order': False, 'shape': ("});
  for (const std::size_t& extent : shape) append(words, {&extent == shape.data() ? "" : ", ", extent});
  words += shape.size() == 1 ? ",), }" : "), }";
  // NumPy leaves room for the first extent to grow to 21 digits, and begins the elements at a multiple of 64 bytes.
  const std::size_t room = shape.empty() ? 0 : 21 - text({shape[0]}).size();
  const std::size_t prefix = npy_magic.size() + 4;
  const std::size_t length = round_up(prefix + words.size() + room + 2, 64) - prefix;
  words.resize(length - 1, ' ');
  const char version_and_length[]{1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)};
  return text({npy_magic, std::string_view{version_and_length, 4}, words, "\n"});
}

struct npy_header {
  /// It has no kind unless the elements are numbers.
  [[nodiscard]] scalar_type type() const {
    const std::string_view code = std::string_view{descr}.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (std::size_t size = 1; size <= 32 && code.find_first_of("biufc") == 0; size *= 2)
      if (code.substr(1) == text({size})) return {code[0], size};
    return {};
  }
  [[nodiscard]] bool is_swapped() const { return descr.starts_with(native_order == '<' ? '>' : '<'); }

  std::string descr;
  bool fortran_order = false;
  extent_list shape;
  std::size_t data_offset = 0;
};

/// Part of a file, fit for a message.
[[gnu::cold]] inline std::string excerpt(std::string_view bytes) {
  std::string result{bytes.substr(0, 40)};
  for (char& letter : result)
    if (letter < ' ' || letter > '~') letter = '?';
  return result;
}

/// Reads as much of Python as the dictionaries of any version of NumPy need, and those of other writers.
class npy_parser {
 public:
  npy_parser(std::string_view words, const file_site& site) : rest_(words), site_(site) {}

  npy_header dictionary() {
    npy_header result;
    unsigned seen = 0;
    expect("{");
    while (!takes("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") result.descr = descr(), seen |= 1U;
      else if (key == "fortran_order") result.fortran_order = truth(), seen |= 2U;
      else if (key == "shape") result.shape = shape(), seen |= 4U;
      else site_.fail({"has a bad header: it has the unknown key '", excerpt(key), "'"});
      if (!takes(",") && !is_at("}")) refuse(", or }");
    }
    if (skip_spaces(); !rest_.empty()) refuse("the end");
    if (seen != 7) site_.fail({"has a bad header: it lacks one of 'descr', 'fortran_order' and 'shape'"});
    return result;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    site_.fail({"has a bad header: expected ", wanted, " at \"", excerpt(rest_), "\""});
  }

  void skip_spaces() { rest_.remove_prefix(smaller(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool is_at(std::string_view token) { return skip_spaces(), rest_.starts_with(token); }
  bool takes(std::string_view token) { return is_at(token) && (rest_.remove_prefix(token.size()), true); }
  void expect(std::string_view token) {
    if (!takes(token)) refuse(token);
  }

  std::string_view quoted() {
    takes("u");  // Python 2's
    const std::size_t end = is_at("'") || is_at("\"") ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) refuse("a string");
    const std::string_view result = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return result;
  }

  std::string_view descr() {
    if (is_at("[") || is_at("(")) site_.fail({"holds a structured type, not numbers: ", excerpt(rest_)});
    return quoted();
  }

  bool truth() {
    if (takes("True")) return true;
    if (!takes("False")) refuse("True or False");
    return false;
  }

  std::size_t extent() {
    skip_spaces();
    const std::size_t digits = smaller(rest_.find_first_not_of("0123456789"), rest_.size());
    std::size_t value = 0;
    for (const char digit : rest_.substr(0, digits))
      value = value > max_size / 10 ? max_size : 10 * value + to_size(digit - '0');
    if (digits == 0 || value >= max_size) refuse("an extent");
    rest_.remove_prefix(digits);
    takes("L");  // Python 2's
    return value;
  }

  extent_list shape() {
    extent_list result;
    expect("(");
    for (; !takes(")"); ++result.ndim) {
      const std::size_t next = extent();
      if (result.ndim == max_axes) site_.fail({"has more than ", max_axes, " axes, which is the limit"});
      result[result.ndim] = next;
      if (result.ndim == 0 || !is_at(")")) expect(",");
    }
    return result;
  }

  std::string_view rest_;
  const file_site& site_;
};

/// `read(offset, bytes)` gives a part of a file of `size` bytes. It is never asked for more than there is.
inline npy_header read_npy_header(std::size_t size, callback<std::string(std::size_t, std::size_t)> read,
                                  const file_site& site) {
  if (size == 0) site.fail({"is empty"});
  const std::string prefix = read(0, smaller(size, npy_magic.size() + 6));
  if (prefix.starts_with("PK")) site.fail({"is a zip archive, such as an .npz file, and no .npy file; unzip it first"});
  if (!npy_magic.starts_with(std::string_view{prefix}.substr(0, npy_magic.size())))
    site.fail({"is no .npy file: it begins with \"", excerpt(prefix), "\""});
  const auto require = [&](std::size_t bytes) {
    if (size < bytes) site.fail({"is truncated: it ends within its header, after ", size, " bytes"});
  };
  const auto byte = [&](std::size_t at) {
    return require(at + 1), std::size_t{static_cast<unsigned char>(prefix[at])};
  };
  const std::size_t version = byte(6);
  if (version == 0 || version > 3 || byte(7) != 0)
    site.fail({"has format version ", version, ".", byte(7), ", but only 1.0, 2.0 and 3.0 are known"});
  const std::size_t first = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t at = first; at-- != 8;) length = 256 * length + byte(at);
  if (length > npy_header_limit) site.fail({"has a header of ", length, " bytes, but the limit is ", npy_header_limit});
  require(first + length);
  const std::string words = read(first, length);
  // NumPy would read such a file, and get every element wrong.
  if (words.ends_with('\r')) site.fail({"has had its line ends changed, as by a transfer in text mode"});
  npy_header header = npy_parser{words, site}.dictionary();
  header.data_offset = first + length;
  return header;
}

/// "float64 ('<f8')", or only the latter where it is no number.
[[gnu::cold]] inline std::string type_text(scalar_type type, std::string_view descr) {
  for (const char* const name : {"bool", "int", "uint", "float", "complex"})
    if (name[0] == type.kind)
      return text({name, type.kind == 'b' ? text_piece{""} : text_piece{8 * type.size}, " ('", descr, "')"});
  return text({"'", excerpt(descr), "'"});
}

/// Throws unless a file of `size` bytes has all its elements, and they are of the `wanted` type if that has a kind.
/// NumPy too ignores what follows them.
inline void require_elements(const npy_header& header, scalar_type wanted, std::size_t size, const file_site& site) {
  const scalar_type type = header.type();
  if (type.kind == 0 || (wanted.kind != 0 && (type.kind != wanted.kind || type.size != wanted.size)))
    site.fail({"holds ", type_text(type, header.descr), ", but the call loads ",
               wanted.kind != 0 ? type_text(wanted, descr_of(wanted)) : "numbers"});
  std::size_t bytes = type.size;
  for (const std::size_t extent : extent_span{header.shape})
    if (__builtin_mul_overflow(bytes, larger(extent, 1), &bytes) || bytes > max_size)
      site.fail({"has shape ", shape_text(header.shape), ", whose size overflows"});
  bytes = header.data_offset + header.shape.count() * type.size;
  if (size < bytes)
    site.fail({"is truncated: it has ", size, " bytes, but shape ", shape_text(header.shape), " needs ", bytes});
}

}  // namespace coll::detail
