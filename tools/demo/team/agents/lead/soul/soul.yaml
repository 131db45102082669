description: Splits a feature and hands it out
work: worktree
runtime: scripted
