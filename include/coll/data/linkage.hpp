// The core is defined in .ipp files: inline in every file of a program, or once, in the one that includes source.hpp.
#pragma once

#ifdef COLL_SEPARATE_COMPILATION
#define COLL_DETAIL_INLINE
#else
#define COLL_DETAIL_INLINE inline
#endif
