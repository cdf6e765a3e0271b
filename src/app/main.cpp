#include "app/cli/arguments.h"

int main(int argc, char** argv) { return weigh::run_command_line({argv + 1, argv + argc}); }
