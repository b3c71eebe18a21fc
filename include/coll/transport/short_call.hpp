// The commonest collectives on short contiguous host data, where describing and checking a call in full would take
// longer than making it.
//
// They take the same step, or make the same MPI call, as the general course does, so ranks need not agree on using
// them. They judge nothing: whatever is unusual or wrong, they decline.
#pragma once

#include "coll/transport/channel.hpp"

namespace coll::detail {

enum class short_outcome : std::uint8_t { declined, done, disagreed };

class short_call {
 public:
  /// `count` elements are at `in`, and there is room for `room` at `out`.
  short_call(context& comm, const call_site& site, const element_type& element, const void* in, std::size_t count,
             const void* out, std::size_t room)
      : comm_(comm),
        site_(site),
        element_(element),
        in_(static_cast<const std::byte*>(in)),
        out_(static_cast<std::byte*>(const_cast<void*>(out))),
        count_(count),
        room_(room) {}

  [[nodiscard, gnu::noinline]] short_outcome allreduce(const reducer& op) const {
    const node::team* const team = comm_.team();
    const bool is_one_step = team != nullptr ? node::can_reduce(*team, op) && node::folds_whole(*team, bytes())
                                             : mpi::reduces_by_itself(*op.type, comm_.ranks());
    if (!is_one_step || !is_plain(1)) return short_outcome::declined;
    return run(
        {.element = &element_, .reduction = op.type, .length = count_},
        [&](node::team& ranks) { node::fold_at_once(ranks, op, in_, out_, bytes()); },
        [&](MPI_Comm ranks) {
          if (in_ != out_) std::memcpy(out_, in_, bytes());
          return MPI_Allreduce(MPI_IN_PLACE, out_, static_cast<int>(exact_quotient(bytes(), op.type->unit)),
                               op.type->native_datatype(site_.where), mpi::predefined_op(op.type->kind), ranks);
        });
  }

  [[nodiscard, gnu::noinline]] short_outcome broadcast(any_integer given_root) const {
    if (!given_root.below(comm_.size()) || !is_plain(1)) return short_outcome::declined;
    const std::size_t root = given_root.magnitude();
    return run(
        {.element = &element_, .root = root, .length = count_},
        [&](node::team& ranks) {
          if (ranks.rank() == root) show(ranks);
          ranks.meet();
          if (ranks.rank() != root) take(ranks, root, out_);
        },
        [&](MPI_Comm ranks) { return MPI_Bcast(out_, mpi_bytes(), MPI_BYTE, static_cast<int>(root), ranks); });
  }

  [[nodiscard, gnu::noinline]] short_outcome allgather() const {
    if (in_ == out_ || !is_plain(comm_.ranks().size)) return short_outcome::declined;
    return run(
        {.form = equal_lengths, .element = &element_, .length = count_},
        [&](node::team& ranks) {
          show(ranks);
          ranks.meet();
          for (std::size_t rank = 0; rank != ranks.size(); ++rank)
            if (rank != ranks.rank()) take(ranks, rank, out_ + rank * bytes());
          std::memcpy(out_ + ranks.rank() * bytes(), in_, bytes());
        },
        [&](MPI_Comm ranks) { return MPI_Allgather(in_, mpi_bytes(), MPI_BYTE, out_, mpi_bytes(), MPI_BYTE, ranks); });
  }

  [[nodiscard, gnu::noinline]] short_outcome barrier() const {
    if (!is_plain(1)) return short_outcome::declined;
    return run({}, [](node::team& ranks) { ranks.meet(); }, MPI_Barrier);
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return count_ * element_.size; }
  [[nodiscard]] int mpi_bytes() const { return static_cast<int>(bytes()); }

  /// For a result `parts` times as long as the input.
  [[nodiscard]] bool is_plain(std::size_t parts) const {
    const auto in = reinterpret_cast<std::uintptr_t>(in_);
    const auto out = reinterpret_cast<std::uintptr_t>(out_);
    const std::size_t at_once = comm_.team() != nullptr ? bytes() : bytes() * parts;
    return count_ != 0 && count_ <= comm_.short_bytes() && at_once <= comm_.short_bytes() && room_ == count_ * parts &&
           in != 0 && out != 0 && (in == out || in + bytes() <= out || out + bytes() * parts <= in) && comm_.works() &&
           comm_.turns_are_over();
  }

  void show(const node::team& ranks) const { copy_bytes(ranks.outbox(bytes()), in_, bytes()); }

  void take(const node::team& ranks, std::size_t source, std::byte* to) const {
    copy_bytes(to, ranks.inbox(source, bytes()), bytes());
  }

  template <class OnNode, class ThroughMpi>
  [[nodiscard, gnu::always_inline]] short_outcome run(const signature& terms, OnNode on_node,
                                                      ThroughMpi through_mpi) const {
    try {
      if (node::team* const team = comm_.team(); team != nullptr) {
        team->begin_call(site_);
        team->sign(terms.digest(site_));
        on_node(*team);
      } else {
        check_mpi(through_mpi(comm_.private_comm()), site_);
      }
      return short_outcome::done;
    } catch (const disagreement&) {
      return short_outcome::disagreed;
    } catch (...) {
      if (comm_.size() > 1) comm_.break_on_current_exception();
      throw;
    }
  }

  context& comm_;
  const call_site& site_;
  const element_type& element_;
  const std::byte* in_;
  std::byte* out_;
  std::size_t count_;
  std::size_t room_;
};

}  // namespace coll::detail
