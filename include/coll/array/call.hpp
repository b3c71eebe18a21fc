// The course of a collective call on arrays. Unlike those on buffers, it compares the ranks' arguments on any
// transport.
#pragma once

#include "coll/array/state.hpp"

namespace coll::detail {

/// Borrows a callable, so that what runs it is compiled once.
template <class Argument>
class callback {
 public:
  template <class Callable>
  callback(const Callable& callable)
      : callable_(&callable),
        call_([](const void* self, Argument argument) { (*static_cast<const Callable*>(self))(argument); }) {}

  void operator()(Argument argument) const { call_(callable_, argument); }

 private:
  const void* callable_;
  void (*call_)(const void*, Argument);
};

/// What all ranks must share in a call on arrays.
struct array_terms {
  /// Errors show the shape of the array that is named last.
  void name(const array_layout& layout, const element_type& element) {
    call.element = &element;
    shape = layout.extents;
    add(layout.key());
  }
  void name(const array_state& array) { name(array.layout, array.element()); }
  void add(std::uint64_t value) { key = mix(key + 1, value); }

  signature call{};
  extent_list shape{};
  std::size_t key = 0;
};

using array_check = callback<array_terms&>;
using array_transfer = callback<const channel&>;

class array_call final : public collective {
 public:
  /// Without a check, it is a later step of a call on which the ranks have agreed.
  array_call(const call_site& site, const array_check* check, array_transfer run)
      : collective(site), check_(check), run_(run) {}

  void run_on(const communicator& comm) {
    const settle_on_exit guard;
    run_blocking(*state_of(comm), *this);
  }

 private:
  [[nodiscard]] bool needs_survey() const override { return check_ != nullptr && !is_checked(); }

  void prepare(const context&) override {
    if (check_ == nullptr) return;
    try {
      (*check_)(terms_);
    } catch (const std::bad_alloc&) {
      site().fail({"there is not enough memory for shape ", shape_text(terms_.shape)});
    }
    signature_ = terms_.call;
    signature_.shape = &terms_.shape;
    signature_.selection = terms_.key;
  }

  void transfer(const channel& via) override { run_(via); }

  const array_check* check_;
  array_transfer run_;
  array_terms terms_;
};

/// `check` judges the arguments and allocates. If it fails on any rank, or the terms differ, all ranks throw before any
/// element is written. On one node that rides on the first step of `run`, which therefore must take one.
inline void communicate(const communicator& comm, const call_site& site, array_check check, array_transfer run) {
  array_call{site, &check, run}.run_on(comm);
}

/// The check alone.
inline void agree_on(const communicator& comm, const call_site& site, array_check check) {
  communicate(comm, site, check, [](const channel& via) {
    if (via.team != nullptr) via.barrier();
  });
}

/// A later step, after `agree_on`.
inline void communicate(const communicator& comm, const call_site& site, array_transfer run) {
  array_call{site, nullptr, run}.run_on(comm);
}

}  // namespace coll::detail
