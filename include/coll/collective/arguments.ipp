#pragma once

#include "coll/collective/fold_calls.hpp"
#include "coll/collective/parts_call.hpp"
#include "coll/core/start_collective.hpp"

namespace coll::detail {

template <class Call>
void launcher_of<Call>::run(context& comm, operands& buffers, const call_options& options, bool has_disagreed) {
  Call{comm, buffers, options}.run(has_disagreed);
}

template <class Call>
call_pointer launcher_of<Call>::start(const std::shared_ptr<context>& comm, operands& buffers,
                                      const call_options& options, std::unique_ptr<request_storage> storage) {
  return detail::start_collective<Call>(comm, options.site, std::move(storage), buffers, options);
}

}  // namespace coll::detail
