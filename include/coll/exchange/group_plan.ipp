// The plan of an `exchange_group`: the links of its members, one after another.
#pragma once

#include "coll/exchange/field_plan.hpp"
#include "coll/exchange/grid_layout.hpp"

namespace coll::detail {

COLL_DETAIL_INLINE field_plan_pointer make_group_plan(std::span<const field_plan_pointer> given,
                                                      const call_site& site) {
  const auto plan_of = [](const field_plan_pointer& known) -> auto& { return static_cast<const field_plan&>(*known); };
  const auto first = std::ranges::find_if(given, [](const field_plan_pointer& known) { return known != nullptr; });
  if (first == given.end()) site.fail({"plan 0 is empty"});
  const communicator& comm = plan_of(*first).links().comm();
  std::string form = "the communicator's plans number";
  const auto list = [&](std::vector<plan_member>& members, route& ends, signature& shared) {
    for (const field_plan_pointer& next : given) {
      if (!next) site.fail({"plan ", members.size(), " is empty"});
      const plan& links = plan_of(next).links();
      if (state_of(links.comm()) != state_of(comm)) site.fail({"plan ", members.size(), " has another communicator"});
      append(form, {members.empty() ? " " : ", ", links.number()});
      const plan_member& added =
          members.emplace_back(plan_member{plan_of(next).cells(), {ends.sends.size(), ends.receives.size()}});
      for (const bool back : {false, true})
        for (const placed_link& link : links.sends(back))
          (back ? ends.receives : ends.sends).push_back({link.rank, link.extents, {}, added.cells->element_bytes});
    }
    shared.form = form_of(form);
  };
  return make_plan<field_plan>(comm, element_type_of<std::byte>, site, list);
}

}  // namespace coll::detail
