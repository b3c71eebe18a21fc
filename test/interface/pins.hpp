// What the files of this folder state the interface with. They are compiled and never run.
#pragma once

#include <coll/coll.hpp>
#include <concepts>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

/// The expression, in parentheses, compiles and has exactly this type.
#define GIVES(expression, ...) static_assert(std::same_as<decltype(expression), __VA_ARGS__>)

/// A type has exactly this name too.
#define IS(...) static_assert(std::same_as<__VA_ARGS__>)

/// A blocking call and its non-blocking twin take these arguments, and have this result.
#define BOTH_GIVE(blocking, started, arguments, ...) \
  GIVES((blocking arguments), __VA_ARGS__);          \
  GIVES((started arguments), coll::request<__VA_ARGS__>)

namespace pins {

template <class T>
T& lvalue();
template <class T>
T temporary();

using floats = std::vector<float>;
template <std::size_t N>
using tensor = coll::tensor<float, coll::dims<N>>;
template <std::size_t N>
using view = coll::view<float, coll::dims<N>>;
template <std::size_t N>
using array = coll::dist_array<float, N>;

extern const coll::communicator comm;
extern floats v;
extern tensor<2> t;
extern const array<2> a;
extern const std::vector<int> counts;

}  // namespace pins
