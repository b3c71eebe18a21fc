// The hash behind everything that ranks compare. It is the same in every process and under every compiler.
#pragma once

#include <cstdint>
#include <string_view>

namespace coll::detail {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 29U);
}

constexpr std::uint64_t hash_text(std::string_view text) {
  std::uint64_t hash = 1;
  for (const char letter : text) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash;
}

/// A name whose hash is computed by the compiler.
struct hashed_name {
  constexpr hashed_name() = default;
  consteval hashed_name(const char* name) : text(name), hash(hash_text(name)) {}

  const char* text = "";
  std::uint64_t hash = 0;
};

}  // namespace coll::detail
