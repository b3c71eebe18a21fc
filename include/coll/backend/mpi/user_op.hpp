// Lets MPI run one of coll's kernels, with the state of the user's callable.
//
// MPI hands its callback nothing but the data and a datatype. So each running reduction has a datatype of its own, by
// which the callback finds it.
#pragma once

#include <exception>
#include <mutex>

#include "coll/backend/mpi/framing.hpp"
#include "coll/data/mpi.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail::mpi {

struct op_carrier {
  /// Moves the elements of `job.count` frames together. The job's callable is the carrier.
  static void unframe(const fold_job& job) {
    op_carrier& self = *static_cast<op_carrier*>(job.callable);
    std::byte* next = job.out;
    for (const std::byte* frame = job.out; frame != job.out + job.count * self.unit; frame += self.unit) {
      const auto head = load_unaligned<framing::head>(frame);
      if (head.failed_rank >= 0) self.failed_rank = head.failed_rank;
      std::memmove(next, frame + sizeof head, head.bytes);
      next += head.bytes;
    }
  }

  /// Throws what the callable threw, or that it failed on another rank.
  void release(const call_site& site) {
    const std::scoped_lock lock{*mutex};
    next_idle = std::exchange(*idle, this);
    if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
    if (failed_rank >= 0)
      site.fail<error>({"rank ", failed_rank, " failed without completing its part of the reduction"});
  }

  /// MPI may still call back, and pass the result on to other ranks, but a user's callable is about to die.
  void abandon() {
    const std::scoped_lock lock{*mutex};
    if (is_framed) op = {};
  }

  std::mutex* mutex = nullptr;  ///< Of the list that it is in, since each module of a program has its own.
  op_carrier** idle = nullptr;  ///< The first of its size that no reduction uses.
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  std::size_t unit = 0;  ///< The bytes of the datatype: an element or a frame.
  bool is_framed = false;
  reducer op{};  ///< Empty once a user's callable may be gone.
  int rank = 0;
  int failed_rank = -1;         ///< A rank that has spoilt this one's result.
  std::exception_ptr thrown{};  ///< By the callable. It cannot pass through MPI.
  op_carrier* next_idle = nullptr;
};

class op_carriers {
 public:
  /// Never destroyed, since MPI may end after static destructors have run.
  static op_carriers& instance() {
    static auto* const carriers = new op_carriers;
    return *carriers;
  }

  [[nodiscard]] MPI_Op operation(bool commutative) const { return operations_[commutative ? 1 : 0]; }

  [[gnu::noinline]] op_carrier& acquire(const reducer& op, std::size_t rank, const call_site& site) {
    const std::size_t unit = op.type->is_users ? framing{*op.type}.frame_bytes() : op.type->unit;
    std::unique_lock lock{mutex_};
    size_class* kind = sizes_;
    while (kind != nullptr && kind->unit != unit) kind = kind->next;
    if (kind == nullptr) kind = sizes_ = new size_class{unit, nullptr, sizes_};
    op_carrier* found = kind->idle;
    if (found != nullptr) {
      kind->idle = found->next_idle;
    } else {
      lock.unlock();  // Some MPIs hold a lock of their own while `apply` takes this one.
      MPI_Datatype datatype = MPI_DATATYPE_NULL;
      check_mpi(MPI_Type_contiguous(static_cast<int>(unit), MPI_BYTE, &datatype), site);
      check_mpi(MPI_Type_commit(&datatype), site);
      lock.lock();
      all_.insert(place_of(datatype), found = new op_carrier{.datatype = datatype});
    }
    return *found = {&mutex_, &kind->idle, found->datatype, unit, op.type->is_users, op, static_cast<int>(rank)};
  }

 private:
  struct size_class {
    std::size_t unit;
    op_carrier* idle;
    size_class* next;
  };

  [[nodiscard, gnu::noinline]] std::size_t place_of(MPI_Datatype datatype) const {
    return all_.partition_point([&](const op_carrier* next) { return std::less{}(next->datatype, datatype); });
  }

  [[gnu::cold, gnu::noinline]] op_carriers() {
    MPI_Op_create(&apply, 0, &operations_[0]);
    MPI_Op_create(&apply, 1, &operations_[1]);
    at_finalize<&free_all>(this);
  }

  static void free_all(op_carriers* self) {
    for (op_carrier* next : self->all_) MPI_Type_free(&next->datatype);
    for (MPI_Op& operation : self->operations_) MPI_Op_free(&operation);
  }

  static void fold(const reducer& op, const std::byte* left, std::byte* right, std::size_t bytes) {
    const std::byte* const operands[]{left, right};
    op.fold(right, operands, 2, bytes);
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's
  static void apply(void* left, void* right, int* count, MPI_Datatype* datatype) noexcept {
    op_carriers& self = instance();
    std::unique_lock lock{self.mutex_};
    op_carrier* const carrier = self.all_[self.place_of(*datatype)];
    const reducer op = carrier->thrown ? reducer{} : carrier->op;
    lock.unlock();
    const auto* const from = static_cast<const std::byte*>(left);
    auto* const to = static_cast<std::byte*>(right);
    const std::size_t bytes = to_size(*count) * carrier->unit;
    if (carrier->is_framed) self.fold_frames(*carrier, op, from, to, bytes);
    else fold(op, from, to, bytes);
  }

  void fold_frames(op_carrier& carrier, reducer op, const std::byte* left, std::byte* right, std::size_t bytes) {
    for (std::size_t at = 0; at != bytes; at += carrier.unit) {
      auto head = load_unaligned<framing::head>(right + at);
      if (head.failed_rank < 0) head.failed_rank = load_unaligned<framing::head>(left + at).failed_rank;
      if (head.failed_rank < 0 && op.type != nullptr) try {
          fold(op, left + at + sizeof head, right + at + sizeof head, head.bytes);
        } catch (...) {
          const std::scoped_lock lock{mutex_};
          carrier.thrown = std::current_exception();
          op = {};
        }
      if (head.failed_rank < 0 && op.type == nullptr) head.failed_rank = carrier.rank;
      head.store(right + at);
    }
  }

  std::mutex mutex_;
  small_list<op_carrier*> all_;  ///< By datatype.
  size_class* sizes_ = nullptr;
  MPI_Op operations_[2]{};
};

}  // namespace coll::detail::mpi
