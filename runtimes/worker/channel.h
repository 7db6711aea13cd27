// The pipes to the harness: standard input and output.
#pragma once

#include "runtimes/host/frames.h"

namespace sealbench::channel {

// Empty, or false, once the harness has gone.
inline std::optional<std::string> receive() { return receive_frame(STDIN_FILENO); }
inline bool send(const Message& message) { return send_frame(STDOUT_FILENO, message); }

}  // namespace sealbench::channel
