#include "read/chat/render.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/core/error.h"
#include "read/chat/builtins.h"

namespace weigh::jinja {
namespace {

constexpr std::uint64_t kMostWork = 64 * kMostValueBytes;
constexpr std::uint64_t kMostWorkInAll = 16 * kMostWork;
constexpr int kDeepestRun = 2 * kMostNesting;

class Renderer {
 public:
  Renderer(Variables variables, const Clock& clock, std::uint64_t& work)
      : scopes_{std::move(variables)},
        clock_(clock),
        work_(work),
        last_work_(std::min(work + kMostWork, kMostWorkInAll)) {}

  std::string whole(const Node& node) {
    Value text = run(node);
    require_no_jump();
    return std::move(text.text);
  }

 private:
  void spend(std::uint64_t work) {
    work_ += work;
    if (work_ > last_work_) fail("it runs too long");
  }

  // Paid before a search, since no filter, test, method or operator does more than to hold each part of its
  // subject against each part of an argument.
  void spend_on_pairs(const Value& subject, const Value& argument) {
    spend((subject.text.size() + subject.nested_bytes / 8) *
          (argument.text.size() + argument.nested_bytes / 8) / 16);
  }

  void require_no_jump() const {
    if (!jump_.empty()) fail_lacking(fmt::format("'{}' in such a place", jump_));
  }

  Value run(const Node& node) {
    if (++depth_ > kDeepestRun) fail("it calls itself too deeply");
    Value value = value_of(node);
    --depth_;
    // A text may be gone through by its characters, each of which is a value.
    spend(value.bytes() + 8 * value.text.size() + node.name.size() * scopes_.size());
    return value;
  }

  Value value_of(const Node& node) {
    const std::vector<Node>& parts = node.children;
    switch (node.form) {
      case Form::kAbsent:
      case Form::kLiteral:
        return node.value;
      case Form::kVariable:
        return look_up(node.name);
      case Form::kList:
      case Form::kTuple:
      case Form::kMap:
        return Value::of_parts(node.form == Form::kMap ? Kind::kMap : Kind::kList,
                               arguments_of(node, 0).listed,
                               node.form == Form::kTuple ? Shape::kTuple : Shape::kPlain);
      case Form::kMember:
        return member(run(parts[0]), Value::of_text(node.name), /*is_dotted=*/true);
      case Form::kIndex:
      case Form::kSlice:
        return subscript(arguments_of(node, 0));
      case Form::kOperation:
        return operation(node);
      case Form::kCall:
        return parts[0].form == Form::kMember ? apply(node, parts[0].name, run(parts[0].children[0]))
                                              : call(node);
      case Form::kFilter:
      case Form::kTest:
        return apply(node, node.name, run(parts[0]));
      case Form::kScope:
        return in_scope(parts[0]);
      case Form::kBody:
        return body(node);
      case Form::kIf:
        return run(parts[run(parts[0]).is_true() ? 1 : 2]);
      case Form::kFor:
        return loop(parts);
      case Form::kSet:
        assign(parts[0], run(parts[1]));
        return {};
      case Form::kMacro:
        if (scopes_.size() > 1) fail_lacking("a macro inside a block");
        macros_.push_back(&node);
        scopes_.back()[node.name] = {Kind::kMacro, static_cast<double>(macros_.size() - 1)};
        return {};
      case Form::kJump:
        jump_ = node.name;
        return {};
      default:
        fail_lacking(fmt::format("'{:.40}'", node.name));
    }
  }

  Value look_up(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    if (is_among(name, "cycler dict joiner lipsum self varargs kwargs caller"))
      fail_lacking(fmt::format("'{}'", name));
    return is_among(name, "namespace raise_exception range strftime_now") ? Value{Kind::kMacro, 0, name}
                                                                          : Value();
  }

  Value member(const Value& owner, const Value& key, bool is_dotted) {
    if (owner.kind != Kind::kNamespace || key.string().starts_with('_')) return owner.member(key, is_dotted);
    ++namespace_reads_;
    return namespaces_[static_cast<std::size_t>(owner.number)][key.text];
  }

  Value subscript(const Arguments& parts) {
    return parts.listed.size() == 2 ? member(parts.get(0), parts.get(1), /*is_dotted=*/false)
                                    : slice_of(parts.get(0), parts.get(1), parts.get(2), parts.get(3));
  }

  Arguments arguments_of(const Node& node, std::size_t first) {
    Arguments arguments;
    for (const Node& part : std::span(node.children).subspan(first)) {
      if (part.form == Form::kKeyword) {
        arguments.named[part.name] = run(part.children.front());
      } else {
        arguments.listed.push_back(run(part));
      }
    }
    return arguments;
  }

  Value operation(const Node& node) {
    Value left = run(node.children.front());
    if (node.name == "not") return Value::of_flag(!left.is_true());
    if (node.children.size() == 1) {
      if (!left.is_number()) fail("it takes '{:.40}' for a number", left.printed());
      return operate("*", left, {Kind::kInteger, node.name == "-" ? -1.0 : 1.0});
    }
    if (node.name == "and" || node.name == "or")
      return left.is_true() == (node.name == "or") ? left : run(node.children.back());
    const Value right = run(node.children.back());
    if (node.name == "in") spend_on_pairs(left, right);
    return operate(node.name, left, right);
  }

  // A filter, a test or a method.
  Value apply(const Node& node, const std::string& name, const Value& subject) {
    const Arguments arguments = arguments_of(node, 1);
    for (const Value& argument : arguments.listed) spend_on_pairs(subject, argument);
    for (const auto& [keyword, argument] : arguments.named) spend_on_pairs(subject, argument);
    return node.form == Form::kFilter ? apply_filter(name, subject, arguments)
           : node.form == Form::kTest ? Value::of_flag(passes_test(name, subject, arguments))
                                      : call_method(name, subject, arguments);
  }

  Value call(const Node& node) {
    const Value callee = run(node.children.front());
    const Arguments arguments = arguments_of(node, 1);
    if (callee.kind != Kind::kMacro)
      fail_lacking(fmt::format("the function '{:.40}'", node.children.front().name));
    if (callee.text.empty()) return call_macro(*macros_[static_cast<std::size_t>(callee.number)], arguments);
    if (callee.text == "range") return range_of(arguments);
    if (callee.text == "raise_exception")
      throw Raised(fmt::format("it says: {:.200}", arguments.get(0).printed()));
    if (callee.text == "strftime_now")
      return arguments.limit(callee.text, 1), Value::of_text(clock_(arguments.get(0).string()));
    if (!arguments.listed.empty()) fail_lacking("a namespace of a map");
    namespaces_.push_back(arguments.named);
    return {Kind::kNamespace, static_cast<double>(namespaces_.size() - 1)};
  }

  // It sees the outermost names, and not its caller's.
  Value call_macro(const Node& macro, Arguments arguments) {
    const std::span parameters = std::span(macro.children).subspan(1);
    std::vector<Variables> callers(std::move_iterator(scopes_.begin() + 1),
                                   std::move_iterator(scopes_.end()));
    spend(callers.size() * sizeof(Variables));
    scopes_.resize(1);
    scopes_.emplace_back();
    for (const Node& parameter : parameters) scopes_.back()[parameter.name] = {};
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const std::string& name = parameters[i].name;
      spend(sizeof(Value) + name.size());
      Value given = i < arguments.listed.size() || arguments.named.contains(name)
                        ? arguments.get(i, name)
                        : run(parameters[i].children.front());
      scopes_.back()[name] = std::move(given);
      if (i >= arguments.listed.size()) arguments.named.erase(name);
    }
    arguments.limit(macro.name, parameters.size());
    Value text = run(macro.children.front());
    require_no_jump();
    scopes_.pop_back();
    std::ranges::move(callers, std::back_inserter(scopes_));
    return text;
  }

  Value in_scope(const Node& node) {
    scopes_.emplace_back();
    Value text = run(node);
    require_no_jump();
    scopes_.pop_back();
    return text;
  }

  Value body(const Node& node) {
    std::string text;
    for (auto part = node.children.begin(); part != node.children.end() && jump_.empty(); ++part)
      text += run(*part).printed();
    return Value::of_text(text);
  }

  void assign(const Node& target, const Value& value) {
    spend(value.bytes() + target.name.size());
    if (target.form == Form::kVariable) {
      scopes_.back()[target.name] = value;
    } else if (target.form == Form::kMember) {
      const Value owner = run(target.children.front());
      if (owner.kind != Kind::kNamespace)
        fail("it sets '{:.40}' of something that is no namespace", target.name);
      ++namespace_writes_;
      namespaces_[static_cast<std::size_t>(owner.number)][target.name] = value;
    } else {
      const std::vector<Value> items = value.items();
      if (items.size() != target.children.size())
        fail("it takes {} values for {}", items.size(), target.children.size());
      for (std::size_t i = 0; i < items.size(); ++i) assign(target.children[i], items[i]);
    }
  }

  static Value loop_state(const std::vector<Value>& items, std::size_t i) {
    const std::size_t left = items.size() - i;
    Value state = Value::of_map({{"index0", Value::of_count(i)},
                                 {"index", Value::of_count(i + 1)},
                                 {"revindex0", Value::of_count(left - 1)},
                                 {"revindex", Value::of_count(left)},
                                 {"first", Value::of_flag(i == 0)},
                                 {"last", Value::of_flag(left == 1)},
                                 {"length", Value::of_count(items.size())},
                                 {"previtem", i > 0 ? items[i - 1] : Value()},
                                 {"nextitem", left > 1 ? items[i + 1] : Value()}});
    state.kind = Kind::kLoop;
    return state;
  }

  Value loop(const std::vector<Node>& parts) {
    std::vector<Value> items = run(parts[1]).items();
    scopes_.emplace_back();
    const std::uint64_t reads = namespace_reads_;
    const std::uint64_t writes = namespace_writes_;
    std::erase_if(items, [&](const Value& item) {
      assign(parts[0], item);
      return parts[2].form != Form::kAbsent && !run(parts[2]).is_true();
    });
    // Jinja tests each item only when its turn comes.
    const bool may_choose_anew = namespace_reads_ != reads;
    std::string text;
    for (std::size_t i = 0; i < items.size(); ++i) {
      // What one turn sets is gone in the next.
      scopes_.back() = {{"loop", loop_state(items, i)}};
      spend(scopes_.back()["loop"].bytes());
      assign(parts[0], items[i]);
      text += run(parts[3]).text;
      if (parts[4].form != Form::kAbsent) require_no_jump();
      if (std::exchange(jump_, "") == "break") break;
    }
    if (may_choose_anew && namespace_writes_ != writes) fail_lacking("a loop that changes its own condition");
    scopes_.pop_back();
    return items.empty() ? in_scope(parts[4]) : Value::of_text(text);
  }

  std::vector<Variables> scopes_;
  std::vector<Variables> namespaces_;
  std::vector<const Node*> macros_;
  const Clock& clock_;
  std::string jump_;
  std::uint64_t& work_;
  std::uint64_t last_work_;
  std::uint64_t namespace_reads_ = 0;
  std::uint64_t namespace_writes_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string render(const Node& whole, Variables variables, const Clock& clock, std::uint64_t& work) {
  return Renderer(std::move(variables), clock, work).whole(whole);
}

}  // namespace weigh::jinja
