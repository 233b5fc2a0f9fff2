#include "conformance/faults/reproducer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cstring>
#include <isokern/error.hpp>
#include <optional>

#include "backends/codegen/spirv.hpp"
#include "backends/codegen/workspace.hpp"
#include "conformance/faults/judge.hpp"
#include "conformance/faults/reproducer_text.hpp"
#include "conformance/probe.hpp"
#include "core/device/device_state.hpp"

namespace isokern::conformance {
namespace {

using detail::Type;

/// The text as a C string literal on one line. Question marks are escaped, since they could start a trigraph.
std::string literal_of(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '\n') {
      literal += "\\n";
    } else if (c == '"' || c == '\\' || c == '?') {
      literal += {'\\', c};
    } else {
      literal += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
    }
  }
  return literal + '"';
}

/// Splits `bytes` into C string literals: one for each `width` bytes, or for each line of text if `width` is 0.
template <class Quote>
std::string in_lines(std::string_view bytes, size_t width, const Quote& quote) {
  std::string lines;
  while (!bytes.empty()) {
    const std::string_view line = bytes.substr(0, width > 0 ? width : std::min(bytes.find('\n'), bytes.size()) + 1);
    lines += "\n    " + quote(line);
    bytes.remove_prefix(line.size());
  }
  return lines;
}

std::string in_hex(std::string_view bytes) {
  return in_lines(bytes, 16, [](std::string_view line) {
    std::string literal = "\"";
    for (const char c : line) literal += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    return literal + '"';
  });
}

/// The vendors' APIs that a reproducer can be written for.
enum class Api : uint8_t { cpu, cuda, hip, opencl };

std::optional<Api> api_of(std::string_view backend) {
  if (backend == "cpu") return Api::cpu;
  if (backend == "cuda") return Api::cuda;
  if (backend == "hip") return Api::hip;
  if (backend == "opencl") return Api::opencl;
  return std::nullopt;
}

class Writer {
 public:
  Writer(const detail::Capture& launch, const Script& script, const detail::Source& source, const Device& device,
         Api api)
      : launch_(launch), script_(script), kernel_(script.kernel), source_(source), device_(device), api_(api) {}

  std::string run(int timeout) {
    add("/* One launch, with nothing but the vendor's API. It prints PASS and exits with 0 if the result is right.\n"
        " *   {} reproduce.c -o reproduce {} && ./reproduce\n */\n",
        compiler(), libraries());
    add("#define FOUND_ON {}\n{}", literal_of(device_.name() + " (" + device_.info().driver + ')'), text::head);
    add_kernel();
    add("{}\nint main(int argc, char** argv) {{\n  setvbuf(stdout, NULL, _IONBF, 0);\n  alarm({});\n", text::checks,
        timeout);
    const std::string& id = device_.id();
    add("  open_device(argc > 1 ? argv[1] : {});\n  build();\n  buffer_t b[{}];\n",
        literal_of(api_ == Api::opencl ? device_.name() : id.substr(id.find(':') + 1)), script_.sizes.size() + 1);
    for (size_t k = 0; k < script_.sizes.size(); ++k) add("  b[{}] = allocate({}u);\n", k, script_.sizes[k]);
    for (const Script::Step& step : script_.steps) add_step(step);
    add_expectations();
    add("  puts(wrong ? \"FAIL\" : \"PASS\");\n  return wrong != 0;\n}}\n");
    return std::move(text_);
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  [[nodiscard]] std::string compiler() const {
    if (api_ == Api::cuda) return "cc -I${CUDA_HOME:-/usr/local/cuda}/include";
    if (api_ == Api::hip) return "cc -D__HIP_PLATFORM_AMD__ -I${ROCM_PATH:-/opt/rocm}/include";
    if (api_ != Api::cpu) return "cc";
    if (source_.suffix == ".ll") return "${CLANG:-clang} -O1 kernel.ll";
    std::vector<std::string> options = source_.options;
    std::erase(options, "-nostdlib");
    return fmt::format("'{}' {}", device_.info().driver, fmt::join(options, " "));
  }

  [[nodiscard]] const char* libraries() const {
    if (api_ == Api::cuda) return "-L${CUDA_HOME:-/usr/local/cuda}/lib64 -lnvrtc -l:libcuda.so.1";
    // The runtime of HIP 5 has hipRTC in it.
    if (device_.info().driver.starts_with("HIP 5")) return "-L${ROCM_PATH:-/opt/rocm}/lib -lamdhip64";
    if (api_ == Api::hip) return "-L${ROCM_PATH:-/opt/rocm}/lib -lhiprtc -lamdhip64";
    return api_ == Api::cpu ? "-lm" : "-l:libOpenCL.so.1";
  }

  void add_kernel() {
    if (api_ == Api::cpu) {
      return add("\n#define KERNEL {}\n{}\n#define WORKSPACE_BYTES {}\n{}", kernel_.name,
                 source_.suffix == ".ll" ? text::declaration : source_.code, codegen::lay_out_workspace(kernel_).bytes,
                 text::cpu);
    }
    if (source_.suffix == ".spv") {
      add("\n#define SPIRV\nstatic const char code[{}] __attribute__((aligned(4))) ={};\n", source_.code.size(),
          in_hex(source_.code));
    } else {
      add("\nstatic const char code[] ={};\n", in_lines(source_.code, 0, literal_of));
    }
    std::vector<std::string> options(source_.options.size());
    std::ranges::transform(source_.options, options.begin(), literal_of);
    add("static const char* options[] = {{{}}};\n#define KERNEL_NAME \"{}\"\n#define COUNTS_GROUPS {:d}\n#define "
        "GROUP_SIZE {}\n",
        fmt::join(options, ", "), kernel_.name, kernel_.group_size > 0,
        kernel_.group_size > 0 ? static_cast<size_t>(kernel_.group_size) : source_.block_size);
    switch (api_) {
      case Api::cpu: break;  // written above
      case Api::cuda: return add("{}{}", text::cuda, text::modules);
      case Api::hip: return add("{}{}", text::hip, text::modules);
      case Api::opencl: return add("{}", text::opencl);
    }
  }

  static std::string pointer(uint64_t word) {
    const Script::DevicePointer address = Script::pointer_of(word);
    return fmt::format("b[{}], {}", address.buffer, address.offset);
  }

  void add_step(const Script::Step& step) {
    using enum Script::Step::Kind;
    if (step.kind == launch) return add_launch(step);
    if (step.kind == copy) {
      return add("  copy(b[{}], {}, b[{}], {}, {});\n", step.target.buffer, step.target.offset, step.source.buffer,
                 step.source.offset, step.count);
    }
    add("  upload(b[{}], {}, {},{});\n", step.target.buffer, step.target.offset, step.bytes.size(), in_hex(step.bytes));
    last_upload_ = &step;
  }

  /// The upload before a launch holds its spilled parameters. This adds code that overwrites the script's fake pointers
  /// among them with real addresses.
  void add_spilled_pointers() {
    for (size_t k = 0; k < kernel_.spilled.size(); ++k) {
      if (kernel_.spilled[k].kind != ir::Parameter::Kind::pointer) continue;
      uint64_t word = 0;
      std::memcpy(&word, &last_upload_->bytes[k * sizeof word], sizeof word);
      add("  {{ uint64_t address = ADDRESS({}); upload(b[{}], {}, 8, &address); }}\n", pointer(word),
          last_upload_->target.buffer, k * sizeof word);
    }
  }

  void add_launch(const Script::Step& step) {
    using enum ir::Parameter::Kind;
    add_spilled_pointers();
    add("  {{\n    const struct argument arguments[] = {{\n");
    for (size_t k = 0; k < step.words.size(); ++k) {
      const ir::Parameter& parameter = kernel_.parameters[k];
      if (parameter.kind == ir::Parameter::Kind::pointer || parameter.kind == table) {
        add("        BUFFER({}),\n", Writer::pointer(step.words[k]));
      } else {
        add("        {{{}, {:#x}}}, /* {} */\n", ir::bytes(ir::parameter_type(kernel_, parameter)), step.words[k],
            parameter.kind == offset ? fmt::format("a{}_offset", parameter.index)
                                     : kernel_.arguments[parameter.index].name);
      }
    }
    add("        {{0, 0}}}};\n    launch({}u, arguments);\n  }}\n", step.count);
  }

  /// An image with the same pieces as `expected`, in which each byte is a rule for the reproducer's `expect` function.
  [[nodiscard]] detail::Image rules_for(const detail::Image& expected) const {
    detail::Image rules = expected;
    for (detail::Image::Piece& piece : rules.pieces) std::ranges::fill(piece.bytes, '.');
    const std::vector<bool> leeway = find_leeway(launch_);
    for (const Slot& slot : written_slots(launch_)) {
      char* const rule = rules.at(slot.buffer, slot.offset);
      if (leeway[slot.array]) {
        std::fill_n(rule, ir::bytes(slot.type), '?');
      } else if (same(slot.type, slot.in(expected), slot.in(expected) ^ (uint64_t{1} << (ir::bits(slot.type) - 1)))) {
        *rule = slot.type == Type::f64 ? 'd' : slot.type == Type::f32 ? 'n' : slot.type == Type::f16 ? 'h' : 'b';
      }
    }
    return rules;
  }

  void add_expectations() {
    const detail::Image expected = replay(launch_, device("reference").state());
    const detail::Image rules = rules_for(expected);
    for (size_t k = 0; k < expected.pieces.size(); ++k) {
      const detail::Image::Piece& piece = expected.pieces[k];
      const std::string& own = rules.pieces[k].bytes;
      const Type type = std::ranges::find(launch_.arrays, piece.buffer, &detail::CapturedArray::buffer)->type;
      add("  expect(b, {}, {}, {}, {},{},{});\n", piece.buffer, piece.offset, piece.bytes.size(),
          ir::bytes(ir::part_of(type)), in_hex(piece.bytes),
          own.find_first_not_of('.') == std::string::npos ? " NULL" : in_lines(own, 64, literal_of));
    }
  }

  const detail::Capture& launch_;
  const Script& script_;
  const ir::Kernel& kernel_;
  const detail::Source& source_;
  const Device& device_;
  Api api_;
  const Script::Step* last_upload_ = nullptr;
  std::string text_;
};

}  // namespace

std::string write_reproducer(const detail::Capture& launch, const Script& script, const detail::Source& source,
                             const Device& device, int timeout) {
  const std::string& backend = device.info().backend;
  if (const std::optional api = api_of(backend)) return Writer(launch, script, source, device, *api).run(timeout);
  // Throwing would cost the report its later files.
  return fmt::format("#error isokern has no reproducer for the backend {}; replay launch.ikr instead\n",
                     literal_of(backend));
}

void make_files(const detail::Capture& launch, const Device& device, int timeout, const TakeFile& take) {
  if (device.state().is_interpreter()) return;
  const Script script = script_of(launch, device);
  detail::Backend& backend = device.state().backend();
  const detail::Source source = backend.translate(script.kernel);
  take("kernel" + source.suffix, source.code);
  if constexpr (codegen::has_spirv) {
    if (source.suffix == ".spv") {
      std::vector<uint32_t> words(source.code.size() / sizeof(uint32_t));
      std::memcpy(words.data(), source.code.data(), source.code.size());
      take("kernel.spvasm", codegen::disassemble_spirv(words));
    }
  }
  take("options.txt", fmt::format("{}\n", fmt::join(source.options, " ")));
  take("reproduce.c", write_reproducer(launch, script, source, device, timeout));
  try {
    take("build.log", backend.compile(script.kernel, {})->build_log());
  } catch (const DeviceError& error) {
    take("build.log", error.what());
  }
}

}  // namespace isokern::conformance
