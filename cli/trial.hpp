// What `conform` and `replay` share: their set-up, and what they print as they go. Neither loads a driver in its own
// process.
#pragma once

#include "cli/commands.hpp"
#include "conformance/verdict.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cli {

/// The set-up of a `conform` or `replay` run. The constructor sets the environment for the child processes that load
/// drivers, and finds the devices. Throws Error.
class Trial {
 public:
  Trial(const std::vector<std::string>& device_ids, const TrialOptions& options);

  std::vector<conformance::DeviceResults> devices;

 private:
  detail::ScratchFolder scratch_;
};

/// Prints and flushes a message, with any control characters from a driver escaped. Lines after the first are indented.
void say(const std::string& text);
void say_verdict(const std::string& subject, const conformance::Verdict& verdict);

}  // namespace isokern::cli
