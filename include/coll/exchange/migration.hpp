// Moves the rows of several vectors, such as particles, to their new owners.
#pragma once

#include "coll/data/rules.hpp"
#include "coll/exchange/columns.hpp"
#include "coll/exchange/plan_types.hpp"

namespace coll {

/// One `row_container` or more, none of them a temporary.
template <class... Vectors>
concept row_containers =
    sizeof...(Vectors) != 0 &&
    ((std::is_lvalue_reference_v<Vectors> && row_container<std::remove_reference_t<Vectors>>) && ...);

/// The first argument of a call that takes any number. A communicator becomes one, and with it the place that errors
/// name.
class located_communicator {
 public:
  /// It borrows the communicator.
  located_communicator(const communicator& comm, std::source_location caller = std::source_location::current())
      : value_(&comm), where_(caller) {}

  /// Where the communicator was written.
  [[nodiscard]] std::source_location where() const { return where_; }

 private:
  friend detail::private_access;

  const communicator* value_;
  std::source_location where_;
};

namespace detail {

class migration_plan;

std::shared_ptr<migration_plan> make_migration_plan(const communicator& comm, const any_integers& neighbors,
                                                    const call_site& site);
void run_migration(migration_plan& plan, const destination_list& destinations, std::span<column> columns);
void migrate_rows(context& comm, const destination_list& destinations, std::span<column> columns,
                  const call_site& site);

namespace rule {
struct rows_must_be_in_containers_that_can_be_resized_and_are_no_temporaries;
struct elements_of_rows_need_a_default_constructor;
struct a_vector_of_bool_holds_no_array_so_use_one_of_char;
}  // namespace rule

template <class First = void, class... Rest>
constexpr auto find_broken_row_rule() {
  using std::type_identity;
  if constexpr (std::is_void_v<First>) return type_identity<rule::the_arguments_must_be_those_named_on_the_next_line>{};
  else if constexpr (row_containers<First>) return find_broken_row_rule<Rest...>();
  else if constexpr (!buffer<First> && requires(bare<First>& bits) { bits.flip(); })
    return type_identity<rule::a_vector_of_bool_holds_no_array_so_use_one_of_char>{};
  else if constexpr (!buffer<First>) return type_identity<broken_rule<First>>{};
  else if constexpr (!run_time_buffer<First> && !std::is_default_constructible_v<element_of<First>>)
    return type_identity<rule::elements_of_rows_need_a_default_constructor>{};
  else return type_identity<rule::rows_must_be_in_containers_that_can_be_resized_and_are_no_temporaries>{};
}

template <class... Vectors>
using broken_row_rule = typename decltype(find_broken_row_rule<Vectors...>())::type;

}  // namespace detail

/// Collective. Row i of all vectors goes to rank `destinations[i]`, or is dropped if that is `no_rank`, and the vectors
/// are resized. The rows that stay come first, and then those that arrive, by source; all keep their order. Ranks agree
/// on the types of the vectors' rows. `destinations` may be one of the vectors.
/// @throws argument_error on this rank alone if a destination is no rank. Those rows have stayed, and all others moved.
/// @throws argument_error, mismatch_error on all ranks, and nothing has moved: if lengths differ, if a vector is given
/// twice, or if ranks disagree.
template <class... Vectors>
  requires row_containers<Vectors...>
void migrate(located_communicator comm, const destination_list& destinations, Vectors&&... vectors) {
  detail::column columns[]{detail::column{vectors}...};
  detail::migrate_rows(*detail::state_of(*detail::value_of(comm)), destinations, columns, {"migrate", comm.where()});
}

template <class... Vectors, class Rule = detail::broken_row_rule<Vectors...>>
  requires(!row_containers<Vectors...>)
void migrate(located_communicator, const destination_list&, Vectors&&...) = delete;  // (comm, destinations, vectors)

/// A plan for `migrate` between neighbors. A run involves only those, and each run may have other vectors. Copies share
/// one plan.
class migration {
 public:
  /// Empty, until another is assigned to it.
  migration() = default;

  /// Collective. Each of two ranks lists the other, or neither does. The list may also hold repeats, `no_rank` and this
  /// rank.
  /// @throws argument_error, mismatch_error on all ranks: for a bad rank, or a neighbor that does not list this one.
  template <integer_entries Ranks = std::vector<std::int64_t>>
  migration(const communicator& comm, const Ranks& neighbors,
            std::source_location where = std::source_location::current())
      : plan_(detail::make_migration_plan(comm, detail::any_integers{neighbors}, {"migration", where})) {}

  /// As `migrate`, where each destination is this rank, a neighbor or `no_rank`.
  /// @throws argument_error on this rank alone, once the run has completed: for any other destination, whose rows have
  /// stayed; or if lengths differ or a vector is given twice, and then all rows have stayed.
  /// @throws mismatch_error if neighbors disagree on the types of the rows.
  template <class... Vectors>
    requires row_containers<Vectors...>
  void operator()(const destination_list& destinations, Vectors&&... vectors) const {
    detail::column columns[]{detail::column{vectors}...};
    detail::run_migration(detail::built(plan_, "migration"), destinations, columns);
  }

  template <class... Vectors, class Rule = detail::broken_row_rule<Vectors...>>
    requires(!row_containers<Vectors...>)
  void operator()(const destination_list&, Vectors&&...) const = delete;  // (destinations, one or more vectors)

  /// Whether it holds a plan.
  explicit operator bool() const noexcept { return plan_ != nullptr; }

 private:
  std::shared_ptr<detail::migration_plan> plan_;
};

}  // namespace coll
