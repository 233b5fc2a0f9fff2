#include "conformance/processes/service.hpp"

#include <algorithm>

#include "conformance/faults/judge.hpp"
#include "conformance/faults/reproducer.hpp"
#include "conformance/suite.hpp"
#include "conformance/verdict.hpp"
#include "core/device/device_state.hpp"
#include "core/device/view.hpp"

namespace isokern::conformance {
namespace {

using Kind = Verdict::Kind;
using detail::Capture;

Message message_of(const char* tag, const Verdict& verdict) {
  return {tag, std::string(1, static_cast<char>(verdict.kind)), verdict.symptom, verdict.detail, verdict.digest};
}

Case find_case(const std::string& name) {
  if (const std::optional<Case> random = fuzz_case_named(name)) return *random;
  static const std::vector<Case> cases = all_cases(true);
  return *std::ranges::find(cases, name, &Case::name);
}

/// Whether `reference` can repeat the launch in good time.
bool is_small(const detail::PendingLaunch& launch) {
  constexpr int64_t most = 1 << 20;
  const auto is_large = [](const detail::ArrayUse& array) { return array.view->shape.size() > most; };
  return launch.shape.size() <= most && std::ranges::none_of(launch.recording.arrays, is_large);
}

/// Runs the case again, and shows `see` each small launch before it runs.
void watch(const Case& test, const Device& device, const Send& send, const std::function<void(Capture)>& see) {
  if (!test.is_replayable) return;
  const detail::CaptureScope scope(device.state(), [&](const detail::PendingLaunch& launch) {
    if (is_small(launch)) see(detail::capture(launch));
  });
  run(test, device, [&] { send({reply::alive}); });
}

/// Refines a verdict by judging each launch of the case alone. The first launch that fails names the symptom. The
/// verdict is `inexact` only if every wrong launch is merely inexact.
Verdict name_fault(Verdict verdict, const Case& test, const Device& device, const Send& send) {
  std::vector<Capture> launches;
  watch(test, device, send, [&](Capture launch) { launches.push_back(std::move(launch)); });
  for (const Capture& launch : launches) {
    const Verdict own = judge(launch, device, [&] { send({reply::alive}); });
    if (own.kind == Kind::passed || own.kind == Kind::skipped) continue;
    verdict.kind = own.kind;
    verdict.symptom = own.symptom;
    if (own.kind == Kind::failed) break;
  }
  return verdict;
}

Verdict run_case(const Case& test, const Device& device, const Send& send) {
  Verdict verdict = run(test, device, [&] { send({reply::alive}); });
  const std::array of_values{symptom::wrong_values, symptom::nothing_written, symptom::some_unwritten};
  if (std::ranges::count(of_values, verdict.symptom) == 0) return verdict;
  send(message_of(reply::so_far, verdict));
  return name_fault(verdict, test, device, send);
}

Verdict serve(const Device& device, const Message& message, const Send& send) {
  const std::string& task = message[0];
  if (task == request::run) return run_case(find_case(message[1]), device, send);
  if (task == request::judge) return judge(detail::from_ikr(message[1]), device, [&] { send({reply::defined}); });
  if (task == request::launches) {
    watch(find_case(message[1]), device, send, [&](const Capture& launch) { send({reply::launch, to_ikr(launch)}); });
  } else {
    make_files(detail::from_ikr(message[1]), device, std::stoi(message[2]),
               [&](const std::string& name, const std::string& contents) {
                 send({reply::file, name, contents});
               });
  }
  return {};
}

}  // namespace

void answer(const std::string& device_id, const Message& request, const Send& send) {
  Verdict verdict;
  try {
    verdict = serve(device(device_id), request, send);
  } catch (const std::exception& error) {
    verdict = {Kind::failed, symptom::error, error.what()};
  }
  send(message_of(reply::verdict, verdict));
}

Verdict verdict_in(const Message& message) {
  return {static_cast<Kind>(message[1][0]), message[2], message[3], message[4]};
}

}  // namespace isokern::conformance
