// A program on a system like macOS: it is not Linux, and `uint64_t` is another type than `size_t`.
// NOLINTBEGIN(modernize-use-using): they replace glibc's
#define _BITS_STDINT_UINTN_H
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
// NOLINTEND(modernize-use-using)
#undef __linux__
#include <coll/source.hpp>

static_assert(!std::is_same_v<std::uint64_t, std::size_t>);

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();
  const auto size = static_cast<std::size_t>(comm.size());

  std::vector<std::uint64_t> wide(3, 1);
  std::vector<std::size_t> sizes(3, 2);
  coll::allreduce(comm, wide);
  coll::iallreduce(comm, sizes).wait();
  const auto joined = coll::allgatherv(comm, std::vector<int>(static_cast<std::size_t>(comm.rank())));
  const auto ones = coll::full(comm, 1, 10);

  const bool is_right = wide == std::vector<std::uint64_t>(3, size) && sizes == std::vector<std::size_t>(3, 2 * size) &&
                        joined.data.size() == size * (size - 1) / 2 && coll::sum(ones) == 10;
  const bool is_explained = !comm.uses_shared_memory() && comm.describe().find("needs Linux") != std::string::npos;
  return is_right && is_explained ? 0 : 1;
}
