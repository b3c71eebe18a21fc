// save and load against files that are made and read serially; bad files, odd paths and failures.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <coll/io/npy_header.hpp>
#include <fstream>
#include <set>
#include <sstream>

#include "folder.hpp"

namespace fs = std::filesystem;
using coll::all, coll::axis, coll::io_error, coll::slice;
using testing::flat, testing::folder, testing::world;

namespace {

using plane = coll::dist_array<int, 2>;

/// What the last rank's calls of MPI-IO do.
enum class fault { none, fails, does_nothing, stops_short };
fault reads = fault::none, writes = fault::none, syncs = fault::none;
int calls = 0;
void (*after_opening)() = nullptr;
void (*before_elements)() = nullptr;

bool is_last() { return world().rank() == world().size() - 1; }

/// It spares the header.
template <class Call>
int with_fault(fault kind, MPI_Offset offset, int count, Call call) {
  ++calls;
  if (offset >= 128 && before_elements != nullptr) std::exchange(before_elements, nullptr)();
  if (kind == fault::none || offset < 128 || !is_last()) return call(count);
  return kind == fault::fails ? MPI_ERR_IO : call(kind == fault::does_nothing ? 0 : (count + 1) / 2);
}

/// Between two barriers.
template <class Work>
void on_first(Work work) {
  coll::barrier(world());
  if (world().rank() == 0) work();
  coll::barrier(world());
}

void put(const fs::path& file, const std::string& bytes) {
  on_first([&] { std::ofstream{file, std::ios::binary} << bytes; });
}

std::string contents(const fs::path& file) {
  return (std::ostringstream{} << std::ifstream{file, std::ios::binary}.rdbuf()).str();
}

std::set<std::string> names_in(const folder& place) {
  std::set<std::string> names;
  coll::barrier(world());
  for (const fs::directory_entry& entry : fs::directory_iterator{place.path}) names.insert(entry.path().filename());
  coll::barrier(world());
  return names;
}

std::string bytes_of(const std::vector<int>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int)};
}

std::string npy(const std::string& words, const std::string& data = "", int version = 1) {
  std::string file = "\x93NUMPY" + std::string{char(version), 0};
  for (int i = 0; i != (version == 1 ? 2 : 4); ++i) file += char(words.size() >> (8 * i));
  return file + words + data;
}

std::string words_for(const std::string& shape, const std::string& descr = "=i4", const std::string& order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + order + ", 'shape': (" + shape + "), }\n";
}

plane numbered(const coll::communicator& comm, int first = 0, int split = 0) {
  return {comm, {30, 20}, [&](std::size_t i, std::size_t j) { return first + i * 20 + j; }, axis{split}};
}

bool holds(const coll::file_path& file, int first) {
  return flat(coll::allgather(coll::load<int, 2>(world(), file))) ==
         testing::generated(600, [&](int i) { return first + i; });
}

/// All ranks get one message, which has `part` in it.
template <class Call>
void check_shared_failure(const std::string& part, Call call) {
  const std::string what = testing::thrown<io_error>(call);
  CHECK_MESSAGE(what.find(part) != std::string::npos, what, " lacks ", part);
  CHECK(what.find("files.cpp:") != std::string::npos);
  std::string first = what;
  coll::broadcast(world(), coll::resized{first}, coll::root{0});
  CHECK(what == first);
}

/// A strided tile of a random cut of an array with an axis of components, in memory of its own.
struct random_tile {
  random_tile(const coll::communicator& comm, const std::array<int, 4>& shape, testing::dice& roll)
      : grid(comm, {.dims = [&] {
               std::array<int, 3> dims{1, 1, 1};
               for (int left = comm.size(), factor = 2; left != 1; ++factor)
                 for (; left % factor == 0; left /= factor) dims[roll(0, 2)] *= factor;
               return dims;
             }()}) {
    std::array<int, 4> start{}, extents = shape;
    for (int k = 0; k != 3; ++k) {
      std::multiset<int> cuts{0, shape[k]};
      for (int i = 1; i != grid.dims()[k]; ++i) cuts.insert(roll(0, shape[k]));
      const auto own = std::next(cuts.begin(), grid.coords()[k]);
      start[k] = *own, extents[k] = *std::next(own) - *own;
    }
    const int pad = roll(0, 1), step = roll(0, 3) == 0 ? -1 : 1;
    memory = coll::tensor<int, coll::dims<4>>{extents[0], extents[1] + pad, extents[2] + pad, extents[3]};
    cells = coll::subview(memory, slice{all, all, step}, slice{pad, all}, slice{0, extents[2]});
    for (std::size_t i = 0; i != cells.size(); ++i) {
      int position = 0;
      for (int k = 3, rest = int(i), stride = 1; k >= 0; rest /= extents[k], stride *= shape[k--])
        position += (start[k] + rest % extents[k]) * stride;
      expected.push_back(position + 1);
    }
  }

  coll::grid<3> grid;
  coll::tensor<int, coll::dims<4>> memory;
  coll::view<int, coll::dims<4>> cells;
  std::vector<int> expected;
};

}  // namespace

extern "C" {
int MPI_File_read_at(MPI_File file, MPI_Offset offset, void* data, int count, MPI_Datatype type, MPI_Status* status) {
  return with_fault(reads, offset, count,
                    [&](int n) { return PMPI_File_read_at(file, offset, data, n, type, status); });
}
int MPI_File_write_at(MPI_File file, MPI_Offset offset, const void* data, int count, MPI_Datatype type,
                      MPI_Status* status) {
  return with_fault(writes, offset, count,
                    [&](int n) { return PMPI_File_write_at(file, offset, data, n, type, status); });
}
int MPI_File_sync(MPI_File file) { return syncs == fault::fails && is_last() ? MPI_ERR_IO : PMPI_File_sync(file); }
int MPI_File_get_size(MPI_File file, MPI_Offset* size) {
  if (after_opening != nullptr) std::exchange(after_opening, nullptr)();
  return PMPI_File_get_size(file, size);
}
}

TEST_CASE("any tiles save what any others load, in either order of axes and of bytes") {
  const folder place;
  testing::dice roll{19};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int trial = 0; trial != 12; ++trial) {
      const std::array shape{roll(1, 7), roll(trial == 5 ? 0 : 1, trial == 5 ? 0 : 9), roll(1, 30), roll(1, 2)};
      const auto values = testing::generated(shape[0] * shape[1] * shape[2] * shape[3], [](int i) { return i + 1; });
      CAPTURE(trial);
      random_tile from{comm, shape, roll};
      std::copy(from.expected.begin(), from.expected.end(), from.cells.begin());
      coll::save(from.grid, place / "u.npy", from.cells);
      CHECK(contents(place / "u.npy").substr(128) == bytes_of(values));
      CHECK(coll::stored_shape<4>(comm, place / "u.npy") == coll::dims<4>{shape});

      if (trial % 2 == 1) {
        std::string words, swapped = bytes_of(flat(coll::transpose(coll::view{values.data(), coll::dims<4>{shape}})));
        for (auto at = swapped.begin(); at != swapped.end(); at += 4) std::reverse(at, at + 4);
        for (const int extent : shape) words += std::to_string(extent) + ",";
        put(place / "u.npy",
            npy(words_for(words, std::endian::native == std::endian::big ? "<i4" : ">i4", "True"), swapped));
      }
      random_tile to{comm, shape, roll};
      coll::load(to.grid, place / "u.npy", to.cells);
      CHECK(flat(to.cells) == to.expected);
      CHECK(std::count(to.memory.begin(), to.memory.end(), 0) == to.memory.size() - to.cells.size());
    }
  CHECK(names_in(place) == std::set<std::string>{"u.npy"});
}

TEST_CASE("views of distributed arrays are saved and loaded, at another number of ranks too") {
  const folder place;
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const auto part = [](const auto& a) {
      return coll::transpose(coll::subview(a, slice{all, all, -3}, slice{5, 18}));
    };
    const auto whole = coll::allgather(numbered(comm));
    coll::save(place / "a.npy", part(numbered(comm)));
    CHECK(contents(place / "a.npy").substr(128) == bytes_of(flat(part(whole))));
    const plane target{comm.split(comm.rank() % 2), {30, 20}, axis{1}};
    coll::load(place / "a.npy", part(target));
    CHECK(flat(coll::allgather(part(target))) == flat(part(whole)));
    CHECK(coll::at(target, 0, 5) == 0);
    coll::barrier(comm);
    coll::save(place / "one.npy", coll::subview(numbered(comm), 29, 3));
    CHECK(coll::at(coll::load<int, 0>(comm, place / "one.npy")) == 583);
  }
}

TEST_CASE("format 1 is still written and read") {
  const folder place;
  const coll::dist_array<double, 2> array{
      world(), {3, 5}, [](std::size_t i, std::size_t j) { return 10.0 * i - j / 4.0; }};
  coll::save(place / "a.npy", array);
  if (std::endian::native == std::endian::little) CHECK(contents(place / "a.npy") == contents(FORMAT_1));
  CHECK(coll::allgather(coll::load<double, 2>(world(), FORMAT_1)) == coll::allgather(array));
}

TEST_CASE("short runs are joined before they reach MPI") {
  const folder place;
  const plane columns{world(), {100'000, world().size()}, axis{1}};
  calls = 0;
  coll::save(place / "a.npy", columns);
  coll::load(place / "a.npy", columns);
  CHECK(calls <= 5);
}

TEST_CASE("a bad file gives all ranks one error, and changes no buffer") {
  const folder place;
  const std::string data(2400, 1), good = npy(words_for("30, 20"), data);
  const std::pair<std::string, std::string> cases[]{
      {"", "is empty"},
      {good.substr(0, 4), "is truncated: it ends within its header, after 4 bytes"},
      {good.substr(0, 40), "is truncated: it ends within its header, after 40 bytes"},
      {good.substr(0, good.size() - 1), "is truncated: it has 2471 bytes, but shape 30 x 20 needs 2472"},
      {npy(words_for("30, 20", "<f4"), data), "holds float32 ('<f4'), but the call loads int32"},
      {npy(words_for("30, 20", "<u4"), data), "holds uint32"},
      {npy(words_for("20, 30"), data), "has shape 20 x 30, but the ranks' parts make up 30 x 20"},
      {npy(words_for("600,"), data), "has shape 600, but the call loads 2 axes"},
      {npy(words_for("30, -20"), data), "has a bad header: expected an extent at \"-20)"},
      {npy(words_for("30, 18446744073709551636"), data), "expected an extent"},
      {npy(words_for("4294967296, 4294967296"), data), "whose size overflows"},
      {npy(words_for("1000000, 1000000"), data), "is truncated"},
      {npy("{'descr': '=i4', 'shape': (30, 20)}", data), "lacks one of"},
      {std::string{good}.insert(good.find('\n'), "\r"), "line ends changed"},
      {npy(words_for("30, 20"), data, 4), "has format version 4.0"},
      {npy(words_for("30, 20") + std::string(1 << 20, ' '), data, 2), "but the limit is 1048576"}};
  const plane target = numbered(world(), 7);
  for (const auto& [bytes, cause] : cases) {
    put(place / "bad.npy", bytes);
    check_shared_failure(cause, [&] { coll::load(place / "bad.npy", target); });
  }
  put(place / "bad.npy", good.substr(0, 100));
  check_shared_failure("needs 2472", [&] { (void)coll::stored_shape<2>(world(), place / "bad.npy"); });
  on_first([&] { REQUIRE(mkfifo((place / "pipe").c_str(), 0600) == 0); });
  check_shared_failure("none\" cannot be opened: No such file", [&] { coll::load(place / "none", target); });
  check_shared_failure("Is a directory", [&] { coll::load(place.path, target); });
  check_shared_failure("Not a regular file", [&] { coll::load(place / "pipe", target); });
  check_shared_failure("No such file", [&] { coll::save(place / "none/a.npy", target); });
  check_shared_failure("Is a directory", [&] { coll::save(place.path, target); });
  check_shared_failure("Not a regular file", [&] { coll::save(place / "pipe", target); });
  CHECK(coll::allgather(target) == coll::allgather(numbered(world(), 7)));
  CHECK(names_in(place) == std::set<std::string>{"bad.npy", "pipe"});
}

TEST_CASE("headers of other writers are read, up to the limit") {
  const folder place;
  std::string longest = words_for("30, 20");
  longest.resize(1 << 20, ' ');
  for (const std::string& words : {std::string{R"({"shape":(30,20,),"fortran_order":False,"descr":"i4"})"}, longest}) {
    put(place / "a.npy", npy(words, bytes_of(testing::generated(600, [](int i) { return i; })), 2));
    CHECK(holds(place / "a.npy", 0));
  }
  put(place / "a.npy", npy(words_for("3,", "|b1"), {0, 2, char(255)}));
  const auto truths = coll::allgather(coll::load<bool, 1>(world(), place / "a.npy"));
  CHECK(std::memcmp(truths.data(), "\0\1\1", 3) == 0);
}

TEST_CASE("a damaged header is refused, or read as it stands") {
  const coll::detail::call_site call{"load", std::source_location::current()};
  const std::string path = "fuzzed",
                    tokens[]{"(", ")", ",", "'", "\"",          ":",        "{",    "}",       "[",    "L", "u",
                             "-", " ", "0", "7", "99999999999", "1,1,1,1,", "True", "'shape'", "\xff", {0}};
  const coll::detail::file_site site{call, path};
  testing::dice roll{unsigned(world().rank() + 10 * world().size())};
  int accepted = 0;
  for (int trial = 0; trial != 3000; ++trial) {
    std::string words = words_for("3, 12, 5");
    for (int edits = roll(0, 3); edits != 0; --edits)
      words.replace(roll(0, 1) == 0 ? roll(0, words.size()) : std::min<int>(roll(50, 60), words.size()), roll(0, 2),
                    tokens[roll(0, std::size(tokens) - 1)]);
    std::string file = npy(words, std::string(1000, 0), roll(1, 3));
    if (roll(0, 3) == 0) file[roll(0, 80)] = char(roll(0, 255));
    if (roll(0, 7) == 0) file.resize(roll(0, 100));
    const auto read = [&](std::size_t offset, std::size_t bytes) {
      REQUIRE(offset + bytes <= file.size());
      return file.substr(offset, bytes);
    };
    try {
      const coll::detail::npy_header header = coll::detail::read_npy_header(file.size(), read, site);
      require_elements(header, {'i', 4}, file.size(), site);
      ++accepted;
      // Another way to read the shape: the numbers between the last parentheses.
      std::string between = file.substr(0, header.data_offset);
      between = between.substr(between.rfind('('));
      std::replace_if(between.begin(), between.end(), [](char c) { return c < '0' || c > '9'; }, ' ');
      std::istringstream numbers{between};
      double bytes = 4;
      std::size_t ndim = 0;
      for (std::size_t extent = 0; numbers >> extent; bytes *= extent) CHECK(header.shape[ndim++] == extent);
      CHECK((ndim == header.shape.ndim && header.data_offset + bytes <= file.size()));
    } catch (const io_error& cause) {
      const std::string what = cause.what();
      const std::string_view own = std::string_view{what}.substr(what.find("\"fuzzed\""));
      CHECK((own.size() < 300 && std::all_of(own.begin(), own.end(), [](char c) { return c >= ' ' && c <= '~'; })));
    }
  }
  CHECK((accepted > 300 && accepted < 2000));
}

TEST_CASE("a failure on one rank reaches all, and costs no checkpoint") {
  const folder place;
  const coll::communicator comm = testing::shrunk();
  coll::save(place / "a.npy", numbered(comm, 1));
  for (const int split : {0, 1}) {
    const plane next = numbered(comm, 2, split);
    for (fault* const where : {&writes, &syncs}) {
      *where = fault::fails;
      check_shared_failure("nothing was replaced", [&] { coll::save(place / "a.npy", next); });
      *where = fault::none;
    }
    writes = reads = fault::does_nothing;
    check_shared_failure("cannot be written past byte", [&] { coll::save(place / "a.npy", next); });
    check_shared_failure("cannot be read past byte", [&] { coll::load(place / "a.npy", next); });
    reads = fault::fails;
    check_shared_failure("the buffers may have changed", [&] { coll::load(place / "a.npy", next); });
    writes = reads = fault::stops_short;
    CHECK(holds(place / "a.npy", 1));
    coll::save(place / "a.npy", numbered(comm, 1, split));
    writes = reads = fault::none;
  }
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit low{is_last() ? 2000 : usual.rlim_cur, usual.rlim_max};
  check_shared_failure("File too large", [&] {
    const std::shared_ptr<void> restore{nullptr, [&](void*) { setrlimit(RLIMIT_FSIZE, &usual); }};
    setrlimit(RLIMIT_FSIZE, &low);
    coll::save(place / "a.npy", numbered(comm, 2));
  });
  CHECK(holds(place / "a.npy", 1));
  CHECK(names_in(place) == std::set<std::string>{"a.npy"});
}

TEST_CASE("odd paths work") {
  const folder place;
  const fs::path before = fs::current_path(), deep = place / std::string(250, 'd') / "ufs:12:30";
  on_first([&] { fs::create_directories(deep); });
  fs::current_path(place.path);
  int first = 0;
  for (const fs::path& file :
       {fs::path{"a"}, fs::path{"nfs:a.npy"}, place / "Größe 1.npy", deep / std::string(255, 'n')}) {
    coll::save(file, numbered(world(), ++first));
    CHECK(contents(file).size() == 2528);
    CHECK(holds(file, first));
  }
  CHECK((holds("a", 1) && holds(std::string_view{"ab", 1}, 1) && holds(u8"Größe 1.npy", 3) && holds(L"a", 1) &&
         holds(fs::directory_entry{"a"}, 1)));
  fs::current_path(before);
}

TEST_CASE("a save keeps links and permissions") {
  const folder place;
  on_first([&] { fs::create_symlink("a.npy", place / "latest"), fs::create_symlink("loop", place / "loop"); });
  const mode_t mask = umask(027);
  coll::save(place / "latest", numbered(world(), 1));
  umask(mask);
  CHECK(fs::status(place / "a.npy").permissions() == fs::perms{0640});
  on_first([&] { fs::permissions(place / "a.npy", fs::perms{0604}); });
  coll::save(place / "latest", numbered(world(), 2));
  CHECK((fs::is_symlink(place / "latest") && holds(place / "a.npy", 2)));
  CHECK(fs::status(place / "a.npy").permissions() == fs::perms{0604});
  check_shared_failure("symbolic links", [&] { coll::save(place / "loop", numbered(world())); });

  // Root may write anywhere, so the call is made as another user.
  const plane next = numbered(world(), 3);
  on_first([&] { fs::permissions(place / "a.npy", fs::perms{0444}); });
  for (const auto& [name, rights] : {std::pair{"a.npy", 0777}, {"new.npy", 0555}}) {
    on_first([&] { fs::permissions(place.path, fs::perms(rights)); });
    const uid_t user = geteuid();
    if (coll::allreduce_value(world(), user == 0 && seteuid(65534) != 0, coll::op::logical_or)) break;
    const std::string what = testing::thrown<io_error>([&] { coll::save(place / name, next); });
    REQUIRE(seteuid(user) == 0);
    CHECK_MESSAGE(what.find("Permission denied") != std::string::npos, what);
  }
  on_first([&] { fs::permissions(place.path, fs::perms{0700}); });
  CHECK(holds(place / "a.npy", 2));
}

TEST_CASE("a save keeps a file's access control list, and adds none from its folder" *
          doctest::skip(getxattr(fs::temp_directory_path().c_str(), "system.posix_acl_access", nullptr, 0) < 0 &&
                        errno == ENOTSUP)) {
  // The version; then the owner, user 12345, the group, the mask and the others, each with its rights.
  const std::vector<std::uint32_t> list{2, 0x60001, ~0U, 0x60002, 12345, 0x4, ~0U, 0x60010, ~0U, 0x20, ~0U};
  const auto give = [&](const fs::path& path, const char* name) {
    return setxattr(path.c_str(), name, list.data(), 4 * list.size(), 0) == 0;
  };
  const auto list_of = [](const fs::path& path) {
    std::vector<std::uint32_t> words(64);
    words.resize(std::max(getxattr(path.c_str(), "system.posix_acl_access", words.data(), 256), ssize_t{0}) / 4);
    return words;
  };
  const folder place;
  for (const char* name : {"listed.npy", "plain.npy"}) coll::save(place / name, numbered(world()));
  CHECK(give(place / "listed.npy", "system.posix_acl_access"));
  coll::save(place / "listed.npy", numbered(world()));
  CHECK(list_of(place / "listed.npy") == list);
  CHECK(give(place.path, "system.posix_acl_default"));
  coll::save(place / "plain.npy", numbered(world()));
  CHECK(list_of(place / "plain.npy").empty());
}

TEST_CASE("a save removes only old leftovers of other hosts") {
  const folder place;
  const std::string old = "coll-save-0123456789abcdef-999999999-0.tmp",
                    young = "coll-save-0123456789abcdef-999999999-1.tmp";
  on_first([&] {
    for (const std::string& name : {old, young, old + ".mine"}) {
      std::ofstream{place / name} << "x";
      if (name != young) fs::last_write_time(place / name, fs::last_write_time(place / name) - std::chrono::hours{25});
    }
  });
  coll::save(place / "a.npy", numbered(world()));
  CHECK(names_in(place) == std::set<std::string>{"a.npy", young, old + ".mine"});
}

TEST_CASE("jobs that use one path at once see whole files") {
  const folder place;
  const coll::communicator half = world().split(world().rank() % 2);
  for (int i = 0; i != 3; ++i) coll::save(place / "a.npy", numbered(half, world().rank() % 2));
  coll::barrier(world());
  CHECK((holds(place / "a.npy", 0) || holds(place / "a.npy", 1)));

  static fs::path where;
  where = place.path;
  coll::save(place / "b.npy", numbered(world(), 2));
  if (is_last()) after_opening = [] { fs::rename(where / "b.npy", where / "a.npy"); };
  CHECK(holds(place / "a.npy", 2));

  // Other writers work in place.
  before_elements = [] { fs::resize_file(where / "a.npy", 200); };
  check_shared_failure("cannot be read past byte 200", [&] { coll::load(place / "a.npy", numbered(world())); });
}

TEST_CASE("bad arguments are refused on all ranks") {
  const folder place;
  const coll::grid<1> line{world()};
  std::vector<int> tile(3);
  CHECK_FAILS(coll::argument_error, "the path is empty", coll::save(line, is_last() ? nullptr : "a.npy", tile));
  CHECK_FAILS(coll::argument_error, "has a null in it", coll::load(line, std::string("a\0b", 3), tile));
  coll::save(line, place / "a.npy", tile);
  const coll::view<int, coll::dims<1>> repeated{tile.data(), coll::dims<1>{3}, {is_last() ? 0 : 1}};
  CHECK_FAILS(coll::argument_error, "overlap", coll::load(line, place / "a.npy", repeated));
  CHECK_FAILS(coll::argument_error, "axis 1 is out of range",
              (void)coll::load<int, 1>(world(), place / "a.npy", axis{1}));
}

TEST_CASE("ranks that differ are told so" * testing::several_ranks) {
  const folder place;
  const coll::grid<1> line{world()};
  const plane array = numbered(world());
  const fs::path before = fs::current_path(), own = place / (is_last() ? "b" : "a");
  CHECK_FAILS(coll::mismatch_error, "/b\" (rank", coll::save(own, array));
  CHECK_FAILS(coll::mismatch_error, "/b\" (rank", coll::save(line, own, std::vector{1}));
  CHECK_FAILS(coll::mismatch_error, "/b\" (rank", (void)coll::stored_shape<2>(world(), own));
  const coll::tensor<int, coll::dims<2>> uneven{2, is_last() ? 3 : 4};
  CHECK_FAILS(coll::mismatch_error, "do not form a grid", coll::save(line, place / "u.npy", uneven));
  CHECK(names_in(place).empty());

  // As on disks that nodes do not share.
  on_first([&] { fs::create_directory(place / "a"), fs::create_directory(place / "b"); });
  coll::save(place / "a/u.npy", array);
  fs::current_path(own);
  check_shared_failure("(on rank " + std::to_string(world().size() - 1), [&] { coll::load("u.npy", array); });
  check_shared_failure("not the one that rank 0 sees", [&] { coll::save("u.npy", array); });
  coll::save(place / "b/u.npy", coll::transpose(array));
  check_shared_failure("not the same file on all ranks", [&] { coll::load("u.npy", array); });
  fs::current_path(before);
}
