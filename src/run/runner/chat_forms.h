// Fits a chat's tools, calls, results and reasoning to what a template has a place for.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "read/dataset/sample.h"

namespace weigh {

// Gives an empty text for a chat that the template refuses.
using RenderChats = std::function<std::vector<std::string>(std::span<const std::vector<ChatMessage>>)>;

// What the template would drop is first written into the messages' texts, with a warning.
std::vector<std::string> render_whole_chats(std::span<const std::vector<ChatMessage>> chats,
                                            const RenderChats& render, std::vector<std::string>& warnings);

// With nothing but roles and texts, which hold all the rest.
std::vector<ChatMessage> as_plain_chat(std::span<const ChatMessage> chat);

}  // namespace weigh
