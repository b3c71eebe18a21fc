// Prints the ids of many types. Every build must print the same, with RESPELLED or without, under any compiler.
#include <array>
#include <chrono>
#include <complex>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "coll/data/datatype.hpp"

// clang-format off
// NOLINTBEGIN(modernize-use-using): C headers name their structs so.
typedef struct { int x; } c_point, c_point_too;
typedef struct { int x; } c_size;
typedef enum { c_red } c_color;
// NOLINTEND(modernize-use-using)
struct point { int x; };
struct velocity { int x; };
struct __attribute__((abi_tag("v2"))) tagged { int x; };
union either { int x; float y; };
enum class color { red, green };
enum class state { on };
struct holder { struct { int x; } unnamed; enum { one } unnamed_enum; };
namespace { struct hidden { int x; }; }
inline namespace v1 { struct outermost { int x; }; }
namespace library::inline v2 { struct versioned { int x; }; template <class T> struct box { T x; }; }
struct meters;
struct seconds;
#ifdef RESPELLED
namespace alias = library;
struct meters {};
#endif

template <class T, int N = 3> struct vec { T x[3]; };
template <class T, int N = 3> struct other_vec { T x[3]; };
template <class T, class Tag = void>
struct strong { T x; struct inner { T x; }; template <class U> struct member { U x; }; };
template <class T> using length = strong<T, meters>;
template <class T, auto... V> struct constants { T x; };
template <class T, T V = T{}> struct dependent { T x; };
template <unsigned Bits = 8> struct fixed { int x; };
template <std::floating_point T, int N = 1> requires(N > 0) struct constrained { T x; };
template <int N, class T = float> struct value_first { T x; };
template <class T, int N = 3, class U = void> struct interleaved { T x; };
template <class T, template <class...> class C = std::vector> struct higher { T x; };
template <class T, const int& R> struct referring { T x; };
template <const int& R> struct only_referring { int x; };
struct text { char letters[4]; };
// clang-format on

constexpr int constant = 1;
using lanes = float __attribute__((vector_size(16)));
__extension__ using wide = unsigned __int128;
using std::pair;

template <class T>
constexpr std::uint64_t id = coll::detail::element_id<T>;

template <class First, class... Rest>
static constexpr bool all_differ() {
  if constexpr (sizeof...(Rest) == 0) return true;
  else return ((id<First> != id<Rest>) && ...) && all_differ<Rest...>();
}

// A file must name a type in one way only, since g++ keeps the first spelling that it sees.
#ifdef RESPELLED
#define SPELLED(first, second) std::printf("%s %llx\n", #first, static_cast<unsigned long long>(id<OPEN second>))
#else
#define SPELLED(first, second) std::printf("%s %llx\n", #first, static_cast<unsigned long long>(id<OPEN first>))
#endif
#define OPEN(...) __VA_ARGS__
#define PLAIN(...) SPELLED((__VA_ARGS__), (__VA_ARGS__))

static void print_numbers() {
  SPELLED((long), (long long));
  SPELLED((pair<unsigned long, short>), (pair<unsigned long long, short int>));
  SPELLED((std::array<long, 2>), (std::array<long long, 2U>));
  SPELLED((pair<long[2], std::array<long, 2>>), (pair<long long[2], std::array<long long, 2>>));
  SPELLED((pair<const int, const point>), (pair<int, point>));
  SPELLED((const std::complex<float>), (std::complex<float>));
  PLAIN(pair<bool, char>);
  PLAIN(pair<long double, std::byte>);
  PLAIN(pair<std::complex<double>, coll::bfloat16>);
  PLAIN(pair<wide, lanes>);
}

static void print_classes() {
  SPELLED((c_point), (c_point_too));
  SPELLED((library::versioned), (alias::v2::versioned));
  SPELLED((outermost), (v1::outermost));
  PLAIN(c_color);
  PLAIN(color);
  PLAIN(either);
  PLAIN(tagged);
  PLAIN(hidden);
  struct local {
    int x;
  };
  PLAIN(local);
  PLAIN(pair<local, hidden>);
  const auto closure = [x = 1] { return x; };
  PLAIN(decltype(closure));
  PLAIN(strong<int, decltype(closure)>);
  [] {
    struct in_lambda {
      int x;
    };
    PLAIN(in_lambda);
  }();
  PLAIN(decltype(holder::unnamed));
  PLAIN(decltype(holder::unnamed_enum));
}

static void print_templates() {
  SPELLED((vec<float>), (vec<float, 3>));
  SPELLED((vec<vec<long>>), (vec<vec<long long, 3>, 1 + 2>));
  SPELLED((library::box<tagged>), (alias::v2::box<tagged>));
  SPELLED((length<double>), (strong<double, meters>));
  SPELLED((strong<long>::inner), (strong<long, void>::inner));
  SPELLED((strong<long>::member<short>), (strong<long, void>::member<short>));
  SPELLED((dependent<color>), (dependent<color, color::red>));
  SPELLED((fixed<>), (fixed<8U>));
  SPELLED((constrained<float>), (constrained<float, 1>));
  SPELLED((value_first<3>), (value_first<3, float>));
  SPELLED((interleaved<long>), (interleaved<long, 3, void>));
  SPELLED((higher<long>), (higher<long, std::vector>));
  SPELLED((std::chrono::seconds), (std::chrono::duration<long long, std::ratio<1, 1>>));
  PLAIN(constants<int>);
  PLAIN(constants<int, 3U, -1L, true, '>', color::green, static_cast<color>(7)>);
  PLAIN(constants<int, &constant, nullptr>);
  PLAIN(constants<int, text{"a>b"}>);
  PLAIN(constants<int, wide{1}>);
  PLAIN(referring<int, constant>);
  PLAIN(only_referring<constant>);
  PLAIN(strong<int, void(long)>);
  // Such types are serialized.
  SPELLED((std::string), (std::basic_string<char, std::char_traits<char>>));
  SPELLED((std::map<long, std::vector<point*>>), (std::map<long, std::vector<point*>, std::less<long>>));
}

int main() {
  print_numbers();
  print_classes();
  print_templates();
}

static_assert(all_differ<int, unsigned, float, point, velocity, c_point, c_size, c_color, color, state, either, hidden,
                         tagged, outermost, library::versioned, decltype(holder::unnamed)>());
static_assert(all_differ<bool, char, signed char, unsigned char, std::byte>());
static_assert(all_differ<long, double, std::complex<float>, pair<int, float>, pair<float, int>, pair<int, unsigned>,
                         pair<point, int>, pair<velocity, int>, std::chrono::seconds, std::chrono::milliseconds>());
static_assert(all_differ<vec<float, 3>, vec<int, 3>, vec<int, 2>, other_vec<int, 3>, vec<point, 3>>());
static_assert(
    all_differ<length<int>, strong<int, seconds>, library::box<int>, fixed<8>, fixed<16>, constants<int, 2, 3>,
               constants<int, 3, 2>, dependent<color, color::green>, dependent<color, color::red>>());
static_assert(all_differ<std::vector<point>, std::vector<point*>, std::vector<velocity*>>());
static_assert(all_differ<value_first<3, float>, value_first<3, double>>(), "the size counts where the name does not");
