#include "stress/repetition.hpp"

#include <utility>

#include "stress/kernels.hpp"
#include "support/device.hpp"

namespace upsweep::test {
namespace {

/// The part of a word that this leaves out is guard bytes.
std::int64_t compared_words(const Memory& memory) {
  return memory.size() / device::compared_word_bytes;
}

}  // namespace

FirstRun::FirstRun(Case source)
    : source_(std::move(source)), result_(true, std::ssize(source_.out.buffer->bytes)) {
  for (const Array& input : source_.inputs) place(input);
  place(source_.out);
  device::launch([&](const Place& where) { source_.call(where, source_.out.view()); }, false);
  std::vector<char>& bytes = source_.out.buffer->bytes;
  arrays_.back().read(0, &bytes[Buffer::guard], arrays_.back().size());
  EXPECT_TRUE(source_.verify()) << source_.name;
  result_.write(0, bytes.data(), result_.size());
}

void FirstRun::place(const Array& array) {
  Buffer& buffer = *array.buffer;
  const Memory& memory = arrays_.emplace_back(true, std::ssize(buffer.bytes) - 2 * Buffer::guard);
  memory.write(0, &buffer.bytes[Buffer::guard], memory.size());
  buffer.placed = memory.data() - Buffer::guard;
}

std::deque<FirstRun> run_all_once() {
  std::deque<FirstRun> runs;
  for (Case& each : make_cases()) runs.emplace_back(std::move(each));
  return runs;
}

Repetition::Repetition(const FirstRun& first)
    : first_(&first),
      output_(true, first.result().size()),
      differences_(true, sizeof(std::uint64_t)) {
  device::check(cudaMemset(output_.data(), poison, output_.size()));
  const std::uint64_t none = 0;
  differences_.write(0, &none, sizeof(none));
}

void Repetition::call(const Place& place) const {
  const Array& out = first_->source().out;
  first_->source().call(place, {output_.data() + out.origin, out.dtype, out.shape, out.strides});
}

void Repetition::compare(cudaStream_t stream) const {
  device::compare_and_poison(output_.data(), first_->result().data(), compared_words(output_),
                             reinterpret_cast<std::uint64_t*>(differences_.data()), stream);
}

void Repetition::repeat(cudaStream_t stream) const {
  call(Cuda{.stream = stream});
  compare(stream);
}

void Repetition::expect_no_differences() const {
  std::uint64_t words = 0;
  differences_.read(0, &words, sizeof(words));
  EXPECT_EQ(words, 0U) << "words of " << first_->source().name << " differed from its first run";
}

std::vector<Repetition> repetitions_of(const std::deque<FirstRun>& runs) {
  return {runs.begin(), runs.end()};
}

}  // namespace upsweep::test
