#pragma once

namespace torre {

/// How many threads this process can run at once, given its affinity mask and its container's quota.
int usable_cores();

}  // namespace torre
