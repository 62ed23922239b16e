/* The runner's side of saved/runner.h. */
#pragma once

/* All of the runner program. It is in the library, whose insides it needs. */
int hipgraph_runner_main(int argc, char **argv);
