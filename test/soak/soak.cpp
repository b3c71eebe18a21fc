// A long chain of random calls, against a serial model. One call's leftovers must never reach the next.
//
// All ranks draw the same operation, type and size. Each draws its own layouts and delays, and the moments at which it
// waits for its requests. SOAK_CALLS and SOAK_SEED choose the chain.
#include <cstdlib>
#include <functional>
#include <list>
#include <numeric>
#include <thread>

#include "support/testing.hpp"

using namespace testing;
using coll::axis, coll::root;

namespace {

/// Of 12 bytes, with a product that does not commute.
struct triangular {
  unsigned a, b, c;
};

// Each kind of element, with its reduction as coll takes it, and as the model computes it.
struct narrow_sums {
  using type = std::uint8_t;
  static constexpr auto op = coll::op::sum;
  static type make(unsigned bits) { return type(bits); }
  static type fold(type a, type b) { return type(a + b); }
};

struct float_sums {
  using type = float;
  static constexpr auto op = coll::op::sum;
  static type make(unsigned bits) { return float(bits % 4096); }
  static type fold(type a, type b) { return a + b; }
};

struct wide_maxima {
  using type = std::uint64_t;
  static constexpr auto op = coll::op::max;
  static type make(unsigned bits) { return bits * 0x9e3779b97f4a7c15U; }
  static type fold(type a, type b) { return std::max(a, b); }
};

struct products {
  using type = triangular;
  static type make(unsigned bits) { return {bits | 1U, bits / 3, bits / 5 | 1U}; }
  static type fold(type x, type y) { return {x.a * y.a, x.a * y.b + x.b * y.c, x.c * y.c}; }
  static constexpr auto op = [](type x, type y) { return fold(x, y); };
};

/// A buffer, with guards around and between its elements, and all its bytes as they must be after the call.
class room {
 public:
  /// It lies in `offered` if it fits there.
  template <class T>
  coll::view<T, coll::dims<1>> fill(const std::vector<T>& before, const std::vector<T>& after, int step,
                                    std::span<std::byte> offered) {
    const auto count = std::ptrdiff_t(before.size());
    expected_.assign((std::abs(step) * count + 2) * sizeof(T), '\x5a');
    if (expected_.size() > offered.size()) own_ = expected_;
    memory_ = own_.empty() ? std::memcpy(offered.data(), expected_.data(), expected_.size()) : own_.data();
    const auto put = [&](const T* values, void* memory) {
      T* const first = static_cast<T*>(memory) + (step < 0 ? count : 1);
      for (std::ptrdiff_t i = 0; i != count; ++i) first[i * step] = values[i];
      return first;
    };
    put(after.data(), expected_.data());
    return {put(before.data(), memory_), coll::dims<1>{count}, {step}};
  }

  [[nodiscard]] bool is_right() const { return std::memcmp(memory_, expected_.data(), expected_.size()) == 0; }

 private:
  std::string expected_;
  std::string own_;
  void* memory_ = nullptr;
};

/// A call that may still run.
struct call {
  long number;
  int operation;
  std::list<room> buffers{};
  coll::request<> request{};
};

class chain {
 public:
  chain(const coll::communicator& comm, dice& roll, dice& own_roll) : comm_(comm), roll_(roll), own_roll_(own_roll) {}

  void add(long number) {
    if (own_roll_(0, 99) == 0) std::this_thread::sleep_for(std::chrono::microseconds{own_roll_(1, 1000)});
    for (volatile int spins = own_roll_(0, 3) == 0 ? own_roll_(0, 3000) : 0; spins != 0;) spins = spins - 1;
    calls_.push_back({number, roll_(0, 19)});
    starts_ = roll_(0, 3) == 0;
    shared_by_all_ = starts_ ? 0 : std::array{0, 0, 15, roll_(0, 15)}[roll_(0, 3)];
    const int kind = roll_(0, 3);
    if (kind == 0) make<narrow_sums>();
    if (kind == 1) make<float_sums>();
    if (kind == 2) make<wide_maxima>();
    if (kind == 3) make<products>();
    if (!starts_) finish(calls_.size() - 1);
    while (!calls_.empty() && (calls_.size() > 4 || own_roll_(0, 2) == 0)) finish(own_roll_(0, int(calls_.size()) - 1));
  }

  void finish_all() {
    while (!calls_.empty()) finish(0);
  }

 private:
  static constexpr std::size_t stretch_bytes = 2U << 20U;

  void finish(std::size_t index) {
    const auto done = std::next(calls_.begin(), long(index));
    done->request.wait();
    for (const room& memory : done->buffers)
      REQUIRE_MESSAGE(memory.is_right(), "call ", done->number, ", operation ", done->operation, ", rank ", r_);
    calls_.erase(done);
  }

  /// The buffers of a blocking call may lie in a shared buffer: on all ranks, or on some and with any layout.
  template <class T>
  auto buffer(const std::vector<T>& before, const std::vector<T>& after) {
    const std::size_t index = calls_.back().buffers.size();
    const bool is_alike = (shared_by_all_ >> index & 1U) != 0;
    const bool is_shared = is_alike || (!starts_ && own_roll_(0, 4) == 0);
    const int step = is_alike ? 1 : std::array{1, 1, 1, 2, -1}[own_roll_(0, 4)];
    const std::size_t shift = is_alike ? 0 : 64 * own_roll_(0, 1);
    const std::span stretch{arena_.data() + index * stretch_bytes + shift, is_shared ? stretch_bytes - shift : 0};
    return calls_.back().buffers.emplace_back().fill(before, after, step, stretch);
  }

  template <class Kind>
  void make();

  coll::communicator comm_;
  dice& roll_;
  dice& own_roll_;
  int r_ = comm_.rank(), p_ = comm_.size();
  coll::shared_buffer<std::byte> arena_{comm_, 4 * stretch_bytes};
  bool starts_ = false;
  unsigned shared_by_all_ = 0;  ///< A bit for each buffer of the call.
  std::list<call> calls_;
};

#define EITHER(name, ...)                                                 \
  if (starts_) calls_.back().request = coll::i##name(comm_, __VA_ARGS__); \
  else coll::name(comm_, __VA_ARGS__);                                    \
  break

template <class Kind>
void chain::make() {
  using list = std::vector<typename Kind::type>;
  // Most are short, so that calls follow each other closely. A few fill several slots. Shared buffers are used in place
  // only from some length on.
  const int usual_bits = shared_by_all_ != 0 ? 12 : 9;
  const int n = roll_(0, 1 << (roll_(0, 99) == 0 ? roll_(10, 17) : roll_(0, usual_bits))), at = roll_(0, p_ - 1);
  const unsigned stamp = roll_(0, 1 << 30);
  const std::vector<int> counts = generated(p_, [&](int) { return roll_(0, 3) == 0 ? 0 : roll_(0, n); });
  const int next = (r_ + 1) % p_, previous = (r_ + p_ - 1) % p_;

  // Each rank has an endless stream of elements.
  const auto of = [&](int rank, int length, int first = 0) {
    list values(length);
    auto* const items = values.data();
    for (int i = 0; i != length; ++i)
      items[i] = Kind::make(((first + i + stamp) * 2654435761U ^ rank * 0x85ebca6bU) >> 7U);
    return values;
  };
  const auto folded = [&](int ranks, int length, int first = 0) {
    list total = of(0, length, first);
    for (int rank = 1; rank < ranks; ++rank)
      std::transform(total.data(), total.data() + length, of(rank, length, first).data(), total.data(), Kind::fold);
    return total;
  };
  const auto joined = [&](const std::function<list(int)>& part_of) {
    list all;
    for (int rank = 0; rank != p_; ++rank) {
      const list part = part_of(rank);
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  };
  const auto before = [&](int rank) { return std::accumulate(counts.begin(), counts.begin() + rank, 0); };
  const auto in_place = [&](const list& result) { return buffer(of(r_, int(result.size())), result); };
  const auto in = [&](int length) { return in_place(of(r_, length)); };
  const auto out = [&](const list& result) { return buffer(list(result.size()), result); };
  const auto even_parts = [&](int first) { return joined([&](int rank) { return of(rank, n, first); }); };
  const auto ragged_parts = [&] { return joined([&](int rank) { return of(rank, counts[rank]); }); };

  switch (calls_.back().operation) {
    case 0:
      EITHER(allreduce, in_place(folded(p_, n)), Kind::op);
    case 1:
      EITHER(allreduce, in(n), out(folded(p_, n)), Kind::op);
    case 2:
      EITHER(allreduce, coll::each(std::vector{in_place(folded(p_, n)), in_place(folded(p_, at))}), Kind::op);
    case 3:
      EITHER(reduce, in(n), out(r_ == at ? folded(p_, n) : list{}), root{at}, Kind::op);
    case 4:
      EITHER(scan, in_place(folded(r_ + 1, n)), Kind::op);
    case 5:
      EITHER(exscan, in(n), out(r_ == 0 ? list(n, Kind::make(7)) : folded(r_, n)), Kind::make(7), Kind::op);
    case 6:
      EITHER(reduce_scatter, in(n * p_), out(folded(p_, n, r_ * n)), Kind::op);
    case 7:
      EITHER(reduce_scatter, in(before(p_)), out(folded(p_, counts[r_], before(r_))), axis{0}, Kind::op);
    case 8:
      EITHER(broadcast, in_place(of(at, n)), root{at});
    case 9:
      EITHER(allgather, in(n), out(even_parts(0)));
    case 10:
      EITHER(allgather, in(counts[r_]), out(ragged_parts()), axis{0});
    case 11:
      EITHER(gather, in(n), out(r_ == at ? even_parts(0) : list{}), root{at});
    case 12:
      EITHER(gatherv, in(counts[r_]), out(r_ == at ? ragged_parts() : list{}), counts, root{at});
    case 13:
      EITHER(scatter, in(r_ == at ? n * p_ : 0), out(of(at, n, r_ * n)), root{at});
    case 14:
      EITHER(scatterv, in(r_ == at ? before(p_) : 0), out(of(at, counts[r_], before(r_))), counts, root{at});
    case 15:
      EITHER(alltoall, in(n * p_), out(even_parts(r_ * n)));
    case 16:
      EITHER(alltoallv, in(before(p_)), out(joined([&](int rank) { return of(rank, counts[r_], before(r_)); })), counts,
             std::vector(p_, counts[r_]));
    case 17:
      coll::sendrecv(comm_, in(n), coll::to{next}, out(of(previous, n)), coll::from{previous});
      break;
    case 18: {
      using line = coll::dims<1>;
      const coll::neighbor_exchange<typename Kind::type, coll::sends<line>, coll::receives<line>> ring{
          comm_, coll::to{next}, coll::from{previous}, coll::sends{line{n}}, coll::receives{line{n}}};
      calls_.back().request = ring.start_into(std::tuple{in(n)}, std::tuple{out(of(previous, n))});
      ring.adjoint().into(std::tuple{in(n)}, std::tuple{out(of(next, n))});
      break;
    }
    default:
      // A mistake must leave no trace either.
      if (shares_errors(comm_))
        CHECK_FAILS(coll::mismatch_error, "length", coll::allreduce(comm_, in(n + (r_ == at)), Kind::op));
      else coll::barrier(comm_);
  }
}

long number_in(const char* variable, long otherwise) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? std::stol(value) : otherwise;
}

}  // namespace

TEST_CASE("a chain of random calls matches a serial model") {
  const long calls = number_in("SOAK_CALLS", 1000), seed = number_in("SOAK_SEED", 1);
  dice roll(seed), own_roll(seed * 1000 + world().rank());
  chain usual{world(), roll, own_roll}, small{shrunk(), roll, own_roll};
  for (long number = 0; number < calls; ++number) {
    // The shrunk communicator is slow on long data, so it gets a fifth of the calls.
    chain& links = number / 100 % 5 == 4 ? small : usual;
    links.add(number);
    if (number % 100 == 99 || number == calls - 1) links.finish_all();
  }
  if (world().rank() == 0) MESSAGE(calls, " calls are right, with seed ", seed);
}
