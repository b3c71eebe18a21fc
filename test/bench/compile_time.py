#!/usr/bin/env python3
"""Times the compiling of a one-call program in coll and in Boost.MPI, in interleaved rounds.

For example: test/bench/compile_time.py mpicxx.openmpi -O2
"""

import argparse
import resource
import statistics
import subprocess
import sys
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
PROGRAMS = {
    "coll": """
        #include <coll/coll.hpp>
        #include <vector>
        int main(int argc, char** argv) {
          coll::environment env{argc, argv};
          std::vector<float> data(1000, 1);
          coll::allreduce(env.world(), data);
        }""",
    "Boost.MPI": """
        #include <boost/mpi.hpp>
        #include <vector>
        int main(int argc, char** argv) {
          boost::mpi::environment env{argc, argv};
          std::vector<float> data(1000, 1);
          boost::mpi::communicator world;
          boost::mpi::all_reduce(world, boost::mpi::inplace(data.data()), 1000, std::plus<float>{});
        }""",
}


def processor_seconds(compiler: list[str], source: str) -> float:
    command = [*compiler, "-std=c++20", f"-I{INCLUDE}", "-c", "-x", "c++", "-", "-o", "/dev/null"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=source, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3, help="of which the median counts (default: 3)")
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="MPI's compiler wrapper, and any flags")
    chosen = parser.parse_args()
    if not chosen.compiler or chosen.rounds < 1:
        parser.error("it needs a compiler, and at least one round")
    seconds: dict[str, list[float]] = {name: [] for name in PROGRAMS}
    for turn in range(chosen.rounds):
        print(f"[{turn + 1}/{chosen.rounds}]", file=sys.stderr)
        for name, source in PROGRAMS.items():
            try:
                seconds[name].append(processor_seconds(chosen.compiler, source))
            except (OSError, subprocess.CalledProcessError) as cause:
                sys.exit(f"cannot compile the {name} program: {cause}")
    for name, times in seconds.items():
        print(f"{name:10} {statistics.median(times):5.2f} s")


if __name__ == "__main__":
    main()
