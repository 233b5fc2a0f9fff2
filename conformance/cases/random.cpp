#include "conformance/cases/cases.hpp"

namespace isokern::conformance {
namespace {

void random_answers(Probe& probe) {
  const Array<uint32_t> out = Probe::filled<uint32_t>(4, 0);
  probe.launch({}, [&](const Index&) {
    const random::Words words = random::philox({out[0], out[1], out[2], out[3]}, {out[0], out[1]});
    for (size_t k = 0; k < words.size(); ++k) out[k] = words[k];
  });
  probe.expect<uint32_t>("Philox4x32-10 of zeros", out, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  probe.expect<float>("uniform with the seed 0", random::uniform<float>(4, 0),
                      {0x6627e8p-24F, 0xe169c5p-24F, 0xbc57acp-24F, 0x9b00dbp-24F});
}

template <class T>
void streams(Probe& probe) {
  record_values(probe, 259, [](const Index& i, const Outputs& out) {
    out("uniform", random::uniform_at<T>(0x123456789abcdef, i * i * 0x10000001, i % 3));
    out("normal", random::normal_at<T>(-5, i));
  });
}

}  // namespace

void add_random(Cases& cases) {
  cases.push_back({"random/known-answers", random_answers});
  for_floats([&]<class T>(T) { cases.push_back({"random/" + type_name<T>(), streams<T>, needs_for<T>}); });
}

}  // namespace isokern::conformance
