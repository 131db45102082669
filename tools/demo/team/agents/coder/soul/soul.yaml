description: Writes one part of a feature
work: worktree
runtime: scripted
