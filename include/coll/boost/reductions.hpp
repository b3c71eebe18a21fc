// Reductions and scans of serialized objects with a callable, in rank order, in a number of rounds that grows as log p.
#pragma once

#include "coll/boost/collectives.hpp"
#include "coll/collective/sparse_alltoall.hpp"

namespace coll {

/// An associative callable `T(T, T)` on objects that can be made and copied.
template <class Op, class T>
concept object_reduction =
    deserializable<T> && returnable_object<T> && std::copyable<T> && std::is_invocable_r_v<T, Op&, const T&, const T&>;

namespace detail {

/// It works in a copy, so that the caller's object stays as it was after an error.
template <class T, class Op>
class object_folder {
 public:
  object_folder(const communicator& comm, T object, Op& op, const call_options& options)
      : total(std::move(object)), comm_(comm), op_(op), options_(options) {}

  /// Leaves the fold of all ranks' objects on rank 0.
  void fold_to_first() {
    for (std::int64_t distance = 1; distance < size_; distance *= 2)
      pass(rank_ % (2 * distance) == distance ? rank_ - distance : -1,
           [&](const T& later) { total = op_(std::as_const(total), later); });
  }

  void scan() {
    for (std::int64_t distance = 1; distance < size_; distance *= 2)
      pass(rank_ + distance, [&](const T& earlier) { total = op_(earlier, std::as_const(total)); });
  }

  /// Sends the total to `peer` if that is a rank, where it replaces that rank's.
  void hand_to(std::int64_t peer) {
    pass(peer, [&](T& given) { total = std::move(given); });
  }

  /// Lets all ranks learn of an exception from the callable. The rank that ran it throws that very one.
  template <class Work>
  void agree(Work work) try {
    agree_on_objects<T>(comm_, options_, true, [&] {
      if (thrown_) options_.site.fail({"the callable failed"});
      work();
    });
  } catch (const error&) {
    if (thrown_) std::rethrow_exception(thrown_);
    throw;
  }

  T total;

 private:
  template <class Take>
  void pass(std::int64_t peer, Take take) {
    std::vector<std::pair<std::int64_t, std::vector<char>>> outgoing;
    agree([&] {
      if (peer >= 0 && peer < size_) outgoing.emplace_back(peer, detail::pack(comm_, total, options_.site));
    });
    parcel_post<decltype(outgoing)&> post{outgoing};
    run_sparse(*state_of(comm_), post, options_.site);
    for (const auto& [source, bytes] : decltype(post)::take(post)) try {
        T arrived{};
        detail::unpack(comm_, bytes, arrived);
        take(arrived);
      } catch (...) {
        thrown_ = std::current_exception();
      }
  }

  const communicator& comm_;
  Op& op_;
  call_options options_;
  std::int64_t rank_ = comm_.rank();
  std::int64_t size_ = comm_.size();
  std::exception_ptr thrown_;
};

}  // namespace detail

/// Replaces the object, on every rank, by the reduction of all ranks' objects. Ranks agree on its type.
/// @throws argument_error, mismatch_error on all ranks; where the callable throws, its rank throws that.
template <deserializable T, object_reduction<T> Op>
void allreduce(const communicator& comm, serialized<T> object, Op op,
               std::source_location where = std::source_location::current()) {
  detail::object_folder folder{comm, std::as_const(object.get()), op, {{"allreduce", where}}};
  folder.fold_to_first();
  folder.agree([] {});
  detail::broadcast_object(comm, folder.total, folder.total, {{"allreduce", where}, root{0}});
  object.get() = std::move(folder.total);
}

/// The same on the root. The others' objects stay as they are.
template <deserializable T, object_reduction<T> Op>
void reduce(const communicator& comm, serialized<T> object, root at, Op op,
            std::source_location where = std::source_location::current()) {
  detail::object_folder folder{comm, std::as_const(object.get()), op, {{"reduce", where}, at}};
  folder.fold_to_first();
  folder.hand_to(comm.rank() == 0 && at.value() != 0 ? at.value() : -1);
  folder.agree([] {});
  if (at.value() == comm.rank()) object.get() = std::move(folder.total);
}

/// Replaces the object on rank r by the reduction of those of ranks 0 to r.
template <deserializable T, object_reduction<T> Op>
void scan(const communicator& comm, serialized<T> object, Op op,
          std::source_location where = std::source_location::current()) {
  detail::object_folder folder{comm, std::as_const(object.get()), op, {{"scan", where}}};
  folder.scan();
  folder.agree([] {});
  object.get() = std::move(folder.total);
}

/// The same for ranks 0 to r - 1. Rank 0 gets `identity`.
template <deserializable T, std::convertible_to<T> Identity, object_reduction<T> Op>
void exscan(const communicator& comm, serialized<T> object, Identity&& identity, Op op,
            std::source_location where = std::source_location::current()) {
  detail::object_folder folder{comm, std::as_const(object.get()), op, {{"exscan", where}}};
  folder.scan();
  folder.hand_to(comm.rank() + 1);
  folder.agree([] {});
  if (comm.rank() == 0) object.get() = T(std::forward<Identity>(identity));
  else object.get() = std::move(folder.total);
}

}  // namespace coll
