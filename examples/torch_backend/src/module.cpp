// The extension: this process's part in an MPI job, and coll's errors as exceptions of Python.
#include <torch/csrc/utils/pybind.h>
#include <unistd.h>

#include "backend.hpp"

namespace coll_torch {
namespace {

coll::communicator_options options_for(std::optional<double> timeout, bool aborts) {
  coll::communicator_options options{.on_timeout = aborts ? coll::on_timeout::abort : coll::on_timeout::throw_error};
  if (timeout) options.timeout = std::chrono::duration<double>{*timeout};
  // Only full checks compare the types of a send and its receive.
  if (std::getenv("COLL_CHECKS") == nullptr) options.checks = coll::checks::full;  // NOLINT(concurrency-mt-unsafe)
  return options;
}

/// MPI ends after Python, whose last handlers may still use it. Ending it waits for all ranks, which a rank that has
/// failed must not: it just exits, and the launcher ends the job.
void start_mpi() {
  const auto end = [](int status, void* started) {
    auto* const environment = static_cast<coll::environment*>(started);
    if (status == 0 || environment->world().size() == 1) delete environment;
  };
  on_exit(end, new coll::environment{{.threads = coll::threads::multiple}});
}

class job {
 public:
  job(std::optional<double> timeout, bool aborts)
      : world_((start_mpi(), MPI_COMM_WORLD), options_for(timeout, aborts)), settings_(timeout, aborts) {}

  [[nodiscard]] int rank() const { return world_.rank(); }
  [[nodiscard]] int size() const { return world_.size(); }
  [[nodiscard]] bool shares_memory() const { return world_.uses_shared_memory(); }

  [[nodiscard]] std::string broadcast(std::string text) const {
    coll::broadcast(world_, coll::resized(text), coll::root{0});
    return text;
  }

  /// Collective over `ranks` alone.
  c10::intrusive_ptr<c10d::Backend> make_backend(const std::vector<int>& ranks, std::optional<double> timeout,
                                                 bool aborts) {
    const std::scoped_lock lock{making_};
    coll::communicator comm = world_.subgroup(ranks);
    if (settings_ != std::pair{timeout, aborts}) comm = coll::communicator{comm.native(), options_for(timeout, aborts)};
    const auto made = std::make_shared<group>(comm);
    std::erase_if(groups_, [](const auto& next) { return next.expired(); });
    groups_.push_back(made);
    return c10::make_intrusive<backend>(comm.rank(), comm.size(), made);
  }

  /// Finishes the pending collectives, while their callbacks can still run.
  void leave(bool has_failed) {
    if (getpid() != process_) return;
    for (const auto& next : groups_)
      if (const auto alive = next.lock()) alive->close();
    messages.close();
    while (!background.wait(std::chrono::seconds{2}))
      if (has_failed) world_.abort();
  }

 private:
  coll::communicator world_;
  std::pair<std::optional<double>, bool> settings_;
  pid_t process_ = getpid();
  std::mutex making_;
  std::vector<std::weak_ptr<group>> groups_;
};

}  // namespace
}  // namespace coll_torch

PYBIND11_MODULE(_native, module) {
  namespace py = pybind11;
  using coll_torch::job;

  const py::object base = py::module_::import("torch.distributed").attr("DistBackendError");
  const auto& error = py::register_exception<coll::error>(module, "Error", base);
  py::register_exception<coll::argument_error>(module, "ArgumentError", error);
  py::register_exception<coll::mismatch_error>(module, "MismatchError", error);
  py::register_exception<coll::timeout_error>(module, "TimeoutError", error);
  for (const char* name : {"Error", "ArgumentError", "MismatchError", "TimeoutError"})
    module.attr(name).attr("__module__") = "coll_torch";

  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<job>(module, "Job")
      .def(py::init([](std::optional<double> timeout, bool aborts) {
        const py::gil_scoped_release others_may_run;
        return std::make_unique<job>(timeout, aborts);
      }))
      .def_property_readonly("rank", &job::rank)
      .def_property_readonly("size", &job::size)
      .def_property_readonly("shares_memory", &job::shares_memory)
      .def("broadcast", &job::broadcast, without_gil)
      .def("make_backend", &job::make_backend, without_gil)
      .def("leave", &job::leave, py::arg("has_failed"), without_gil);
}
