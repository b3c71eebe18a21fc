// What is known about an element type at run time: its size, its name, its id and its MPI datatype.
#pragma once

#include "coll/data/dtype.hpp"
#include "coll/data/mpi.hpp"
#include "coll/data/type_identity.hpp"

namespace coll {
namespace detail {

template <class T>
MPI_Datatype number_datatype() {
  if constexpr (one_of<T, bool>) return MPI_CXX_BOOL;
  else if constexpr (one_of<T, char>) return MPI_CHAR;
  else if constexpr (one_of<T, wchar_t>) return MPI_WCHAR;
  else if constexpr (one_of<T, signed char>) return MPI_SIGNED_CHAR;
  else if constexpr (one_of<T, unsigned char, char8_t>) return MPI_UNSIGNED_CHAR;
  else if constexpr (one_of<T, short>) return MPI_SHORT;
  else if constexpr (one_of<T, unsigned short, char16_t>) return MPI_UNSIGNED_SHORT;
  else if constexpr (one_of<T, int>) return MPI_INT;
  else if constexpr (one_of<T, unsigned, char32_t>) return MPI_UNSIGNED;
  else if constexpr (one_of<T, long>) return MPI_LONG;
  else if constexpr (one_of<T, unsigned long>) return MPI_UNSIGNED_LONG;
  else if constexpr (one_of<T, long long>) return MPI_LONG_LONG;
  else if constexpr (one_of<T, unsigned long long>) return MPI_UNSIGNED_LONG_LONG;
  else if constexpr (one_of<T, float>) return MPI_FLOAT;
  else if constexpr (one_of<T, double>) return MPI_DOUBLE;
  else return MPI_LONG_DOUBLE;
}

template <class T>
concept standard_float = one_of<T, float, double, long double>;

inline void free_datatype(MPI_Datatype* type) { MPI_Type_free(type); }

struct lasting_datatype {
  lasting_datatype(int count, MPI_Datatype item, const call_site& site) {
    require_running_mpi(site);
    check_mpi(MPI_Type_contiguous(count, item, &type), site);
    check_mpi(MPI_Type_commit(&type), site);
    at_finalize<free_datatype>(&type);
  }

  MPI_Datatype type = MPI_DATATYPE_NULL;
};

}  // namespace detail

/// The predefined datatype of `T` where MPI has one, else one that is made at the first call and freed when MPI ends.
template <element T>
[[nodiscard]] MPI_Datatype mpi_datatype(std::source_location where = std::source_location::current()) {
  using item = detail::innermost_t<T>;
  if constexpr (std::is_const_v<T>) return mpi_datatype<std::remove_const_t<T>>(where);
  else if constexpr (detail::aliased_element<T>) return mpi_datatype<detail::canonical_t<T>>(where);
  else if constexpr (std::same_as<T, std::byte>) return MPI_BYTE;
  else if constexpr (std::is_enum_v<T>) return mpi_datatype<std::underlying_type_t<T>>(where);
  else if constexpr ((detail::time_span<T> || detail::time_point<T>) && !enable_element<T>)
    return mpi_datatype<typename T::rep>(where);
  else if constexpr (integer<T> || std::same_as<T, bool> || detail::standard_float<T>)
    return detail::number_datatype<T>();
  else if constexpr (detail::complex_number<T>)
    return sizeof(T) == 2 * sizeof(float)    ? MPI_CXX_FLOAT_COMPLEX
           : sizeof(T) == 2 * sizeof(double) ? MPI_CXX_DOUBLE_COMPLEX
                                             : MPI_CXX_LONG_DOUBLE_COMPLEX;
  else {
    static_assert(std::in_range<int>(sizeof(T)), "one element holds less than 2 GiB");
    using unit = std::conditional_t<std::same_as<T, item>, std::byte, item>;
    static detail::lasting_datatype made{
        static_cast<int>(sizeof(T) / sizeof(unit)), mpi_datatype<unit>(where), {"mpi_datatype", where}};
    return made.type;
  }
}

namespace detail {

/// Types that hold the same values in the same bits, such as `long` and `long long`, have one name.
template <class T>
constexpr std::string_view element_name() {
  constexpr std::array signed_names{"int8_t", "int16_t", "int32_t", "int64_t"};
  constexpr std::array unsigned_names{"uint8_t", "uint16_t", "uint32_t", "uint64_t"};
  if constexpr (aliased_element<T>) return element_name<canonical_t<T>>();
  else if constexpr (std::same_as<T, any_element>) return "an any_view without a dtype";
  else if constexpr (integer<T> && !std::same_as<T, char>)
    return (std::is_signed_v<T> ? signed_names : unsigned_names)[to_size(std::countr_zero(sizeof(T)))];
  else if constexpr (is_binary16<T>) return "_Float16";
  else if constexpr (is_bfloat16<T>) return "bfloat16";
  else if constexpr (complex_number<T>)
    return sizeof(T) == 2 * sizeof(float)    ? "complex<float>"
           : sizeof(T) == 2 * sizeof(double) ? "complex<double>"
                                             : "complex<long double>";
  else return spelled_name<T>();
}

/// Half-precision and complex numbers go by their format, whichever library defines them.
template <class T, class Bare = std::remove_cv_t<T>>
inline constexpr std::uint64_t element_id =
    mix(half_float<Bare> || complex_number<Bare> ? hash_text(element_name<Bare>()) : type_id<T>, sizeof(T));

/// Two matrices of one size hold their numbers in the same places only if this is equal.
template <class T>
constexpr std::uint64_t storage_order() {
  if constexpr (fixed_eigen<T>)
    return T::IsVectorAtCompileTime || T::IsRowMajor ? 0 : std::uint64_t{T::RowsAtCompileTime} << 32U;
  else return 0;
}

struct element_type {
  std::size_t size;
  std::string_view name;
  std::uint64_t id;
  std::uint64_t item_id;  ///< Of the innermost items, so that a message of arrays matches a receive of their items.
  MPI_Datatype (*datatype)(std::source_location);
  dtype code;
};

template <element T>
inline constexpr element_type element_type_of{
    sizeof(T),
    element_name<T>(),
    mix(element_id<innermost_t<T>>, sizeof(T) + storage_order<canonical_t<T>>()),
    element_id<innermost_t<T>>,
    &mpi_datatype<T>,
    dtype_of<T>};

}  // namespace detail
}  // namespace coll
