// The race detector, which finds two accesses to one byte that nothing orders. Groups run one after another, and their
// items from barrier to barrier, so two earlier accesses of each kind are enough to stand for all: see
// Shadow::remember.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "backends/reference/memory.hpp"
#include "core/trace/recording.hpp"

namespace isokern::reference {

struct Access {
  enum class Kind : uint8_t { read, write, atomic_read, atomic_write };

  int64_t number = -1;  // the item's number, counted through all groups
  uint32_t epoch = 0;   // how many barriers the item had passed
  ir::Value at = 0;
};

struct Race {
  Access earlier;
  Access::Kind kind;  // the kind of the earlier access
  const char* byte;
};

class Races {
 public:
  Races(const ir::Kernel& kernel, const detail::Recording& recording, const Memory& memory);

  /// Records an access, and returns the race that it completes, if any. `changes` is false for a write of the value
  /// that is already there, which races with no other write.
  std::optional<Race> note(const Access& access, Access::Kind kind, const char* element, bool changes);

 private:
  /// The shadow memory of a span that the kernel writes: the earlier accesses to each of its elements.
  class Shadow {
   public:
    Shadow(const char* first, int64_t bytes, bool shared) : first_(first), bytes_(bytes), shared_(shared) {}

    /// Makes the shadow fine enough to tell apart elements of `size` bytes.
    void admit(int size) { grain_ = std::min(grain_, size); }
    std::optional<Race> note(const Access& access, Access::Kind kind, const char* element, int size, bool changes,
                             int64_t group_size);

   private:
    static constexpr size_t page_size = 1024;
    using Plane = std::vector<std::unique_ptr<std::array<Access, page_size>>>;

    [[nodiscard]] const Access* find(size_t plane, size_t slot) const;
    Access& make(size_t plane, size_t slot);
    void remember(const Access& access, size_t plane, size_t slot, int64_t first_in_group);

    const char* first_;
    int64_t bytes_;
    bool shared_;
    int grain_ = 8;
    std::array<Plane, 8> planes_;  // two for each kind of access
  };

  const ir::Kernel& kernel_;
  std::vector<std::shared_ptr<Shadow>> shadows_;  // by array; null where no race is possible
};

}  // namespace isokern::reference
