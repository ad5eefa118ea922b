// Each subcommand has a file of its own, and a function that adds it to the command line.
#pragma once

#include "command.h"

namespace tercel {
struct SquadReport;
}

namespace tercel::cli {

void add_bench(Command root);
void add_eval(Command root);
void add_inspect(Command root);
void add_pull(Command root);
void add_qa(Command root);
void add_run(Command root);
void add_verify(Command root);

/// The result of both `eval squad` and `qa --squad`.
void print_squad_report(const SquadReport& report, bool json);

}  // namespace tercel::cli
