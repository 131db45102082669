description: Reads one commit
work: attached
runtime: scripted
