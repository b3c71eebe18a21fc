// Whole jobs on files: `io_jobs JOB PATH`. Each exits with 0 if all that it checks is right.
#include <sys/resource.h>

#include <coll/coll.hpp>
#include <complex>
#include <csignal>
#include <filesystem>
#include <iostream>

namespace {

int writes_until_death = -1;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error{"wrong: " + what};
}

/// As `pattern` of with_numpy.py.
template <class T>
T pattern(std::size_t position) {
  const int number = static_cast<int>(position * 37 % 251) - 100;
  if constexpr (std::is_same_v<T, bool>) return number % 3 != 0;
  else if constexpr (std::is_integral_v<T>) return static_cast<T>(number * 0x0102030405060708ULL);
  else if constexpr (requires { typename T::value_type; }) return T(number / 4.0F, number + 1000.5F);
  else return static_cast<T>(number / 4.0F);
}

/// Loads a file of NumPy's, checks it, and saves it under the same name in `out`.
template <class T, std::size_t N>
void copy_file(const coll::communicator& comm, const std::filesystem::path& file, const std::filesystem::path& out) {
  const auto array = coll::load<T, N>(comm, file, coll::axis{file.native().size() % 2 == 0 ? 0 : -1});
  const auto whole = coll::allgather(array);
  for (std::size_t i = 0; i != whole.size(); ++i) require(whole.data()[i] == pattern<T>(i), file);
  coll::save(out / file.filename(), array);
}

void copy_files(const coll::communicator& comm, const std::filesystem::path& folder) {
#ifndef __FLT16_MANT_DIG__
  std::cout << "no _Float16\n";
#endif
  using copier = decltype(&copy_file<bool, 3>);
  const std::pair<std::string, copier> kinds[]{
#ifdef __FLT16_MANT_DIG__
      {"f2_3", copy_file<_Float16, 3>},
#endif
      {"b1_3", copy_file<bool, 3>},
      {"i1_3", copy_file<std::int8_t, 3>},
      {"i2_3", copy_file<std::int16_t, 3>},
      {"u4_3", copy_file<std::uint32_t, 3>},
      {"i8_3", copy_file<long long, 3>},
      {"f4_3", copy_file<float, 3>},
      {"c8_3", copy_file<std::complex<float>, 3>},
      {"c16_3", copy_file<std::complex<double>, 3>},
      {"f8_0", copy_file<double, 0>},
      {"f8_1", copy_file<double, 1>},
      {"f8_2", copy_file<double, 2>},
      {"f8_8", copy_file<double, 8>}};
  for (const auto& [kind, copy] : kinds)
    for (int i = 0; exists(folder / (kind + "_" + std::to_string(i) + ".npy")); ++i)
      copy(comm, folder / (kind + "_" + std::to_string(i) + ".npy"), folder / "out");
  // What NumPy writes and coll cannot load.
  for (int i = 0; exists(folder / ("refused_" + std::to_string(i))); ++i) try {
      (void)coll::load<double, 1>(comm, folder / ("refused_" + std::to_string(i)));
    } catch (const coll::io_error& cause) {
      if (comm.rank() == 0) std::cout << cause.what() << '\n';
    }
}

coll::dist_array<double, 2> checkpoint(const coll::communicator& comm, double step, std::size_t rows, int split) {
  return {
      comm, {rows, 1024}, [&](std::size_t i, std::size_t j) { return step + double(i * 1024 + j); }, coll::axis{split}};
}

void require_checkpoint(const coll::communicator& comm, const std::string& path, double step) {
  require(coll::allgather(coll::load<double, 2>(comm, path)) == coll::allgather(checkpoint(comm, step, 16, 0)), path);
}

/// The disk holds 1 MiB.
void fill_disk(const coll::communicator& comm, const std::string& path) {
  coll::save(path, checkpoint(comm, 1, 16, 0));
  for (const int split : {0, 1}) {
    std::string message = "nothing was thrown";
    try {
      coll::save(path, checkpoint(comm, 2, 512, split));
    } catch (const coll::io_error& cause) {
      message = cause.what();
    }
    require(message.find("No space left on device") != std::string::npos, message);
    require_checkpoint(comm, path, 1);
  }
  coll::save(path, checkpoint(comm, 3, 16, 0));
  require_checkpoint(comm, path, 3);
}

long peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

/// Past 2^32 elements, saved in columns and loaded in rows and in columns.
void large(const coll::communicator& comm, const std::string& path) {
  constexpr std::size_t rows = 73'730, columns = 65'538;
  std::vector<std::uint8_t> memory(rows * columns / 2);
  const long before = peak_mib();
  const auto use = [&](const coll::grid<2>& grid, bool saves) {
    const auto [start, extents] = grid.block({rows, columns});
    const coll::view<std::uint8_t, coll::dims<2>> tile{memory.data(), coll::dims<2>{extents}};
    std::memset(memory.data(), 0, memory.size());
    if (!saves) coll::load(grid, path, tile);
    std::uint8_t* element = memory.data();
    for (std::size_t y = start[0]; y != start[0] + extents[0]; ++y)
      for (std::size_t i = y * columns + start[1], end = i + extents[1]; i != end; ++i, ++element) {
        const auto value = static_cast<std::uint8_t>(i + (i >> 8U) + (i >> 16U) + (i >> 24U) + 77 * (i >> 31U));
        if (saves) *element = value;
        else if (*element != value) require(false, "element " + std::to_string(i));
      }
    if (saves) coll::save(grid, path, tile);
  };
  const coll::grid<2> in_rows{comm, {.dims = {2, 1}}}, in_columns{comm, {.dims = {1, 2}}};
  use(in_columns, true), use(in_rows, false), use(in_rows, true), use(in_columns, false);
  require(std::filesystem::file_size(path) == 128 + rows * columns, "the size");
  std::cout << "extra memory: " << peak_mib() - before << " MiB\n";
  require(peak_mib() - before < 32, "the extra memory");
  coll::barrier(comm);
  if (comm.rank() == 0) std::filesystem::remove(path);
}

}  // namespace

extern "C" int MPI_File_write_at(MPI_File file, MPI_Offset offset, const void* data, int count, MPI_Datatype type,
                                 MPI_Status* status) {
  if (writes_until_death-- == 0) (void)std::raise(SIGKILL);
  return PMPI_File_write_at(file, offset, data, count, type, status);
}

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();
  const std::string job = argv[1], path = argv[2];
  if (job == "copy") copy_files(comm, path);
  else if (job == "fill_disk") fill_disk(comm, path);
  else if (job == "large") large(comm, path);
  else if (job == "restart") require_checkpoint(comm, path, 1), coll::save(path, checkpoint(comm, 3, 16, 0));
  else if (job == "crash") {
    coll::save(path, checkpoint(comm, 1, 16, 0));
    if (comm.rank() == 0) writes_until_death = 2;  // after the header and one piece
    coll::save(path, checkpoint(comm, 2, 2048, 1));
  } else return 2;
}
