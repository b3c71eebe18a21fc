// A receive that MPI knows of before the message's length is known, and that survives one that is too long.
#pragma once

#include "coll/p2p/landing_area.hpp"
#include "coll/p2p/receive_call.hpp"

namespace coll::detail {

/// Behind a queued receive that could want its message, it looks for that as one of those does.
class posted_receive final : public matched_receive {
 public:
  /// If `is_exact`, the caller vouches that the message fits.
  posted_receive(const address& from, const region& buffer, bool is_exact, status& found)
      : matched_receive(from, buffer, found), is_exact_(is_exact) {
    buffer_ = &(own_buffer_ = buffer);
    place_.wants_posting = true;
  }

 private:
  /// Longer messages are not sent at once, and so need the sender's help to pass a gap.
  static constexpr std::size_t eager_bytes = 2048;

  progress advance() override {
    if (is_posted_) return finish();
    if (other_.peer == MPI_PROC_NULL || is_matched_ || is_cancelled_ ||
        comm_->receives.has_earlier(place_, other_.peer, other_.tag))
      return matched_receive::advance();
    post();
    return progress::moved;
  }

  void post() {
    const std::size_t bytes = (has_envelope() ? sizeof(envelope) : 0) + buffer_->bytes;
    const bool is_guarded = (!is_exact_ || has_envelope()) && mpi::may_be(mpi::flavor::open_mpi);
    const bool is_long = is_guarded && bytes > eager_bytes;
    // A message that is there already needs no guard.
    if (is_long && try_to_match()) return;
    std::byte* const area = is_long && bytes <= landing_area::capacity() ? area_.take() : nullptr;
    const bool packs = has_envelope() || !buffer_->direct() || comm_->chosen.throws_on_timeout();
    landing_ = {area != nullptr ? area : packs ? requests_.scratch(bytes) : buffer_->address(), bytes};
    const element_type& unit = has_envelope() ? element_type_of<std::byte> : element_;
    if (is_guarded && area == nullptr) {
      // A gap in the type keeps Open MPI from copying the message whole. The two spare elements are never read.
      std::byte* const spare = requests_.scratch(3 * unit.size);
      post_on({bounds(), site_, {landing_, {spare, unit.size}, {spare + 2 * unit.size, unit.size}}, unit});
    } else {
      // Into no room at all, Intel MPI drops a short message without a word.
      if (bytes == 0) landing_ = {requests_.scratch(unit.size), unit.size};
      post_on({landing_, unit, bounds(), site_});
    }
  }

  void post_on(const mpi::wire& memory) {
    requests_.receive(memory, other_, site_, mpi::request_set::even_too_long);
    is_posted_ = true;
    leave_queue();
  }

  progress finish() {
    if (const mpi::returned_errors of_truncation{comm_->driver.swaps_error_handler};
        !of_truncation || !requests_.test(site_))
      return progress::waiting;
    if (mpi_query(MPI_Test_cancelled, &requests_.status()) != 0)
      return is_cancelled_ = true, area_.give_back(0), progress::done;
    is_harmless_ = true;
    note(requests_.status());
    if (requests_.was_truncated() || head_ + bytes_ > landing_.size()) refuse_too_long(*buffer_);
    deliver(*buffer_, landing_.data(), landing_.data() + head_);
    area_.give_back(head_ + bytes_);
    requests_.trim(0);
    return progress::done;
  }

  /// MPI may not tell the length of what it has cut, and the words must not depend on when the message came.
  [[noreturn]] void refuse_too_long(const region& buffer) const override {
    refuse({"is longer than the buffer, which holds ", buffer.count(), " elements"});
  }

  void cancel() noexcept override { is_posted_ ? requests_.cancel_receives() : matched_receive::cancel(); }

  void abandon(shm::presence reason) noexcept override {
    requests_.is_running() ? area_.abandon() : area_.give_back(max_size);
    matched_receive::abandon(reason);
  }

  landing_area area_;
  mpi::wire::block landing_;
  bool is_exact_;
  bool is_posted_ = false;
};

}  // namespace coll::detail
