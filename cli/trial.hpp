// What `conform` and `replay` share. Neither loads a driver in its own process.
#pragma once

#include "cli/commands.hpp"
#include "conformance/verdict.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cli {

/// Sets the environment for the processes that load drivers, and finds the devices. Throws Error.
class Trial {
 public:
  Trial(const std::vector<std::string>& device_ids, const TrialOptions& options);

  std::vector<conformance::DeviceResults> devices;

 private:
  detail::ScratchFolder scratch_;
};

/// Prints a line at once, with whatever a driver has put in it made harmless. Later lines are indented.
void say(const std::string& text);
void say_verdict(const std::string& subject, const conformance::Verdict& verdict);

}  // namespace isokern::cli
