// The course of a collective call, blocking or not: check, agree, learn sizes, transfer, or else explain what is wrong.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include "coll/data/dispatch.hpp"
#include "coll/transport/channel.hpp"
#include "coll/transport/signature.hpp"

namespace coll::detail {

/// An operation fills in the protected functions. Whoever runs it calls `begin`, then `step` each time the channel's
/// transfers have finished until it returns true, then `finish` when they have finished once more.
class collective {
 public:
  explicit collective(const call_site& site) : site_(site) {}
  collective(const collective&) = delete;
  collective& operator=(const collective&) = delete;
  virtual ~collective() = default;

  [[nodiscard]] const call_site& site() const { return site_; }

  /// Checks this rank's arguments. It throws only if the other ranks have no way to learn of a bad one.
  void begin(const context& comm, bool on_node) {
    agrees_first_ = comm.chosen().full_checks;
    is_checked_ = on_node || agrees_first_;
    surveys_ = dispatch(&collective::needs_survey, *this);
    try {
      dispatch(&collective::prepare, *this, comm);
    } catch (const error& cause) {
      if (!is_checked_ && !surveys_) throw;
      complain(cause);
    }
    digest_ = signature_.digest(site_);
  }

  /// For a call that has taken its first step as a `short_call`, and found that ranks disagree.
  void skip_to_reports() { stage_ = stage::disagreed; }
  [[nodiscard]] bool is_fresh() const { return stage_ == stage::fresh; }

  [[nodiscard]] bool is_transferring() const { return stage_ == stage::transferring; }
  [[nodiscard]] bool is_agreeing() const { return stage_ == stage::agreeing; }

  /// Whether all ranks throw what `step` or `finish` has just thrown, so that the communicator still works.
  [[nodiscard]] bool error_is_shared() const { return stage_ == stage::judging; }

  bool step(const channel& via) {
    try {
      return advance(via);
    } catch (const disagreement&) {
      exchange_reports(via);
      return true;
    }
  }

  void finish() {
    if (stage_ == stage::reporting) throw_verdict();
    dispatch(&collective::conclude, *this);
  }

  /// After an error that leaves an agreement running, into whose table a late rank's message may still arrive.
  [[gnu::cold]] void abandon() {
    if (is_agreeing()) keep_forever(new word_list(std::move(words_)));
  }

 protected:
  /// Whether ranks must exchange sizes first. It may depend only on the form of the call and on `is_checked`.
  [[nodiscard]] virtual bool needs_survey() const { return false; }
  /// Checks the arguments and fills in `signature_`.
  virtual void prepare(const context& comm) = 0;
  /// Exchanges the sizes. It runs even if `prepare` threw.
  virtual void survey(const channel& via) {
    open_table(0);
    pool_table(via);
  }
  /// Judges the survey. It throws on all ranks or on none, unless it returns true: then all ranks agree once more, and
  /// so learn of any `complain`.
  virtual bool review(const context&) { return false; }
  virtual void transfer(const channel& via) = 0;
  /// For a transfer that cannot be started all at once. Returns true when it is over.
  virtual bool poll(const channel&) { return true; }
  virtual void conclude() {}

  /// Whether ranks compare signatures in any case.
  [[nodiscard]] bool is_checked() const { return is_checked_; }
  [[nodiscard]] bool has_complaint() const { return !complaint_.empty(); }

  [[gnu::cold]] void complain(const error& cause) {
    if (has_complaint()) return;
    complaint_ = cause.what();
    blames_peer_ = dynamic_cast<const mismatch_error*>(&cause) != nullptr;
  }

  /// A table of zeros, in which each rank fills in its own entries.
  std::uint64_t* open_table(std::size_t entries) {
    words_.reset(head_words + entries, agrees_first_);
    // Ranks agree if no bit is set in both words of their union.
    words_[0] = has_complaint() ? ~std::uint64_t{0} : digest_;
    words_[1] = has_complaint() ? ~std::uint64_t{0} : ~digest_;
    return table();
  }

  std::uint64_t* table() { return words_.data() + head_words; }

  /// Replaces the table by the union of all ranks' tables.
  void pool_table(const channel& via) {
    const std::size_t entries = words_.size() - head_words;
    if (via.team != nullptr && node::folds_whole(*via.team, entries * sizeof(std::uint64_t))) {
      // The team compares digests itself, and without its head a table often fits the flag's cache line.
      const bool objects = has_complaint() && stage_ != stage::reporting;
      return node::fold_at_once(*via.team, {&union_of_words}, table(), table(), entries * sizeof(std::uint64_t),
                                objects ? node::notice::disagrees : 0);
    }
    const region words = describe_bytes(words_.data(), words_.bytes());
    via.allreduce(words, words, {&union_of_words});
  }

  /// For a survey that sends the table's head by other means: adds in another rank's.
  void merge_head(const std::uint64_t* head) {
    for (std::size_t i = 0; i != head_words; ++i) words_[i] |= head[i];
  }
  [[nodiscard]] const std::uint64_t* head() const { return words_.data(); }
  /// Called when a survey has arrived, before the heads are judged.
  virtual void merge_heads() {}

  static constexpr std::size_t head_words = 2;
  signature signature_;

 private:
  enum class stage : std::uint8_t {
    fresh,
    disagreed,
    agreeing,
    surveying,
    judging,
    confirming,
    transferring,
    reporting
  };

  /// A plain loop, which spares every program the vector kernels of one more type.
  static void fold_union(const fold_job& job) {
    for (std::size_t at = 0; at != job.count * sizeof(std::uint64_t); at += sizeof(std::uint64_t)) {
      std::uint64_t total = 0;
      for (std::size_t input = 0; input != job.input_count; ++input) {
        std::uint64_t word = 0;
        std::memcpy(&word, job.inputs[input] + at, sizeof word);
        total |= word;
      }
      std::memcpy(job.out + at, &total, sizeof total);
      if (job.copy != nullptr) std::memcpy(job.copy + at, &total, sizeof total);
    }
  }

  static constexpr reduction_type union_of_words{.fold = &fold_union,
                                                 .unit = sizeof(std::uint64_t),
                                                 .kind = op_kind::bit_or,
                                                 .commutative = true,
                                                 .native_datatype = &mpi_datatype<std::uint64_t>};

  /// Under full checks ranks first agree through MPI, where a blocking call meets a non-blocking one too.
  [[nodiscard]] channel for_agreement(const channel& via) const {
    return {via.comm, agrees_first_ ? nullptr : via.team, via.calls};
  }

  bool advance(const channel& via) {
    if (stage_ == stage::transferring) return dispatch(&collective::poll, *this, via);
    if (stage_ == stage::disagreed) throw disagreement{};
    if (via.team != nullptr) via.team->sign(digest_);
    if (stage_ == stage::fresh && agrees_first_) return agree(via, stage::agreeing);
    if (stage_ == stage::surveying) dispatch(&collective::merge_heads, *this);
    if (stage_ != stage::fresh && (words_[0] & words_[1]) != 0) throw disagreement{};
    if (stage_ == stage::surveying) {
      stage_ = stage::judging;
      const bool confirms = dispatch(&collective::review, *this, via.comm);
      stage_ = stage::surveying;
      // On one node the first step of the transfer confirms it.
      if (confirms && for_agreement(via).team == nullptr) return agree(via, stage::confirming);
    } else if (surveys_ && stage_ != stage::confirming) {
      stage_ = stage::surveying;
      dispatch(&collective::survey, *this, via);
      return false;
    }
    if (has_complaint()) via.team->meet(node::notice::disagrees);
    stage_ = stage::transferring;
    dispatch(&collective::transfer, *this, via);
    return dispatch(&collective::poll, *this, via);
  }

  [[gnu::noinline]] bool agree(const channel& via, stage next) {
    stage_ = next;
    open_table(0);
    pool_table(for_agreement(via));
    return false;
  }

  static constexpr std::size_t report_words = sizeof(call_report) / sizeof(std::uint64_t);

  [[gnu::cold]] void exchange_reports(const channel& via) {
    stage_ = stage::reporting;
    call_report report = report_of(signature_, site_);
    report.complaint.assign(complaint_);
    report.blames_peer = blames_peer_ ? 1 : 0;
    std::memcpy(open_table(report_words * via.size()) + report_words * via.rank(), &report, sizeof report);
    if (via.team != nullptr) via.team->sign(0);
    pool_table(for_agreement(via));
  }

  [[noreturn, gnu::cold]] void throw_verdict() {
    stage_ = stage::judging;
    explain({reinterpret_cast<const call_report*>(table()), (words_.size() - head_words) / report_words}, site_);
  }

  call_site site_;
  stage stage_ = stage::fresh;
  bool agrees_first_ = false;
  bool is_checked_ = false;
  bool surveys_ = false;
  bool blames_peer_ = false;
  std::uint64_t digest_ = 0;
  std::string complaint_;
  word_list words_;
};

}  // namespace coll::detail
