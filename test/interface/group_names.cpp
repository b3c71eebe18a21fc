// Subgroups, callbacks on requests, and what a timeout does.
#include <list>
#include <memory>

#include "pins.hpp"

using namespace pins;

GIVES((comm.subgroup(counts)), coll::communicator);
GIVES((comm.subgroup(temporary<std::list<std::size_t>>())), coll::communicator);
GIVES((comm.subgroup({1, std::size_t{0}})), coll::communicator);
static_assert(coll::rank_range<const long[2]> && !coll::rank_range<floats> && !coll::rank_range<int>);

template <class Ranks>
constexpr bool lists_members = requires(Ranks ranks) { comm.subgroup(ranks); };
static_assert(!lists_members<floats> && !lists_members<std::vector<bool>> && !lists_members<int>);

struct move_only_handler {
  void operator()(std::exception_ptr);
  std::unique_ptr<int> state;
};

GIVES((lvalue<coll::request<>>().then(move_only_handler{})), void);
GIVES((lvalue<coll::request<floats>>().then(lvalue<int(const std::exception_ptr&)>())), void);
static_assert(coll::completion_handler<move_only_handler> && !coll::completion_handler<void (*)()>);

template <class Handler>
constexpr bool hangs_on = requires(coll::request<> pending, Handler handler) { pending.then(handler); };
static_assert(!hangs_on<void (*)()> && !hangs_on<void (*)(int)>);

GIVES((coll::communicator_options{.on_timeout = coll::on_timeout::abort}.on_timeout = coll::on_timeout::throw_error),
      std::optional<coll::on_timeout>&);
