// Bad arguments: the right exception, a message that names the argument, and nothing written.
#include <limits>

#include "support/backend.hpp"
#include "support/random.hpp"

namespace upsweep::test {
namespace {

using enum DType;

class Arguments : public Backend {
 protected:
  /// Expects the call to throw an `Error` whose message holds `words`.
  template <class Error = std::invalid_argument>
  void expect_refused(const std::string& words, const Call& call,
                      const std::vector<Array>& others = {}) {
    std::vector<Array> arrays{x, out, row};
    arrays.insert(arrays.end(), others.begin(), others.end());
    std::string message = "nothing was thrown";
    EXPECT_TRUE(run(arrays, std::nullopt, [&](const Place& place) {
      try {
        call(place);
      } catch (const Error& error) {
        message = error.what();
      }
    }));
    EXPECT_NE(message.find(words), std::string::npos) << message << "\nshould say: " << words;
  }

  template <class Error = std::invalid_argument>
  void expect_cumsum_refused(const std::string& words,
                             const std::function<CumsumOptions()>& options,
                             const std::vector<Array>& others = {}) {
    expect_refused<Error>(
        words, [&](const Place& place) { cumsum(place, x.view(), out.view(), options()); }, others);
  }

  Array x = Random().values(float32, {3, 4});
  Array out{float32, {3, 4}};
  Array row{float32, {4}};
};
UPSWEEP_INSTANTIATE(Arguments);

TEST_P(Arguments, Axes) {
  expect_cumsum_refused("axis must be given", [] { return CumsumOptions{}; });
  expect_cumsum_refused<std::out_of_range>("axis 2", [] { return CumsumOptions{.axis = 2}; });
  expect_cumsum_refused<std::out_of_range>("axis -3", [] { return CumsumOptions{.axis = -3}; });
  expect_refused("twice", [&](const Place& place) {
    sum(place, x.view(), row.view(), {.axes = Dims{0, -2}});
  });
  expect_refused<std::out_of_range>("axis 5", [&](const Place& place) {
    linear_scan(place, 0.5, x.view(), out.view(), {.axis = 5});
  });
}

TEST_P(Arguments, Shapes) {
  expect_cumsum_refused("out has shape (3, 4)",
                        [] { return CumsumOptions{.axis = 0, .include_initial = true}; });
  expect_cumsum_refused("initial has shape (4,)",
                        [&] { return CumsumOptions{.axis = 1, .initial = row.input()}; });
  expect_refused("out has shape (4,)",
                 [&](const Place& place) { sum(place, x.view(), row.view(), {.axes = Dims{1}}); });
  expect_refused("broadcast", [&](const Place& place) {
    add(place, x.input(), x.transpose().input(), out.view());
  });
  expect_refused("out has shape (4,)",
                 [&](const Place& place) { add(place, x.input(), 1, row.view()); });
  expect_refused("broadcast", [&](const Place& place) {
    linear_scan(place, x.transpose().input(), x.view(), out.view(), {.axis = 0});
  });
}

TEST_P(Arguments, DTypes) {
  const Array wide(float64, {3, 4});
  const Array whole(int32, {3, 4});
  const Array complex(complex64, {3, 4});
  const auto refuse = [&](const std::string& words, const Call& call) {
    expect_refused<DTypeError>(words, call, {wide, whole, complex});
  };
  refuse("cannot hold", [&](auto& place) { cumsum(place, wide.view(), out.view(), {.axis = 0}); });
  refuse("cannot hold", [&](auto& place) { add(place, x.input(), wide.input(), out.view()); });
  refuse("cannot hold",
         [&](auto& place) { sum(place, wide.view(), row.view(), {.axes = Dims{0}}); });
  refuse("must match",
         [&](auto& place) { cumsum(place, x.view(), out.view(), {.axis = 0, .dtype = float64}); });
  refuse("must be complex", [&](auto& place) {
    cumsum(place, complex.view(), out.view(), {.axis = 0, .dtype = float32});
  });
  refuse("initial is float64", [&](auto& place) {
    cumsum(place, whole.view(), whole.view(), {.axis = 0, .initial = 0.5});
  });
  refuse("linear_scan takes",
         [&](auto& place) { linear_scan(place, 1, whole.view(), whole.view(), {.axis = 0}); });
}

TEST_P(Arguments, OptionsThatConflict) {
  const Array offsets = Array::of(int64, {0, 3});
  expect_cumsum_refused("exclusive", [] {
    return CumsumOptions{.axis = 0, .exclusive = true, .include_initial = true};
  });
  expect_cumsum_refused(
      "offsets",
      [&] { return CumsumOptions{.axis = 0, .include_initial = true, .offsets = offsets.view()}; },
      {offsets});
  expect_refused(
      "one axis",
      [&](const Place& place) { sum(place, x.view(), row.view(), {.offsets = offsets.view()}); },
      {offsets});
}

TEST_P(Arguments, Offsets) {
  const auto refuse = [&](const std::string& words, const Array& offsets) {
    expect_cumsum_refused(
        words, [&] { return CumsumOptions{.axis = 1, .offsets = offsets.view()}; }, {offsets});
  };
  refuse("int32 or int64", Array::of(float32, {0, 4}));
  refuse("offsets has shape (0,)", Array(int64, {0}));
  refuse("offsets has shape (2, 2)", Array(int64, {2, 2}));
  if (on_gpu()) return;  // There, bad values trap and take the context with them.
  refuse("offsets[0] is 1", Array::of(int64, {1, 4}));
  refuse("offsets[1] is -1", Array::of(int32, {0, -1, 4}));
  refuse("offsets[2] is 2", Array::of(int32, {0, 3, 2, 4}));
  refuse("offsets[1] is 3", Array::of(int64, {0, 3}));
  refuse("offsets[1] is 5", Array::of(int64, {0, 5}));
}

TEST_P(Arguments, Views) {
  const auto refuse = [&](const std::string& words, const std::function<void(View&)>& spoil) {
    expect_refused(words, [&](const Place& place) {
      View view = x.view();
      spoil(view);
      sum(place, view, View(row.view().data, float32, {}));
    });
  };
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  refuse("null", [](View& view) { view.data = nullptr; });
  refuse("aligned", [](View& view) { view.data = static_cast<char*>(view.data) + 1; });
  refuse("negative", [](View& view) { view.shape[0] = -1; });
  refuse("one stride", [](View& view) { view.strides = {1}; });
  refuse("at most", [](View& view) { view.shape = {most, most}; });
  refuse("at most", [](View& view) { view.strides = {most, 1}; });
  refuse("at most 64 dimensions", [](View& view) {
    for (int d = 0; d < max_rank; ++d) view.shape.push_back(1);
  });
}

TEST_P(Arguments, OutputThatOverlapsItself) {
  for (const Dims& strides : {Dims{0, 1}, Dims{2, 1}, Dims{1, 1}}) {
    expect_refused("overlap", [&](const Place& place) {
      cumsum(place, x.view(), View(out.view().data, float32, out.shape, strides), {.axis = 0});
    });
  }
}

}  // namespace
}  // namespace upsweep::test
