// With the core declared only, the names of POSIX are the program's own.
#define COLL_SEPARATE_COMPILATION
#include <coll/coll.hpp>

#if defined(O_RDWR) || defined(PROT_READ) || defined(RLIMIT_FSIZE) || defined(RTLD_LAZY) || defined(S_IRUSR) || \
    defined(SIGKILL) || defined(UIO_MAXIOV)
#error "a POSIX header has come in"
#endif

enum posix_name { dlopen, getrlimit, kill, mmap, open, stat };
