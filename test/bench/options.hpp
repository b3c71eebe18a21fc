// The command line.
#pragma once

#include <algorithm>
#include <charconv>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

inline constexpr const char* options_help = R"(
  --sizes LIST      Bytes, such as 8,1K,4M. 1K..1M doubles from one to the other. Default: each operation's own.
  --ranks LIST      Numbers of ranks, such as 2,3,8 or 2..64, at most those launched. The other ranks sleep.
  --rounds N        Interleaved rounds, of which the median counts. Default: 11.
  --milliseconds N  How long each contestant runs in a round, if two calls take no longer. Default: 5.
  --memory BYTES    Skips what needs more on a rank. Default: its share of half the node's memory, at most 4G.
  --csv FILE        Also writes a line for each contestant to FILE. With -, it replaces the table.
  --tune            Races the same-node algorithms instead, and prints the best as a value for COLL_TUNING.
                    Give it last: Open MPI takes the word after it for a file of its own.
  --help            Shows this.
)";

struct options {
  std::vector<std::string> names;
  std::vector<std::size_t> sizes, ranks;
  int rounds = 11;
  int milliseconds = 5;
  std::size_t memory = 0;
  std::string csv;
  bool tunes = false;
  bool wants_help = false;
};

struct usage_error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// More would overflow the baselines' counts, which are of type int.
inline constexpr std::size_t most_bytes = std::size_t{4} << 30U;

/// A number from 1 to `most`, with K, M or G for powers of 1024.
inline std::size_t parse_number(const std::string& option, const std::string& text, std::size_t most) {
  std::size_t number = 0;
  const std::string unit = std::from_chars(text.c_str(), text.c_str() + text.size(), number).ptr;
  const std::size_t power = unit.size() == 1 ? std::string{"KMG"}.find(char(std::toupper(unit[0]))) + 1 : 0;
  if (number == 0 || (power == 0 && !unit.empty()) || number > most >> (10 * power))
    throw usage_error{option + ": '" + text + "' is not a whole number from 1 to " + std::to_string(most)};
  return number << (10 * power);
}

inline std::vector<std::size_t> parse_list(const std::string& option, const std::string& text, std::size_t most) {
  std::vector<std::size_t> numbers;
  for (std::size_t start = 0, comma = 0; comma != std::string::npos; start = comma + 1) {
    comma = text.find(',', start);
    const std::string item = text.substr(start, comma - start);
    const std::size_t dots = item.find("..");
    const std::size_t first = parse_number(option, item.substr(0, dots), most);
    const std::size_t last = dots == std::string::npos ? first : parse_number(option, item.substr(dots + 2), most);
    if (last < first) throw usage_error{option + ": a range must rise"};
    for (std::size_t number = first; number < last; number *= 2) numbers.push_back(number);
    numbers.push_back(last);
  }
  return numbers;
}

inline options parse_options(std::span<char* const> words, std::size_t launched, std::size_t usual_memory) {
  options chosen;
  chosen.ranks = {launched};
  chosen.memory = std::min(usual_memory, most_bytes);
  for (std::size_t i = 0; i != words.size(); ++i) {
    const std::string word = words[i];
    const std::size_t equals = word.find('=');
    const std::string option = word.substr(0, equals);
    const auto value = [&]() -> std::string {
      if (equals != std::string::npos && equals + 1 != word.size()) return word.substr(equals + 1);
      if (equals != std::string::npos || ++i == words.size()) throw usage_error{option + " needs a value"};
      return words[i];
    };
    if (!word.starts_with('-')) chosen.names.push_back(word);
    else if (word == "--help" || word == "-h") chosen.wants_help = true;
    else if (word == "--tune") chosen.tunes = true;
    else if (option == "--sizes") chosen.sizes = parse_list(option, value(), most_bytes);
    else if (option == "--ranks") chosen.ranks = parse_list(option, value(), launched);
    else if (option == "--rounds") chosen.rounds = int(parse_number(option, value(), 10'000));
    else if (option == "--milliseconds") chosen.milliseconds = int(parse_number(option, value(), 60'000));
    else if (option == "--memory") chosen.memory = parse_number(option, value(), most_bytes);
    else if (option == "--csv") chosen.csv = value();
    else throw usage_error{"there is no option " + word};
  }
  return chosen;
}

}  // namespace bench
