#include "base/core/error.h"

#include "base/core/secrets.h"

namespace weigh {

Error::Error(ErrorKind kind, const std::string& message)
    : std::runtime_error(without_secrets(message)), kind_(kind) {}

}  // namespace weigh
