// Puts into words how ranks disagree, so that all throw the same error.
#pragma once

#include "coll/core/signature.hpp"

namespace coll::detail {

/// One rank's account of its call.
struct call_report {
  struct fact {
    std::uint64_t key = 0;
    fixed_text<88> shown;
  };
  static constexpr const char* topics[]{"the operation", "the form of the call",
                                        "element type",  "reduction",
                                        "root",          "axis",
                                        "length",        "shape",
                                        "counts",        "the selectors, splits or other arguments"};

  fact facts[std::size(topics)];
  std::uint64_t blames_peer = 0;  ///< Whether `local_error` is a `mismatch_error`.
  fixed_text<640> local_error;    ///< The error that this rank found by itself, if any.
};

[[gnu::cold]] inline call_report report_of(const signature& call, const call_site& site) {
  call_report report;
  call_report::fact* next = report.facts;
  const auto add = [&next](std::uint64_t key, text_pieces shown) __attribute__((noinline)) {
    next->key = key;
    (next++)->shown.assign(text(shown));
  };
  const auto number = [](std::size_t value) { return value == signature::absent ? text_piece{"none"} : value; };
  add(site.name.hash, {site.name.text, place_text(site.where.file_name(), site.where.line(), false)});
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
  const std::size_t unlisted = call.counts.size() - smaller(call.counts.size(), 12);
  for (const std::size_t count : call.counts.first(call.counts.size() - unlisted))
    append(counts, {counts.empty() ? "" : " ", count});
  add(call.counts_key(), {counts.empty() ? "none" : counts, unlisted != 0 ? text({" and ", unlisted, " more"}) : ""});
  add(call.selection, {"one choice", call.shape != nullptr ? text({" for shape ", shape_text(*call.shape)}) : ""});
  return report;
}

/// "1000 (ranks 0-2), 1001 (rank 3)"
[[gnu::cold]] inline std::string values_by_rank(std::span<const call_report> reports, std::size_t topic) {
  constexpr std::size_t most_values = 4;
  const call_report::fact* values[most_values]{};
  rank_list holders[most_values + 1];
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
  for (std::size_t i = 0; i != std::size(holders) && !holders[i].empty(); ++i)
    append(result,
           {i == 0 ? "" : ", ", i == most_values ? "others" : values[i]->shown.view(), " (", holders[i].finish(), ")"});
  return result;
}

/// Throws the same kind of error, with the same cause, on every rank that is given the same reports.
[[noreturn, gnu::cold]] inline void explain(std::span<const call_report> reports, const call_site& site) {
  const call_report* first = nullptr;
  rank_list offenders;
  for (const call_report& report : reports) {
    if (report.local_error.view().empty()) continue;
    if (first == nullptr) first = &report;
    if (report.local_error.view() == first->local_error.view())
      offenders.add(static_cast<int>(&report - reports.data()));
  }
  if (first != nullptr) {
    const std::string message = text({first->local_error.view(), " (on ", offenders.finish(), ")"});
    if (first->blames_peer != 0) throw mismatch_error(message);
    throw argument_error(message);
  }
  for (std::size_t topic = 0; topic != std::size(call_report::topics); ++topic)
    for (const call_report& report : reports)
      if (report.facts[topic].key != reports[0].facts[topic].key)
        site.fail<mismatch_error>(
            {"ranks disagree on ", call_report::topics[topic], ": ", values_by_rank(reports, topic)});
  site.fail<mismatch_error>({"ranks disagree on their arguments"});
}

}  // namespace coll::detail
