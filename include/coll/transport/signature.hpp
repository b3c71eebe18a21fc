// What ranks must agree on in a collective call, and how their disagreement is put into words.
//
// A call that goes well compares one 64-bit digest. Only when digests differ do ranks exchange full reports.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "coll/data/reducer.hpp"
#include "coll/data/region.hpp"

namespace coll::detail {

/// Thrown inside the transport, on all ranks together, when their digests differ. It never reaches a user.
struct disagreement {};

inline constexpr hashed_name equal_lengths = "equal lengths";

struct signature {
  static constexpr std::size_t absent = dyn;

  hashed_name form{};  ///< Tells apart overloads whose messages differ.
  const element_type* element = nullptr;
  const reduction_type* reduction = nullptr;
  std::size_t root = absent;
  std::size_t axis = absent;
  std::size_t second_axis = absent;
  std::size_t length = absent;
  const extent_list* shape = nullptr;
  std::size_t free_axis = absent;  ///< The axis of `shape` on which ranks may differ.
  std::span<const std::size_t> counts{};
  std::uint64_t selection = 0;  ///< A hash of which part of a distributed array is meant, and how it is split.

  [[nodiscard]] std::uint64_t shape_key() const {
    if (shape == nullptr) return 0;
    std::uint64_t key = mix(1, shape->ndim);
    for (std::size_t i = 0; i != shape->ndim; ++i) key = mix(key, i == free_axis ? absent : (*shape)[i]);
    return key;
  }

  [[nodiscard]] std::uint64_t counts_key() const {
    std::uint64_t key = counts.size();
    // A sum, whose terms the processor works on side by side. After one round only, their differences could cancel.
    for (std::size_t i = 0; i != counts.size(); ++i) key += mix(mix(mix(1, i + 2), counts[i]), 0);
    return key;
  }

  [[nodiscard]] std::uint64_t element_key() const { return element != nullptr ? element->id : 0; }
  [[nodiscard]] std::uint64_t reduction_key() const { return reduction != nullptr ? reduction->name.hash : 0; }

  [[nodiscard]] std::uint64_t digest(const call_site& site) const {
    // These are hashes already, so a sum will do, and it is quicker than a chain.
    const std::uint64_t keys = site.name.hash + 3 * form.hash + 5 * element_key() + 7 * reduction_key() +
                               11 * shape_key() + 13 * counts_key() + 17 * selection;
    return mix(mix(keys, length), root * 256 + axis * 16 + second_axis);
  }
};

/// One rank's account of its call.
struct call_report {
  struct fact {
    std::uint64_t key = 0;
    fixed_text<88> shown;
  };
  static constexpr std::array topics{"the operation", "the form of the call",
                                     "element type",  "reduction",
                                     "root",          "axis",
                                     "length",        "shape",
                                     "counts",        "the selectors, splits or other arguments"};

  std::array<fact, topics.size()> facts;
  std::uint64_t blames_peer = 0;  ///< Whether `complaint` is a `mismatch_error`.
  fixed_text<640> complaint;      ///< The error that this rank found by itself, if any.
};

[[gnu::cold]] inline call_report report_of(const signature& call, const call_site& site) {
  call_report report;
  call_report::fact* next = report.facts.data();
  const auto add = [&next](std::uint64_t key, text_pieces shown) {
    next->key = key;
    (next++)->shown.assign(text(shown));
  };
  const auto number = [](std::size_t value) { return value == signature::absent ? text_piece{"none"} : value; };
  const std::string_view file = site.where.file_name();
  add(site.name.hash, {site.name.text, " at ", file.substr(file.rfind('/') + 1), ":", site.where.line()});
  add(call.form.hash, {call.form.text});
  add(call.element_key(), {call.element != nullptr ? call.element->name : ""});
  add(call.reduction_key(), {call.reduction != nullptr ? call.reduction->name.text : ""});
  add(call.root, {number(call.root)});
  const bool two_axes = call.second_axis != signature::absent;
  add(mix(call.axis, call.second_axis),
      {number(call.axis), two_axes ? " and " : "", two_axes ? number(call.second_axis) : ""});
  add(call.length, {number(call.length)});
  add(call.shape_key(), {call.shape != nullptr ? shape_text(*call.shape) : ""});
  std::string counts;
  for (const std::size_t count : call.counts.first(smaller(call.counts.size(), 12))) append(counts, {count, " "});
  add(call.counts_key(), {counts, call.counts.size() > 12 ? "... " : "", "(", call.counts.size(), " in all)"});
  add(call.selection, {"one choice", call.shape != nullptr ? text({" for shape ", shape_text(*call.shape)}) : ""});
  return report;
}

/// "1000 (ranks 0-2), 1001 (rank 3)"
[[gnu::cold]] inline std::string values_by_rank(std::span<const call_report> reports, std::size_t topic) {
  constexpr std::size_t most_values = 4;
  std::array<const call_report::fact*, most_values> values{};
  std::array<rank_list, most_values + 1> holders;
  for (std::size_t rank = 0; rank != reports.size(); ++rank) {
    const call_report::fact& fact = reports[rank].facts[topic];
    std::size_t i = 0;
    while (i != most_values && values[i] != nullptr &&
           (values[i]->key != fact.key || values[i]->shown.view() != fact.shown.view()))
      ++i;
    if (i != most_values) values[i] = &fact;
    holders[i].add(static_cast<int>(rank));
  }
  std::string result;
  for (std::size_t i = 0; i != holders.size() && !holders[i].empty(); ++i)
    append(result,
           {i == 0 ? "" : ", ", i == most_values ? "others" : values[i]->shown.view(), " (", holders[i].finish(), ")"});
  return result;
}

/// Throws the same kind of error, with the same cause, on every rank that is given the same reports.
[[noreturn, gnu::cold]] inline void explain(std::span<const call_report> reports, const call_site& site) {
  const call_report* first = nullptr;
  rank_list offenders;
  for (const call_report& report : reports) {
    if (report.complaint.view().empty()) continue;
    if (first == nullptr) first = &report;
    if (report.complaint.view() == first->complaint.view()) offenders.add(static_cast<int>(&report - reports.data()));
  }
  if (first != nullptr) {
    const std::string message = text({first->complaint.view(), " (on ", offenders.finish(), ")"});
    if (first->blames_peer != 0) throw mismatch_error(message);
    throw argument_error(message);
  }
  for (std::size_t topic = 0; topic != call_report::topics.size(); ++topic)
    for (const call_report& report : reports)
      if (report.facts[topic].key != reports[0].facts[topic].key)
        site.fail<mismatch_error>(
            {"ranks disagree on ", call_report::topics[topic], ": ", values_by_rank(reports, topic)});
  site.fail<mismatch_error>({"ranks disagree on their arguments"});
}

}  // namespace coll::detail
