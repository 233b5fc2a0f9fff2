// Recording ik::print and ik::check, and formatting their messages on the host.

#include <fmt/args.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "core/ir/log_format.hpp"
#include "core/trace/recording.hpp"
#include "core/trace/tape.hpp"

namespace {

/// A complex number to format. The format specification applies to each part.
template <class T>
struct Parts {
  T real;
  T imag;
};

}  // namespace

template <class T>
struct fmt::formatter<Parts<T>> {
  auto parse(format_parse_context& context) {
    const auto* const end = std::find(context.begin(), context.end(), '}');
    pattern = fmt::format("({{:{0}}}, {{:{0}}})", std::string(context.begin(), end));
    return end;
  }
  auto format(const Parts<T>& number, format_context& context) const {
    const std::string text = fmt::format(fmt::runtime(pattern), number.real, number.imag);
    return std::copy(text.begin(), text.end(), context.out());
  }

  std::string pattern;
};

namespace isokern::detail {
namespace {

size_t words_of(const Message::Field& field) { return !field.symbolic ? 0 : ir::is_complex(field.type) ? 2 : 1; }

void add(fmt::dynamic_format_arg_store<fmt::format_context>& values, Type type, const uint64_t* words) {
  const auto single = [&](size_t k) { return std::bit_cast<float>(static_cast<uint32_t>(words[k])); };
  const auto wide = [&](size_t k) { return std::bit_cast<double>(words[k]); };
  if (type == Type::boolean) return values.push_back(words[0] != 0);
  if (ir::is_signed(type)) return values.push_back(static_cast<int64_t>(words[0]));
  if (ir::is_unsigned(type)) return values.push_back(words[0]);
  if (type == Type::c64) return values.push_back(Parts<float>{single(0), single(1)});
  if (type == Type::c128) return values.push_back(Parts<double>{wide(0), wide(1)});
  type == Type::f64 ? values.push_back(wide(0)) : values.push_back(single(0));
}

/// `count` copies of `field`, in brackets.
std::string listed(const std::string& field, size_t count) {
  return count == 0 ? field : fmt::format("[{}]", fmt::join(std::vector(count, field), " "));
}

/// The format with the replacement field of each Vec or Mat repeated for its components.
std::string with_component_fields(std::string_view format, std::span<const Shown> values) {
  if (std::ranges::count(values, 0U, &Shown::rows) == std::ssize(values)) return std::string(format);
  std::string result;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t end = format.find('}', at);
    if (format.substr(at, 2) == "{{") {
      result += format.substr(at++, 2);
    } else if (format[at] != '{' || end == std::string_view::npos || values.empty()) {
      result += format[at];
    } else {
      // Fields that name their values cannot be repeated, and are left for the check of the format to refuse.
      const std::string field(format.substr(at, end + 1 - at));
      const bool is_plain = (field[1] == ':' || field[1] == '}') && field.find('{', 1) == std::string::npos;
      result += is_plain ? listed(listed(field, values[0].columns), values[0].rows) : "{!}";
      values = values.subspan(std::max<size_t>(values[0].rows, 1) * std::max<size_t>(values[0].columns, 1));
      at = end;
    }
  }
  return result;
}

}  // namespace

size_t Message::word_count() const {
  size_t count = 0;
  for (const Field& field : fields) count += words_of(field);
  return count;
}

std::string Message::render(std::span<const uint64_t> words) const {
  if (is_check && fields.empty()) return format;
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (const Field& field : fields) {
    field.type == Type::none ? values.push_back(field.text)
                             : add(values, field.type, field.symbolic ? words.data() : field.parts.data());
    words = words.subspan(words_of(field));
  }
  return fmt::vformat(format, values);
}

void report(const Handle* condition, std::string_view format, std::span<const Shown> values, Location where) {
  const char* const operation = condition != nullptr ? "ik::check" : "ik::print";
  Tape& tape = tape_at(operation, where);
  Message message{.format = with_component_fields(format, values), .is_check = condition != nullptr};
  std::vector<uint32_t> operands;
  if (condition != nullptr) operands.push_back(tape.use(*condition));
  for (const Shown& value : values) {
    message.fields.push_back(
        {value.type, value.symbolic, {value.parts[0].bits, value.parts[1].bits}, std::string(value.text)});
    if (value.symbolic) operands.push_back(tape.use(value.handle));
  }
  if (values.size() > ir::log::max_values) {
    tape.fail(where, fmt::format("{}: expected at most {} values, got {}; print them in several lines", operation,
                                 ir::log::max_values, values.size()));
  }
  try {
    static_cast<void>(message.render(std::vector<uint64_t>(message.word_count())));
  } catch (const fmt::format_error& error) {
    tape.fail(where, fmt::format("{}: the format \"{}\" does not suit its {} values: {}; write {{}} for each",
                                 operation, format, values.size(), error.what()));
  }

  message.site = tape.add_site(where);
  tape.recording.messages.push_back(std::move(message));
  tape.mark_effect();
  tape.push({.op = condition != nullptr ? Op::check : Op::print, .count = static_cast<uint8_t>(operands.size())});
  for (const uint32_t operand : operands) tape.push({.kind = Node::Kind::operand, .a = operand});
}

}  // namespace isokern::detail
