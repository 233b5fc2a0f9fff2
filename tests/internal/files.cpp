// What a killed process leaves on the disk.
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "core/support/file.hpp"
#include "core/support/scratch.hpp"
#include "tests/support.hpp"

namespace files_tests {

namespace {

namespace fs = std::filesystem;
using ik::detail::ScratchFolder;

/// `work` ends by raising SIGKILL.
template <class Work>
void run_in_child(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (const ik::Error&) {
      // The parent sees that no signal came.
    }
    _exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  REQUIRE(WIFSIGNALED(status));
}

auto count_files(const std::string& folder) { return std::distance(fs::directory_iterator(folder), {}); }

}  // namespace

TEST_CASE("a process that is killed while it replaces a file leaves only the old file") {
  const ScratchFolder folder;
  const std::string path = folder.file("a.npy");
  REQUIRE_FALSE(ik::io::write_file(path, "old"));
  const auto before = count_files(folder.path());
  run_in_child([&] {
    const ik::io::OutputFile file(path, 6);
    file.write("new");
    std::raise(SIGKILL);
  });
  CHECK(count_files(folder.path()) == before);
  CHECK(ik::io::read_file(path) == "old");
}

TEST_CASE("each process removes the scratch folders of dead ones, and leaves those of the living") {
  const ScratchFolder parent;
  const test::Setting tmpdir("TMPDIR", parent.path());
  const ScratchFolder living;
  const auto before = count_files(parent.path());
  for (int k = 0; k < 3; ++k) {
    run_in_child([&] {
      const ScratchFolder folder;
      fs::create_directory_symlink(living.path(), folder.file("link"));
      std::raise(SIGKILL);
    });
    CHECK(count_files(parent.path()) == before + 1);
    CHECK(fs::exists(living.file(ScratchFolder::lock_name)));
  }
}

}  // namespace files_tests
