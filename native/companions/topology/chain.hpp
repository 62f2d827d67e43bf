// What the CPU's and the GPU's probes share: the shape of a pointer chain, and the protocol.
//
// A probe reads one request a line, "VERB KEY=NUMBER ...", and answers with one line of JSON.
// It decides nothing: scripts/phasepoint/topology plans the sweeps and finds their edges.
#pragma once

#include <cstdint>
#include <cstdio>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#else
#define ON_BOTH
#endif

ON_BOTH inline uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}

// One link in each `stride` bytes, the last pointing to the first.
struct Chain {
  uint32_t start, links, stride;
  // Put each link anywhere in its stride, so that a long stride still uses every cache set.
  bool scattered;
  bool shuffled;

  ON_BOTH uint32_t offset(uint32_t step) const {
    const uint32_t slot = shuffled ? permuted(step % links) : step % links;
    return start + slot * stride + (scattered ? scramble(slot) % (stride / 8) * 8 : 0);
  }

  // Each round is one-to-one below a power of two; repeating until in range keeps it so.
  ON_BOTH uint32_t permuted(uint32_t step) const {
    uint32_t bits = 1;
    while ((links - 1) >> bits) ++bits;
    do {
      for (int round = 0; round < 4; ++round) {
        step = (step * 0x9e3779b1u + 0x7f4a7c15u) & ((1u << bits) - 1);
        step ^= step >> (bits + 1) / 2;
      }
    } while (step >= links);
    return step;
  }
};

struct Request {
  std::string verb;
  std::map<std::string, uint64_t> numbers;

  uint64_t operator[](const std::string &key) const {
    const auto found = numbers.find(key);
    return found == numbers.end() ? 0 : found->second;
  }

  Chain chain(const std::string &prefix, uint64_t start, uint64_t room) const {
    const uint64_t bytes = (*this)[prefix + "bytes"], stride = (*this)[prefix + "stride"];
    const bool scattered = (*this)["scattered"];
    if (!stride || stride % (scattered ? 8 : 4) || bytes < stride || start + bytes > room)
      throw std::runtime_error("a chain of " + std::to_string(bytes) + " bytes does not fit");
    return {uint32_t(start), uint32_t(bytes / stride), uint32_t(stride), scattered,
            (*this)["shuffled"] != 0};
  }
};

template <typename Number> std::string json_list(const std::vector<Number> &numbers) {
  std::ostringstream text;
  text.precision(5);
  for (const Number &number : numbers) text << (&number == numbers.data() ? "" : ",") << number;
  return "[" + text.str() + "]";
}

template <typename Answer> int serve(Answer answer) {
  try {
    for (std::string line; std::getline(std::cin, line);) {
      std::istringstream words(line);
      Request request;
      words >> request.verb;
      for (std::string word; words >> word;)
        request.numbers[word.substr(0, word.find('='))] =
            std::stoull(word.substr(word.find('=') + 1));
      std::cout << answer(request) << std::endl;
    }
  } catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
  return 0;
}
