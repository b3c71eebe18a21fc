# Rewrites what Doxygen 1.9 cannot parse.

# The device back end's inline namespace, which users never name.
s/::inline COLL_DETAIL_BACKEND//
s/^inline namespace COLL_DETAIL_BACKEND/extern "C++"/

# A conjunction of constraints without parentheses.
s/^( +requires) ([a-z_]+ && .*[^;{&|])$/\1(\2)/

# A friend that is named without a keyword.
/^ *friend .*private_access;$/s/.*//

# Deleted overloads, with their template heads: they only shape the compiler's messages.
/^ *(template <|  requires|  +class Rule)[^\n]*$/ {
  N
  :more
  /\n *(  requires|  +class Rule)[^\n]*$/ { N; b more }
}
/= delete; +\/\/ [^\n]*$/ s/[^\n]//g

# Doxygen 1.9 takes a constructor with this for a variable.
s/explicit\(sizeof\.\.\.\(Plans\) == 1\)//
