// A program that prints, and opts out of checks to write past an array, but never waits. tests/cli.cmake runs it with
// ISOKERN_CHECK.
#include <iostream>
#include <isokern/isokern.hpp>

namespace ik = isokern;

int main() {
  try {
    const auto part = ik::zeros<float>(8).slice(0, 0, 4);
    ik::launch(1, [](const ik::Index& i) { ik::print("item {} was here", i); });
    const auto body = [&, at = ik::arange<int>(5)](const ik::Index& i) { part[at[i]] = 1; };
    ik::launch(5, body, {.checked = false});
  } catch (const ik::Error& error) {
    std::cout << error.what() << '\n';
  }
}
