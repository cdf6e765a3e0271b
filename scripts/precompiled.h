// The headers that nearly every file needs. scripts/lint has them parsed once, which saves a third of its
// time.
#include "like_macos.h"
// That one comes first.
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>
