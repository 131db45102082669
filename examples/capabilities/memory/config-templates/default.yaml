# Every soul keeps what its instances learn in one MEMORY.md.
capabilities:
  layers:
    knowledge:
      capability: example.memory
      from: installed
