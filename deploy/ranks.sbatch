#!/bin/bash
# 32 MPI ranks on each node share its GPU, without root: sbatch ranks.sbatch PROGRAM [ARGUMENT...]
# The first rank on a node starts this job's daemon there, and it ends with the last.
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=32
#SBATCH --gres=gpu:1
exec srun hipgraph run --shared -- "$@"
