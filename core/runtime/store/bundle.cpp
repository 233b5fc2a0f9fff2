#include "core/runtime/store/bundle.hpp"

#include <bit>
#include <nlohmann/json.hpp>

#include "core/support/container_json.hpp"

namespace isokern::detail {
namespace {

using Json = nlohmann::json;

constexpr io::Format bundle_format{"\x89IKB\r\n\x1a\n", 1, "it is not a bundle; those come from `isokern precompile`"};

std::string take(std::string_view& data, const Json& size) {
  if (!size.is_number_unsigned() || size.get<uint64_t>() > data.size()) throw io::damaged("a kernel runs past its end");
  const std::string_view part = data.substr(0, size.get<size_t>());
  data.remove_prefix(part.size());
  return std::string(part);
}

Limits read_limits(const Json& entry) {
  const auto number = [&](const char* name, int least, int most) {
    const Json& value = entry.at(name);
    if (!value.is_number_unsigned() || value < least || value > most) throw io::damaged("a limit is impossible");
    return value.get<int>();
  };
  return {entry.at("gpu").get<bool>(), number("compute_units", 1, 1 << 20),
          static_cast<int>(std::bit_floor(static_cast<unsigned>(number("vector_bytes", 16, 64)))),
          number("max_group_size", 256, max_group_size), number("max_shared_bytes", 16 << 10, 1 << 20)};
}

Section read_section(const Json& entry, std::string_view& data) {
  Section section{entry.at("target").get<std::string>(), read_limits(entry.at("limits")), {}};
  for (const Json& kernel : entry.at("kernels").get_ref<const Json::array_t&>()) {
    std::string key = take(data, kernel.at("key"));
    section.kernels[std::move(key)] = {kernel.at("name").get<std::string>(), kernel.at("site").get<std::string>(),
                                       kernel.at("variant").get<std::string>(), take(data, kernel.at("code"))};
  }
  return section;
}

}  // namespace

std::string to_ikb(const Bundle& bundle) {
  Json sections = Json::array();
  std::vector<std::string_view> parts;
  for (const Section& section : bundle.sections) {
    Json kernels = Json::array();
    for (const auto& [key, kernel] : section.kernels) {
      kernels.push_back({{"name", kernel.name},
                         {"site", kernel.site},
                         {"variant", kernel.variant},
                         {"key", key.size()},
                         {"code", kernel.code.size()}});
      parts.insert(parts.end(), {key, kernel.code});
    }
    const Limits& limits = section.limits;
    sections.push_back({{"target", section.target},
                        {"limits",
                         {{"gpu", limits.is_gpu},
                          {"compute_units", limits.compute_units},
                          {"vector_bytes", limits.vector_bytes},
                          {"max_group_size", limits.max_group_size},
                          {"max_shared_bytes", limits.max_shared_bytes}}},
                        {"kernels", std::move(kernels)}});
  }
  const Json description{{"release", bundle.release}, {"sections", std::move(sections)}};
  return io::pack(bundle_format, description.dump(-1, ' ', false, Json::error_handler_t::replace), parts);
}

Bundle from_ikb(std::string_view file) {
  io::Contents contents = io::unpack(bundle_format, file);
  try {
    const Json description = io::parse_description(contents);
    Bundle bundle{description.at("release").get<std::string>(), {}};
    for (const Json& section : description.at("sections").get_ref<const Json::array_t&>())
      bundle.sections.push_back(read_section(section, contents.data));
    if (!contents.data.empty()) throw io::damaged("it has bytes that belong to no kernel");
    return bundle;
  } catch (const Json::exception& error) {
    throw io::damaged(error.what());
  }
}

Bundle read_ikb(const std::string& path) { return from_ikb(io::read_framed(bundle_format, io::InputFile(path))); }

}  // namespace isokern::detail
