// The version of coll. The build and the packages read it from here.
#pragma once

// NOLINTBEGIN(modernize-macro-to-enum): they are for #if

/// Rises with a change that can break a program.
#define COLL_VERSION_MAJOR 0
/// Rises when something is added.
#define COLL_VERSION_MINOR 2
/// Rises with a fix.
#define COLL_VERSION_PATCH 0

/// The version as one number: 1.2.3 is 10203.
#define COLL_VERSION (COLL_VERSION_MAJOR * 10000 + COLL_VERSION_MINOR * 100 + COLL_VERSION_PATCH)

// NOLINTEND(modernize-macro-to-enum)
