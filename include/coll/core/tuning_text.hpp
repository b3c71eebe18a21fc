// COLL_TUNING: a list of `operation:algorithm[@bytes[/ranks]]`, separated by commas.
#pragma once

#include "coll/backend/shm/tuning.hpp"
#include "coll/core/variable.hpp"

namespace coll::detail {

using tuning_list = small_list<shm::tuning_entry>;

[[gnu::cold]] inline shm::tuning_entry read_tuning_entry(const variable& entry, const call_site& site) {
  constexpr double too_large = 0x1p62;
  const auto require = [&](bool holds, std::string_view rule, std::span<const std::string_view> words = {}) {
    if (!holds) site.fail({"COLL_TUNING has '", entry.shown(), "', but ", rule, variable::listed(words)});
  };
  require(entry.has(':'), "an entry is operation:algorithm[@bytes[/ranks]], and commas separate them");
  variable ranks = entry;
  variable bytes = ranks.take_until('/');
  const bool has_bytes = bytes.has('@');
  variable name = bytes.take_until('@');
  const std::size_t operation = name.take_until(':').place_among(shm::operation_names);
  require(operation != shm::operation_names.size(), "the operations are ", shm::operation_names);
  const auto choices = shm::algorithms_of(static_cast<shm::tuned>(operation));
  const std::size_t place = name.place_among(choices);
  require(place != choices.size(), "that operation's algorithms are ", choices);
  const double least_bytes = has_bytes ? bytes.bytes() : 0;
  require(least_bytes >= 0 && least_bytes < too_large, "after @ comes a number of bytes, such as 4096, 16K or 2M");
  const double least_ranks = entry.has('/') ? ranks.number() : 0;
  require(least_ranks >= 0 && least_ranks < too_large, "after / comes a number of ranks");
  return {static_cast<shm::tuned>(operation),
          static_cast<shm::algorithm>(&choices[place] - shm::algorithm_names.data()),
          static_cast<std::size_t>(least_bytes), static_cast<std::size_t>(least_ranks)};
}

[[gnu::cold]] inline void read_tuning(variable list, tuning_list& entries, const call_site& site) {
  while (!list.empty())
    if (const variable entry = list.take_until(','); !entry.empty()) entries.push_back(read_tuning_entry(entry, site));
}

/// Equal for lists that differ in spelling alone.
[[gnu::cold]] inline std::uint64_t digest_of(const tuning_list& entries) {
  std::uint64_t digest = 1;
  for (const auto& [operation, chosen, bytes, ranks] : entries)
    digest = mix(mix(mix(mix(digest, static_cast<unsigned>(operation)), static_cast<unsigned>(chosen)), bytes), ranks);
  return digest;
}

/// What a table comes to, as a value for the variable.
[[gnu::cold]] inline std::string tuning_text(const shm::tuning_table& table) {
  std::string list;
  for (std::size_t i = 0; i != shm::operation_names.size(); ++i) {
    const auto operation = static_cast<shm::tuned>(i);
    for (std::size_t bytes = 0; bytes != max_size; bytes = table.next_change(operation, bytes))
      append(list, {list.empty() ? "" : ",", shm::operation_names[i], ":",
                    shm::algorithm_names[static_cast<std::size_t>(table.choose(operation, bytes))],
                    bytes != 0 ? text({"@", bytes}) : ""});
  }
  return list;
}

}  // namespace coll::detail
