// Operations and types are stored by name, so the enums may change. A name that has been released must stay readable.
#include <isokern/device.hpp>

#include "core/runtime/capture/capture.hpp"
#include "core/support/container_json.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

using Json = nlohmann::json;

constexpr io::Format format{"\x89IKR\r\n\x1a\n", 1,
                            "it is not an .ikr file; those come from `isokern conform --report` and ISOKERN_CAPTURE"};

struct UnknownName {
  std::string name;
};

/// The row of one of the IR's tables that has this name.
template <class Table>
auto row_named(const Json& name, const Table& table) {
  for (const auto& row : table) {
    if (row.name == name.get_ref<const std::string&>()) return row;
  }
  throw UnknownName{name.get<std::string>()};
}

template <class Enum>
struct Named {
  Enum value;
  std::string_view name;
};

constexpr auto space_names = std::to_array<Named<ir::Space>>(
    {{ir::Space::device, "device"}, {ir::Space::shared, "shared"}, {ir::Space::local, "local"}});
constexpr auto math_names = std::to_array<Named<Math>>({{Math::exact, "exact"}, {Math::fast, "fast"}});
constexpr auto specialize_names = std::to_array<Named<Specialize>>(
    {{Specialize::automatic, "automatic"}, {Specialize::always, "always"}, {Specialize::never, "never"}});
constexpr auto binding_names = std::to_array<Named<Binding>>(
    {{Binding::automatic, "automatic"}, {Binding::constant, "constant"}, {Binding::argument, "argument"}});

template <class Table, class Enum>
std::string_view name_in(const Table& table, Enum value) {
  return std::ranges::find(table, value, &Named<Enum>::value)->name;
}

Type type_named(const Json& name) { return row_named(name, ir::type_table).type; }

std::vector<int64_t> extents_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

Json describe_arrays(const Capture& capture) {
  Json all = Json::array();
  for (size_t k = 0; k < capture.kernel.arrays.size(); ++k) {
    const ir::ArrayInfo& info = capture.kernel.arrays[k];
    Json& entry = all.emplace_back(
        Json{{"space", name_in(space_names, info.space)}, {"type", ir::name(info.type)}, {"site", info.site}});
    if (info.space != ir::Space::device) {
      entry["shape"] = info.extents;
    } else {
      const CapturedArray& array = capture.arrays[k];
      entry.update({{"shape", extents_of(array.shape)},
                    {"strides", array.strides},
                    {"buffer", array.buffer},
                    {"offset", array.offset},
                    {"bytes", array.bytes.size()}});
    }
  }
  return all;
}

Json describe(const Capture& capture) {
  Json launch{{"version", ISOKERN_VERSION},
              {"device", capture.device},
              {"name", capture.name},
              {"math", name_in(math_names, capture.math)},
              {"specialize", name_in(specialize_names, capture.specialize)},
              {"checked", capture.checked},
              {"shape", extents_of(capture.shape)},
              {"group", capture.kernel.group_size > 0 ? Json(capture.kernel.group) : Json()},
              {"arrays", describe_arrays(capture)}};
  for (const char* list : {"code", "scalars", "sites", "messages"}) launch[list] = Json::array();
  for (const ir::Instr& instr : capture.kernel.code) {
    launch["code"].push_back(Json::array(
        {ir::info(instr.op).name, ir::name(instr.type), instr.imm, instr.args, instr.site, ir::name(instr.atomic)}));
    if (instr.in_range) launch["code"].back().push_back(true);
  }
  for (size_t k = 0; k < capture.scalars.size(); ++k)
    launch["scalars"].push_back(Json::array({capture.scalars[k], name_in(binding_names, capture.bindings[k])}));
  for (const Capture::Site& site : capture.sites) launch["sites"].push_back(Json::array({site.file, site.line}));
  for (const Message& message : capture.messages) {
    Json fields = Json::array();
    for (const Message::Field& field : message.fields)
      fields.push_back(Json::array({ir::name(field.type), field.symbolic, field.parts, field.text}));
    launch["messages"].push_back(
        {{"site", message.site}, {"format", message.format}, {"check", message.is_check}, {"fields", fields}});
  }
  return launch;
}

void read_array(Capture& capture, const Json& entry, std::string_view& data) {
  const Shape shape = entry.at("shape").get<std::vector<int64_t>>();
  ir::ArrayInfo& info =
      capture.kernel.arrays.emplace_back(ir::ArrayInfo{.type = type_named(entry.at("type")),
                                                       .space = row_named(entry.at("space"), space_names).value,
                                                       .rank = shape.rank()});
  entry.at("site").get_to(info.site);
  if (info.space != ir::Space::device) {
    info.extents = extents_of(shape);
    return;
  }
  const std::string_view bytes = data.substr(0, entry.at("bytes").get<size_t>());
  data.remove_prefix(bytes.size());
  capture.arrays.push_back({info.type, entry.at("buffer").get<uint32_t>(), entry.at("offset").get<int64_t>(), shape,
                            entry.at("strides").get<std::vector<int64_t>>(), std::string(bytes)});
}

void read_instruction(ir::Kernel& kernel, const Json& entry) {
  const ir::Instr& instr = kernel.code.emplace_back(ir::Instr{.op = row_named(entry.at(0), ir::all_ops()).op,
                                                              .type = type_named(entry.at(1)),
                                                              .imm = entry.at(2).get<uint64_t>(),
                                                              .args = entry.at(3).get<std::vector<ir::Value>>(),
                                                              .site = entry.at(4).get<uint32_t>(),
                                                              .atomic = row_named(entry.at(5), ir::atomic_table).kind,
                                                              .in_range = entry.size() > 6 && entry.at(6).get<bool>()});
  if ((ir::is_element_store(instr.op) || ir::is_atomic(instr.op)) && instr.imm < kernel.arrays.size())
    kernel.arrays[instr.imm].written = true;
}

Capture read_launch(const Json& launch, std::string_view data) {
  Capture capture;
  launch.at("device").get_to(capture.device);
  launch.at("name").get_to(capture.name);
  capture.math = row_named(launch.at("math"), math_names).value;
  capture.specialize = row_named(launch.at("specialize"), specialize_names).value;
  launch.at("checked").get_to(capture.checked);
  capture.shape = launch.at("shape").get<std::vector<int64_t>>();
  capture.kernel.rank = capture.shape.rank();
  if (!launch.at("group").is_null()) {
    const int64_t size = Shape(launch.at("group").get_to(capture.kernel.group)).size();
    if (size < 1 || size > max_group_size) throw FileError("its group has an impossible size");
    capture.kernel.group_size = static_cast<int>(size);
  }
  for (const Json& entry : launch.at("arrays")) read_array(capture, entry, data);
  for (const Json& entry : launch.at("code")) read_instruction(capture.kernel, entry);
  for (const Json& entry : launch.at("scalars")) {
    capture.scalars.push_back(entry.at(0).get<uint64_t>());
    capture.bindings.push_back(row_named(entry.at(1), binding_names).value);
  }
  for (const Json& entry : launch.at("sites"))
    capture.sites.push_back({entry.at(0).get<std::string>(), entry.at(1).get<uint32_t>()});
  for (const Json& entry : launch.at("messages")) {
    Message& message = capture.messages.emplace_back(Message{
        entry.at("site").get<uint32_t>(), entry.at("format").get<std::string>(), {}, entry.at("check").get<bool>()});
    for (const Json& field : entry.at("fields")) {
      message.fields.push_back({type_named(field.at(0)), field.at(1).get<bool>(),
                                field.at(2).get<std::array<uint64_t, 2>>(), field.at(3).get<std::string>()});
    }
  }
  return capture;
}

Capture checked_launch(const Json& launch, std::string_view data) {
  try {
    Capture capture = read_launch(launch, data);
    validate(capture);
    return capture;
  } catch (const ShapeError&) {
    throw io::damaged("it has an impossible shape");
  } catch (const FileError& error) {
    throw io::damaged(error.what());
  }
}

}  // namespace

std::string to_ikr(const Capture& capture) {
  std::vector<std::string_view> parts;
  parts.reserve(capture.arrays.size());
  for (const CapturedArray& array : capture.arrays) parts.emplace_back(array.bytes);
  return io::pack(format, describe(capture).dump(-1, ' ', false, Json::error_handler_t::replace), parts);
}

Capture from_ikr(std::string_view file) {
  const io::Contents contents = io::unpack(format, file);
  try {
    const Json launch = io::parse_description(contents);
    return checked_launch(launch, contents.data);
  } catch (const UnknownName& unknown) {
    fail<FileError>("it uses \"{:.40}\", which isokern " ISOKERN_VERSION " does not know; use a later release",
                    unknown.name);
  } catch (const Json::exception& error) {
    throw io::damaged(error.what());
  }
}

Capture read_ikr(const std::string& path) { return from_ikr(io::read_framed(format, io::InputFile(path))); }

}  // namespace isokern::detail
