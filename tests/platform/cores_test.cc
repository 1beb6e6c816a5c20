#include "platform/cores.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <thread>

namespace torre {
namespace {

TEST(UsableCores, FollowTheAffinityMask) {
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(usable_cores(), 1);
  }).join();
}

}  // namespace
}  // namespace torre
