name: memory-harvest
description: Judges an instance's notes and writes what lasts into its soul
work: worktree
