#pragma once

#include "coll/data/linkage.hpp"
#include "coll/exchange/graph_plan.hpp"
#include "coll/exchange/halo_plan.hpp"
#include "coll/exchange/neighbor_plan.hpp"

namespace coll::detail {

COLL_DETAIL_INLINE std::shared_ptr<field_plan_interface> make_halo_plan(const grid_layout& ranks,
                                                                        const halo_widths& given,
                                                                        const element_type& element,
                                                                        const call_site& site) {
  return std::make_shared<halo_plan>(ranks, given, element, site);
}

COLL_DETAIL_INLINE std::shared_ptr<field_plan_interface> make_graph_plan(const communicator& comm,
                                                                         const graph_options& given,
                                                                         const element_type& element,
                                                                         const call_site& site) {
  return std::make_shared<graph_plan>(comm, given, element, site);
}

COLL_DETAIL_INLINE std::shared_ptr<neighbor_plan_interface> make_neighbor_plan(const communicator& comm,
                                                                               const element_type& element,
                                                                               neighbor_list sent,
                                                                               neighbor_list received,
                                                                               const call_site& site) {
  return std::make_shared<neighbor_plan>(comm, element, sent, received, site);
}

}  // namespace coll::detail
