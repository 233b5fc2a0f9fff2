// Finds two accesses to one byte that nothing orders. Groups run one after another, and their items from barrier to
// barrier, so two earlier accesses of each kind are enough to stand for all: see Shadow::remember.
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

  int64_t number = -1;  // the item's, counted through all groups
  uint32_t epoch = 0;   // the barriers that its group had passed
  ir::Value at = 0;
};

struct Race {
  Access earlier;
  Access::Kind kind;  // of the earlier
  const char* byte;
};

class Races {
 public:
  Races(const ir::Kernel& kernel, const detail::Recording& recording, const Memory& memory);

  /// Notes an access. `changes` is false for a write of the value that is there, which races with no other write.
  std::optional<Race> note(const Access& access, Access::Kind kind, const char* element, bool changes);

 private:
  /// The accesses to a span of memory that is written.
  class Shadow {
   public:
    Shadow(const char* first, int64_t bytes, bool shared) : first_(first), bytes_(bytes), shared_(shared) {}

    /// Makes it tell apart elements of this size.
    void admit(int size) { grain_ = std::min(grain_, size); }
    std::optional<Race> note(const Access& access, Access::Kind kind, const char* element, int size, bool changes,
                             int64_t group_size);

   private:
    static constexpr size_t page_size = 1024;
    using Plane = std::vector<std::unique_ptr<std::array<Access, page_size>>>;

    [[nodiscard]] const Access* find(size_t plane, size_t cell) const;
    Access& make(size_t plane, size_t cell);
    void remember(const Access& access, size_t plane, size_t cell, int64_t first_in_group);

    const char* first_;
    int64_t bytes_;
    bool shared_;
    int grain_ = 8;
    std::array<Plane, 8> planes_;  // two for each kind
  };

  const ir::Kernel& kernel_;
  std::vector<std::shared_ptr<Shadow>> shadows_;  // by array; null where no race is possible
};

}  // namespace isokern::reference
