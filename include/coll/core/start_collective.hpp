// Starts a collective as a request.
#pragma once

#include "coll/core/collective.hpp"

namespace coll::detail {

/// Takes the place of a request whose start has thrown, and tells the other ranks why. It belongs to the engine.
class objection final : public collective {
 public:
  objection(context& comm, const call_site& site, std::string cause)
      : collective(comm, site), cause_(std::move(cause)) {
    kit_ = new request_kit{comm};
    is_objection_ = true;
  }
  ~objection() override { leave_engine(); }

 private:
  void prepare() override { throw argument_error(cause_); }
  transfer transfer_data() override { return {}; }
  [[nodiscard]] std::size_t input_bytes() const override { return 0; }

  std::string cause_;
};

/// Takes the first step of `work`. A bad argument is thrown here where that needs no word from other ranks.
[[gnu::noinline]] inline void start_request(collective& work, const std::shared_ptr<context>& comm,
                                            const call_site& site, std::unique_ptr<request_storage> storage) try {
  work.start(comm, std::move(storage));
} catch (const error& cause) {
  if (!work.owes_objection()) throw;
  operation::make<objection>(*comm, site, cause.what())->start(comm, nullptr, false);
  try {
    throw;
  } catch (const argument_error&) {
    throw argument_error(text({cause.what(), " (on rank ", comm->rank(), ")"}));
  }
}

/// Makes a `Call` from `comm` and the `arguments`, and starts it.
template <class Call, class... Arguments>
call_pointer start_collective(const std::shared_ptr<context>& comm, const call_site& site,
                              std::unique_ptr<request_storage> storage, Arguments&... arguments) {
  const collective_guard guard{*comm, site};
  auto kit = std::make_unique<request_kit>(*comm);
  collective* const work = operation::make<Call>(*comm, arguments...);
  work->equip(std::move(kit));
  call_pointer owner{work};
  detail::start_request(*work, comm, site, std::move(storage));
  return owner;
}

}  // namespace coll::detail
