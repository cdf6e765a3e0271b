#include "read/dataset/dataset.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/core/text.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace weigh {
namespace {

Dataset read(const std::string& name, const std::string& content, const std::string& field = "") {
  const ScratchFolder folder;
  return read_dataset({folder.write(name, content), field, 64 * kKiB, kKiB});
}

// "text|role:content,role:content"
std::string shown(const Dataset& dataset) {
  std::vector<std::string> passages;
  for (const Passage& passage : dataset.passages) {
    std::vector<std::string> turns;
    turns.reserve(passage.chat.size());
    for (const ChatMessage& message : passage.chat) turns.push_back(message.role + ":" + message.content);
    passages.push_back(passage.text + join(turns, ","));
  }
  return join(passages, "|");
}

TEST(Dataset, TakesRowsAsPeopleSaveThem) {
  const auto cases = std::to_array<std::array<std::string, 4>>({
      {"a.jsonl",
       R"({"id": 1, "text": "\u0414\u0430\n\"}"})"
       "\r\n\r\n"
       R"({"text": "b"})",
       "text", "Да\n\"}|b"},
      {"piped",
       R"({"text": "a"})"
       "\n"
       R"({"text": "b"})",
       "text", "a|b"},
      {"a.json", "[\n {\n \"Text\": \"a\"\n },\n {\"Text\": \"b\"}\n]", "text", "a|b"},
      {"a.json", R"({"version": "1", "data": [{"content": "a"}, {"content": "b"}]})", "content", "a|b"},
      {"a.json", R"(["a", "b"])", "", "a|b"},
      {"a.jsonl", R"({"url": "http://x", "review": "a b"})", "review", "a b"},
      {"a.jsonl", R"({"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}]})",
       "messages", "user:a"},
      {"a.jsonl", R"({"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]})",
       "conversations", "user:a,assistant:b"},
      {"a.json",
       R"([{"instruction": "a", "input": "b", "output": "c"}, {"instruction": "d", "input": "", "output": "e"}])",
       "instruction+input+output", "user:a\n\nb,assistant:c|user:d,assistant:e"},
      {"a.json", R"([[{"role": "user", "content": "a"}], [{"role": "user", "content": "b"}]])", "",
       "user:a|user:b"},
      {"a.jsonl",
       R"([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}])"
       "\n"
       R"([{"role": "user", "content": "c"}])",
       "", "user:a,assistant:b|user:c"},
      {"a.csv", "\xef\xbb\xbfid,text\r\n1,\"a, \"\"b\"\"\r\nc\"\r\n2,5\" nail\r\n", "text",
       "a, \"b\"\nc|5\" nail"},
      {"a.csv", "sep=;\nid;text\n1;a\n", "text", "a"},
      {"a.json", R"({"id": {"2": 1, "10": 2}, "text": {"2": "a", "10": "b"}})", "text", "a|b"},
      {"a.jsonl", R"({"messages": "[\n {\"role\": \"user\", \"content\": \"a\"}]"})", "messages", "user:a"},
      {"log.txt", R"({"level": "info"} started)", "", R"({"level": "info"} started)"},
      {"a.csv", "id;text\n1;a, b\n", "text", "a, b"},
      {"a.csv", "\"id\",\"text\"\n\"1\",\"\"\"a\"\"\"\n", "text", "\"a\""},
      {"a.csv", "\nid,text,,\n,,,\n1, a,,\n\n2,b", "text", " a|b"},
      {"a.tsv", "text\tid\n\"Yes\" he said\t1\nb\t2\n", "text", "Yes\" he said|b"},
      {"a.json", R"({"ids": [1, 2, 3], "result": {"rows": [{"text": "a"}, {"text": "b"}]}})", "text", "a|b"},
      {"a.tsv", "question\tanswer\na\tb", "question+answer", "user:a,assistant:b"},
      {"a.txt", "{ not JSON }\n", "", "{ not JSON }\n"},
  });
  for (const auto& [name, content, field, passages] : cases) {
    const Dataset dataset = read(name, content);
    EXPECT_EQ(dataset.field, field) << content;
    EXPECT_EQ(shown(dataset), passages) << content;
  }
}

TEST(Dataset, TakesTheFieldThatIsNamed) {
  const std::string row = R"({"text": "a", "pair": {"ru": "b"}})";
  EXPECT_EQ(shown(read("a.jsonl", row, "pair.ru")), "b");
  EXPECT_TRUE(fails_with([&] { read("a.jsonl", row, "txet"); }, {"txet", "pair, text"}));
}

TEST(Dataset, NamesWhatIsWrong) {
  EXPECT_TRUE(
      fails_with([] { read("a.jsonl", R"({"left": "a b", "right": "c d"})"); }, {"left, right", "--field"}));
  EXPECT_TRUE(fails_with([] { read("a.jsonl", "{\"text\": \"a\"}\n{\"text\": a}\n"); }, {"line 2"}));
  EXPECT_TRUE(fails_with([] { read("a.jsonl", "{\"text\": \"a\"}\n{\"text\": \"b"); }, {"line 2"}));
  EXPECT_TRUE(fails_with([] { read("a.csv", "id,text\n1,a, b\n"); }, {"line 2", "quotes"}));
  EXPECT_TRUE(fails_with([] { read("a.csv", "id,text\n1,\"a\nb\"\n2,\"c\n"); }, {"line 4", "closed"}));
  EXPECT_TRUE(fails_with([] { read("a.csv", "Export\nid,text\n1,a\n"); }, {"line 2", "names"}));
  EXPECT_TRUE(fails_with([] { read("a.csv", "1,a b\n2,c d\n"); }, {"--field"}));
  EXPECT_TRUE(fails_with([] { read("a.csv", "messages\n[{'role': 'user'}]\n"); }, {"Python"}));
  EXPECT_TRUE(fails_with([] { read("a.parquet", "PAR1\x15\x04\xff"); }, {"Parquet", "python -c"}));
  EXPECT_TRUE(fails_with([] { read("a.gz", "\x1f\x8b\x08"); }, {"gzip"}));
  EXPECT_EQ(read("a.jsonl", R"({"text": "a"} {"text": null})").warnings.size(), 1);
}

TEST(Dataset, TakesAFoldersDataAndNamesWhatItLeavesOut) {
  const ScratchFolder folder;
  folder.write("dataset_train.jsonl", R"({"text": "a"})");
  folder.write("more/b.txt", "b");
  folder.write("dataset_info.json", R"({"text": "c"})");
  folder.write("notes.docx", "PK\x03\x04\xff");
  const Dataset dataset = read_dataset({folder.path(), "", kKiB, kKiB});
  EXPECT_EQ(shown(dataset), "a|b");
  EXPECT_TRUE(contains(dataset.warnings.at(0), "notes.docx"));
}

TEST(Dataset, KeepsToolsAndReasoningInEveryFormat) {
  for (
      const char* row : {
          R"({"tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}], "messages": [
               {"role": "user", "content": "ask"},
               {"role": "assistant", "content": null, "reasoning_content": "think",
                "tool_calls": [{"id": "7", "function": {"name": "f", "arguments": "{\"a\":1}"}}]},
               {"role": "tool", "tool_call_id": "7", "content": {"b": 2}}]})",
          R"({"tools": [{"name": "f", "input_schema": {}}], "messages": [{"role": "user", "content": "ask"},
               {"role": "assistant", "content": [{"type": "thinking", "thinking": "think"},
                                                 {"type": "tool_use", "id": "7", "name": "f", "input": {"a": 1}}]},
               {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "7", "content": "{\"b\":2}"}]}]})",
          R"({"tools": "[{\"name\": \"f\", \"parameters\": {}}]", "conversations": [{"from": "human", "value": "ask"},
               {"from": "function_call", "thinking": "think", "value": "{\"name\": \"f\", \"arguments\": {\"a\": 1}}"},
               {"from": "observation", "value": "{\"b\":2}"}]})"}) {
    const Dataset dataset = read("a.json", row);
    ASSERT_EQ(shown(dataset), R"(user:ask,assistant:,tool:{"b":2})") << row;
    const std::vector<ChatMessage>& chat = dataset.passages.at(0).chat;
    EXPECT_TRUE(chat[0].tools.at(0).starts_with(R"({"name":"f",)"));
    EXPECT_TRUE(chat[0].tools.at(0).ends_with(R"("parameters":{}})"));
    EXPECT_EQ(chat[1].reasoning, "think");
    EXPECT_EQ(chat[1].calls.at(0).name + chat[1].calls.at(0).arguments, R"(f{"a":1})");
    EXPECT_EQ(chat[2].call_id, chat[1].calls.at(0).id);
    EXPECT_EQ(chat[2].tool_name, "f");
  }
}

TEST(Dataset, GivesTheSameRowsWhenALongObjectHoldsThem) {
  std::vector<std::string> rows;
  std::vector<std::string> cells;
  std::vector<std::string> numbers;
  for (int row = 0; row < 40'000; ++row) {
    const std::string text = fmt::format(R"("row {}, with ] and \" and enough words to be long")", row);
    rows.push_back(fmt::format(R"({{"tags": ["a", "b"], "text": {}}})", text));
    cells.push_back(fmt::format(R"("{}": {})", row, text));
    numbers.push_back(fmt::format(R"("{:040}")", row));
  }
  const std::string list = "[" + join(rows, ",\n") + "]";
  const std::string column = "{" + join(cells, ",") + "}";
  const std::string expected = shown(read("a.json", list));
  for (const std::string& whole : {R"({"version": 1, "data": )" + list + R"(, "more": [{"text": "x"}]})",
                                   R"({"ids": [)" + join(numbers, ",") + R"(], "a": {"b": )" + list + "}}",
                                   fmt::format(R"({{"id": {0}, "text": {0}, "label": {0}}})", column)})
    EXPECT_TRUE(shown(read("a.json", whole)) == expected) << whole.substr(0, 30);
  EXPECT_TRUE(fails_with([&] { read("a.json", R"({"data": )" + list + "}", "txet"); }, {"tags, text"}));
}

TEST(Dataset, TakesALongFirstRowAsARow) {
  const std::string list = join(std::vector<std::string>(200'000, R"("a sentence")"), ",");
  const Dataset dataset = read("a.jsonl", R"({"sentences": [)" + list + R"(], "text": "a"})" + "\n" +
                                              R"({"sentences": [], "text": "b"})");
  EXPECT_TRUE(shown(dataset) == "a|b");
  EXPECT_EQ(dataset.field, "text");
  EXPECT_TRUE(dataset.warnings.empty());
}

// The larger is read by jumps.
TEST(Dataset, SamplesAllOfALongFileInBoundedMemory) {
  for (const int rows : {100'000, 1'500'000}) {
    std::string content;
    for (int row = 0; row < rows; ++row) content += fmt::format("{{\"text\": \"{:040}\"}}\n", row);
    const Dataset dataset = read("a.jsonl", content);
    std::array<double, 10> tenths{};
    double odd = 0;
    for (const Passage& passage : dataset.passages) {
      tenths.at(std::stoi(passage.text) / (rows / 10)) += 1;
      odd += std::stoi(passage.text) % 2;
    }
    const auto kept = static_cast<double>(dataset.passages.size());
    EXPECT_LE(kept * 40, 128 * kKiB);
    EXPECT_GT(std::ranges::min(tenths), 0.08 * kept);
    EXPECT_NEAR(odd / kept, 0.5, 0.05);
    EXPECT_NEAR(kept / dataset.share, rows, 0.05 * rows);
  }
}

}  // namespace
}  // namespace weigh
