// The public names of files.
#include <complex>
#include <filesystem>

#include "pins.hpp"

using namespace pins;

extern const coll::grid<2> tiles;

static_assert(std::derived_from<coll::io_error, coll::error>);

GIVES((coll::save(tiles, "u.npy", t)), void);
GIVES((coll::save(tiles, "u.npy", temporary<tensor<3>>())), void);
GIVES((coll::save("a.npy", a)), void);
GIVES((coll::npy::save("a.npy", temporary<coll::dist_array<const float, 0>>())), void);
GIVES((coll::load(tiles, "u.npy", t)), void);
GIVES((coll::load(tiles, "u.npy", temporary<view<2>>())), void);
GIVES((coll::load("a.npy", a)), void);
GIVES((coll::load<float, 2>(comm, "a.npy")), array<2>);
GIVES((coll::load<float, 2, coll::host_memory>(comm, "a.npy", coll::axis{1})), array<2>);
GIVES((coll::stored_shape<3>(comm, "u.npy")), coll::dims<3>);

struct own_path {
  operator std::filesystem::path() const;
};
template <class... Paths>
constexpr bool are_paths = (std::convertible_to<Paths, coll::file_path> && ...);
static_assert(are_paths<char*, std::string, std::string_view, std::wstring, std::filesystem::path, own_path>);
static_assert(!are_paths<int> && !are_paths<floats>);

template <class T>
concept is_saved =
    requires(coll::tensor<T, coll::dims<2>> tile) { coll::save(tiles, "", tile); } ||
    requires(coll::tensor<T, coll::dims<2>> tile) { coll::load(tiles, "", tile); } ||
    requires(coll::dist_array<T, 2> whole) { coll::save("", whole); } ||
    requires(coll::dist_array<T, 2> whole) { coll::load("", whole); } || requires { coll::load<T, 2>(comm, ""); };
template <class... T>
constexpr bool are_scalars = ((coll::numpy_scalar<T> && is_saved<T>) && ...);
template <class... T>
constexpr bool are_refused = ((!coll::numpy_scalar<T> && !is_saved<T>) && ...);
struct particle {
  double x;
};
static_assert(are_scalars<bool, signed char, unsigned long long, double, std::complex<float>>);
static_assert(are_refused<particle, std::byte, coll::bfloat16, long double, std::array<float, 2>>);

template <class Tile>
concept is_loaded = requires { coll::load(tiles, "", temporary<Tile>()); };
static_assert(coll::numpy_tile<tensor<2>, 2> && !coll::numpy_tile<floats, 2>);
static_assert(is_loaded<tensor<2>&> && !is_loaded<const tensor<2>&> && !is_loaded<tensor<2>> && !is_loaded<floats&>);

// A program's own functions of these names have no rival.
int save(const coll::grid<2>&, const std::string&, const tensor<2>&);  // NOLINT(misc-use-internal-linkage)
GIVES((save(tiles, "u.npy", t)), int);
