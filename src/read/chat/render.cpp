#include "read/chat/render.h"

#include <utility>

#include "base/core/error.h"
#include "read/chat/builtins.h"

namespace weigh::jinja {
namespace {

constexpr std::uint64_t kMostWork = 64 * kMostValueBytes;  // in bytes of the values that are made
constexpr int kDeepestRun = 2 * kMostNesting;

class Renderer {
 public:
  Renderer(Variables variables, const Clock& clock) : scopes_{std::move(variables)}, clock_(clock) {
    scopes_.front()["strftime_now"] = {Kind::kMacro};
  }

  Value run(const Node& node) {
    if (++depth_ > kDeepestRun) fail("it calls itself too deeply");
    Value value = value_of(node);
    --depth_;
    // A text may be gone through by its characters, each of which is a value.
    work_ += value.bytes() + 8 * value.text.size();
    if (work_ > kMostWork) fail("it runs too long");
    return value;
  }

 private:
  Value value_of(const Node& node) {
    const std::vector<Node>& parts = node.children;
    switch (node.form) {
      case Form::kAbsent:
      case Form::kLiteral:
        return node.value;
      case Form::kVariable:
        return look_up(node.name);
      case Form::kList:
      case Form::kMap:
        return Value::of_parts(node.form == Form::kList ? Kind::kList : Kind::kMap,
                               arguments_of(node, 0).listed);
      case Form::kMember:
        return member(run(parts[0]), Value::of_text(node.name));
      case Form::kIndex:
      case Form::kSlice:
        return subscript(arguments_of(node, 0));
      case Form::kOperation:
        return operation(node);
      case Form::kCall:
        return call(parts[0], arguments_of(node, 1));
      case Form::kFilter:
        return apply_filter(node.name, run(parts[0]), arguments_of(node, 1));
      case Form::kTest:
        return Value::of_flag(passes_test(node.name, run(parts[0]), arguments_of(node, 1).get(0)));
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
        macros_.push_back(&node);
        scopes_.back()[node.name] = {Kind::kMacro, static_cast<double>(macros_.size() - 1)};
        return {};
      case Form::kJump:
        jump_ = node.name;
        return {};
      default:
        fail("it uses '{}', which weigh lacks", node.name);
    }
  }

  Value look_up(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return {};
  }

  Value member(const Value& owner, const Value& key) {
    if (owner.kind == Kind::kUndefined)
      fail("it reads '{:.40}' of something that is not defined", key.printed());
    return owner.kind == Kind::kNamespace ? namespaces_[static_cast<std::size_t>(owner.number)][key.text]
                                          : owner.at(key);
  }

  Value subscript(const Arguments& parts) {
    return parts.listed.size() == 2 ? member(parts.get(0), parts.get(1))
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
    if (node.name != "and" && node.name != "or") return operate(node.name, left, run(node.children.back()));
    return left.is_true() == (node.name == "or") ? left : run(node.children.back());
  }

  Value call(const Node& callee, const Arguments& arguments) {
    if (callee.form == Form::kMember)
      return call_method(callee.name, run(callee.children.front()), arguments);
    if (const Value known = run(callee); known.kind == Kind::kMacro) {
      const Node* macro = macros_[static_cast<std::size_t>(known.number)];
      return macro != nullptr ? call_macro(*macro, arguments) : Value::of_text(clock_(arguments.get(0).text));
    }
    if (callee.name == "range") return range_of(arguments);
    if (callee.name == "raise_exception") fail("it says: {:.200}", arguments.get(0).printed());
    if (callee.name != "namespace") fail("it calls '{:.40}', which weigh lacks", callee.name);
    namespaces_.push_back(arguments.named);
    return {Kind::kNamespace, static_cast<double>(namespaces_.size() - 1)};
  }

  Value call_macro(const Node& macro, const Arguments& arguments) {
    Variables own;
    for (std::size_t i = 1; i < macro.children.size(); ++i) {
      const Node& parameter = macro.children[i];
      const Value given = arguments.get(i - 1, parameter.name);
      own[parameter.name] = given.kind != Kind::kUndefined ? given : run(parameter.children.front());
    }
    scopes_.push_back(std::move(own));
    Value text = run(macro.children.front());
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
    if (target.form == Form::kVariable) {
      scopes_.back()[target.name] = value;
    } else if (target.form == Form::kMember) {
      const Value owner = run(target.children.front());
      if (owner.kind != Kind::kNamespace)
        fail("it sets '{:.40}' of something that is no namespace", target.name);
      namespaces_[static_cast<std::size_t>(owner.number)][target.name] = value;
    } else {
      for (std::size_t i = 0; i < target.children.size(); ++i)
        assign(target.children[i], value.at(Value::of_count(i)));
    }
  }

  static Value loop_state(const std::vector<Value>& items, std::size_t i) {
    const std::size_t left = items.size() - i;
    return Value::of_map({{"index0", Value::of_count(i)},
                          {"index", Value::of_count(i + 1)},
                          {"revindex0", Value::of_count(left - 1)},
                          {"revindex", Value::of_count(left)},
                          {"first", Value::of_flag(i == 0)},
                          {"last", Value::of_flag(left == 1)},
                          {"length", Value::of_count(items.size())},
                          {"previtem", i > 0 ? items[i - 1] : Value()},
                          {"nextitem", left > 1 ? items[i + 1] : Value()}});
  }

  Value loop(const std::vector<Node>& parts) {
    std::vector<Value> items = run(parts[1]).items();
    scopes_.emplace_back();
    std::erase_if(items, [&](const Value& item) {
      assign(parts[0], item);
      return parts[2].form != Form::kAbsent && !run(parts[2]).is_true();
    });
    std::string text;
    for (std::size_t i = 0; i < items.size(); ++i) {
      // What one turn sets is gone in the next.
      scopes_.back() = {{"loop", loop_state(items, i)}};
      work_ += scopes_.back()["loop"].bytes();
      assign(parts[0], items[i]);
      text += run(parts[3]).text;
      if (std::exchange(jump_, "") == "break") break;
    }
    scopes_.pop_back();
    return items.empty() ? run(parts[4]) : Value::of_text(text);
  }

  std::vector<Variables> scopes_;
  std::vector<Variables> namespaces_;
  std::vector<const Node*> macros_ = {nullptr};  // which stands for strftime_now
  const Clock& clock_;
  std::string jump_;
  std::uint64_t work_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string render(const Node& whole, Variables variables, const Clock& clock) {
  return Renderer(std::move(variables), clock).run(whole).text;
}

}  // namespace weigh::jinja
