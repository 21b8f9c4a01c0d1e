// Picks the kernels that this processor can run.
#include <algorithm>
#include <atomic>

#include "cpu/backend.hpp"
#include "cpu/kernels.hpp"
#include "cpu/threads.hpp"

namespace upsweep::cpu {
namespace {

struct InstructionSet {
  const char* name;
  const Kernels* kernels;
};

const std::vector<InstructionSet>& supported() {
  static const auto sets = [] {
    std::vector<InstructionSet> found{{"baseline", &baseline_kernels}};
#ifdef __x86_64__
    // These are the features that sources.cmake turns on. Every processor with AVX2 has F16C.
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return found;
    found.push_back({"avx2", &avx2_kernels});
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      found.push_back({"avx512", &avx512_kernels});
    }
#endif
    return found;
  }();
  return sets;
}

std::atomic<const InstructionSet*>& in_use() {
  static std::atomic<const InstructionSet*> set = &supported().back();
  return set;
}

}  // namespace

const Kernels& kernels() { return *in_use().load()->kernels; }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : supported()) names.emplace_back(set.name);
  return names;
}

void use_instruction_set(const std::string& name) {
  const auto set = std::find_if(supported().begin(), supported().end(),
                                [&](const InstructionSet& each) { return each.name == name; });
  if (set == supported().end()) {
    throw std::invalid_argument("this processor has no instruction set named " + name);
  }
  in_use() = &*set;
}

void describe(Info& info) {
  info.cpu_instructions = in_use().load()->name;
  info.cpu_threads = available_threads({});
}

}  // namespace upsweep::cpu
