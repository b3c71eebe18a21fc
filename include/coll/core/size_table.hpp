// The words that ranks exchange before the data of a collective: a head with the call's digest, and any sizes.
#pragma once

#include "coll/data/reducer.hpp"
#include "coll/data/region.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// A plain loop, which spares every program the vector kernels of one more type.
inline void fold_union(const fold_job& job) {
  for (std::size_t at = 0; at != job.count * sizeof(std::size_t); at += sizeof(std::size_t)) {
    std::size_t total = 0;
    for (std::size_t input = 0; input != job.input_count; ++input)
      total |= load_unaligned<std::size_t>(job.inputs[input] + at);
    std::memcpy(job.out + at, &total, sizeof total);
    if (job.copy != nullptr) std::memcpy(job.copy + at, &total, sizeof total);
  }
}

class size_table {
  static constexpr reduction_type union_type{.fold = &fold_union,
                                             .unit = sizeof(std::size_t),
                                             .kind = op_kind::bit_or,
                                             .commutative = true,
                                             .native_datatype = &mpi_datatype<std::size_t>};

 public:
  static constexpr std::size_t head_words = 2;
  static constexpr reducer union_of_words{&union_type};

  size_table() {}  // NOLINT(modernize-use-equals-default): most calls never describe theirs

  /// Returns the entries, which are zeros.
  [[gnu::noinline]] std::size_t* reset(std::size_t count, std::size_t digest, bool has_local_error) {
    words_.reset(head_words + count);
    words_[0] = has_local_error ? ~std::size_t{0} : digest;
    words_[1] = has_local_error ? ~std::size_t{0} : ~digest;
    return entries();
  }

  /// Of the union of all ranks' tables: then no bit is set in both words of the head.
  [[nodiscard]] bool ranks_agree() const { return (words_[0] & words_[1]) == 0; }

  std::size_t* head() { return words_.data(); }
  std::size_t* entries() { return words_.data() + head_words; }

  /// The result lasts until the next call of this.
  const region& describe(bool with_head) {
    const std::size_t skipped = with_head ? 0 : head_words;
    return describe(words_.data() + skipped, (words_.size() - skipped) * sizeof(std::size_t));
  }

  /// The same for other words.
  [[gnu::noinline]] const region& describe(void* words, std::size_t bytes) {
    return *::new (&described_) region{describe_bytes(words, bytes)};
  }

 private:
  word_list words_;
  union {
    region described_;
  };
};

}  // namespace coll::detail
