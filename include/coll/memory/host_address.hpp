// Finds a device's address that was passed as the host's, without knowing any device.
#pragma once

#include "coll/data/region.hpp"
#include "coll/os/process.hpp"

namespace coll::detail {

/// It costs a system call, so it is one of the full checks.
[[gnu::noinline]] inline void require_on_host_as_claimed(const region& buffer, const call_site& site) {
  if (!buffer.on_host() || buffer.bytes == 0 || buffer.data == nullptr || os::host_can_read(buffer.data)) return;
  site.fail({"a buffer of ", buffer.count(),
             " elements was passed as host memory, but the host cannot read it; if it is on a device, pass it as a "
             "coll::device_span, from <coll/device.hpp>"});
}

}  // namespace coll::detail
