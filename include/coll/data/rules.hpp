// Names the rule that a refused call breaks, so that the compiler's message states it.
//
// Each operation has one deleted overload of last resort, with `broken_rule` among its template arguments.
#pragma once

#include "coll/data/op.hpp"

namespace coll::detail {
namespace rule {

struct device_containers_need_the_header_coll_device_hpp;
struct a_list_from_each_must_be_the_only_buffer_of_a_reduction_scan_broadcast_or_message;
struct parts_are_for_the_output_of_a_gather_the_input_of_a_scatter_or_reduce_scatter_and_for_alltoall;
struct a_range_of_buffers_must_be_passed_through_each_or_parts;
struct an_any_view_is_for_calls_on_a_communicator_that_are_given_their_output;
struct elements_must_be_numbers_or_aggregates_of_them_without_pointers;
struct a_buffer_needs_data_and_size_or_the_mdspan_interface;
struct the_buffer_that_takes_the_result_must_be_writable_and_no_temporary;
struct the_buffers_must_have_one_element_type;
struct the_reduction_must_be_defined_for_the_element_type;
struct the_arguments_must_be_those_named_on_the_next_line;

}  // namespace rule

template <class A>
concept callable_argument =
    !is_buffer_first<A> && (op_traits<A>::kind != op_kind::custom || std::same_as<A, any_op> || std::is_empty_v<A> ||
                            std::is_function_v<std::remove_pointer_t<A>> || requires { &A::operator(); });

template <class A>
concept data_argument = !std::is_base_of_v<role, bare<A>> && !callable_argument<bare<A>> &&
                        !one_of<bare<A>, std::source_location, no_rank_t>;

template <class A>
concept holds_bad_elements = data_argument<A> && !buffer<A> && (range_like<A> || !requires(A& a) { a.begin(); });

template <class A>
concept holds_buffers = holds_bad_elements<A> &&
                        requires(A& a) { requires buffer<decltype(*a.begin())> && range_like<decltype(*a.begin())>; };

template <class T>
inline constexpr bool is_buffer_list = false;

/// One buffer of `parts(...)`, which stands for them all. Any other argument stands for itself.
template <class A, class Bare = bare<A>>
struct one_part {
  using type = A;
};

/// How a call uses its first buffer. All but the first kind take a list in its place.
enum class first_buffer : std::uint8_t { read, sent, written };

template <first_buffer Use, class First = int&, class... Rest>
constexpr auto find_broken_rule() {
  using std::type_identity;
  if constexpr (!(std::same_as<typename one_part<First>::type, First> && ... &&
                  std::same_as<typename one_part<Rest>::type, Rest>)) {
    using found = decltype(find_broken_rule<Use, typename one_part<First>::type, typename one_part<Rest>::type...>());
    return std::conditional_t<
        std::same_as<typename found::type, rule::the_arguments_must_be_those_named_on_the_next_line>,
        type_identity<
            rule::parts_are_for_the_output_of_a_gather_the_input_of_a_scatter_or_reduce_scatter_and_for_alltoall>,
        found>{};
  } else if constexpr (is_buffer_list<bare<First>> && Use != first_buffer::read &&
                       !((data_argument<Rest> && range_like<Rest>) || ...))
    return find_broken_rule<Use, std::span<typename bare<First>::value_type>, Rest...>();
  else if constexpr ((is_buffer_list<bare<First>> || ... || is_buffer_list<bare<Rest>>))
    return type_identity<rule::a_list_from_each_must_be_the_only_buffer_of_a_reduction_scan_broadcast_or_message>{};
  else if constexpr (((!buffer<First> && device_container<First>) || ... || (!buffer<Rest> && device_container<Rest>)))
    return type_identity<rule::device_containers_need_the_header_coll_device_hpp>{};
  else if constexpr ((holds_buffers<First> || ... || holds_buffers<Rest>))
    return type_identity<rule::a_range_of_buffers_must_be_passed_through_each_or_parts>{};
  else if constexpr ((holds_bad_elements<First> || ... || holds_bad_elements<Rest>))
    return type_identity<rule::elements_must_be_numbers_or_aggregates_of_them_without_pointers>{};
  else if constexpr ((!buffer<First> || ... || (data_argument<Rest> && !buffer<Rest>)))
    return type_identity<rule::a_buffer_needs_data_and_size_or_the_mdspan_interface>{};
  else if constexpr (((callable_argument<bare<Rest>> && !data_argument<Rest> &&
                       !std::is_same_v<bare<Rest>, no_rank_t> && !reduction_for<Rest, First>) ||
                      ...))
    return type_identity<rule::the_reduction_must_be_defined_for_the_element_type>{};
  else if constexpr (((data_argument<Rest> && range_like<Rest> && !elements_match<Rest, First>) || ...))
    return type_identity<rule::the_buffers_must_have_one_element_type>{};
  else if constexpr ((data_argument<Rest> || ...) ? ((data_argument<Rest> && !in_place_buffer<Rest>) || ...)
                                                  : Use == first_buffer::written && !in_place_buffer<First>)
    return type_identity<rule::the_buffer_that_takes_the_result_must_be_writable_and_no_temporary>{};
  else if constexpr (run_time_buffer<First> && Use == first_buffer::read && !(data_argument<Rest> || ...))
    return type_identity<rule::an_any_view_is_for_calls_on_a_communicator_that_are_given_their_output>{};
  else return type_identity<rule::the_arguments_must_be_those_named_on_the_next_line>{};
}

/// For a call that reads its first buffer.
template <class... Arguments>
using broken_rule = typename decltype(find_broken_rule<first_buffer::read, Arguments...>())::type;

template <class... Arguments>
using broken_send_rule = typename decltype(find_broken_rule<first_buffer::sent, Arguments...>())::type;

/// For a call that writes to its first buffer if there is no other.
template <class... Arguments>
using broken_in_place_rule = typename decltype(find_broken_rule<first_buffer::written, Arguments...>())::type;

/// As a first parameter, it makes an overload lose to every other.
struct last_resort {
  template <class T>
  last_resort(const T&);
};

}  // namespace coll::detail
