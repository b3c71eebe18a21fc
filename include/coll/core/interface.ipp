#pragma once

#include "coll/core/call_sequence.hpp"

namespace coll::detail {

COLL_DETAIL_INLINE void call_releaser::operator()(call* work) const noexcept { work->release(); }
COLL_DETAIL_INLINE void test_calls(std::span<call* const> calls) { call::test(calls); }
COLL_DETAIL_INLINE bool call_is_over(const call& work) { return work.has_ended(); }
COLL_DETAIL_INLINE void fail_call(call& work) { work.keep_failure(); }
COLL_DETAIL_INLINE void wait_for_call(call& work) { work.wait_as_request(); }
COLL_DETAIL_INLINE std::size_t wait_for_any_call(std::span<call* const> calls) { return call::wait_any(calls); }
COLL_DETAIL_INLINE request_storage& storage_of(call& work) { return work.storage(); }
COLL_DETAIL_INLINE void require_outside_callback(const call& work) { work.require_outside_callback(); }
COLL_DETAIL_INLINE void add_callback(call& work, std::unique_ptr<request_callback> next) { work.then(std::move(next)); }
COLL_DETAIL_INLINE bool pin_module(const void* address) { return os::pin_library(address); }

COLL_DETAIL_INLINE void agree(context& comm, const call_site& site, callback<void(signature&)> check) {
  call_sequence::run(comm, site, check, [](call_sequence&) {});
}

}  // namespace coll::detail
