name: shop
runtimes:
  scripted: {command: [sh, scripts/agent.sh]}
capabilities:
  layers:
    knowledge: {capability: oats.okf}
    messaging: {capability: oats.mail}
    tasks: {capability: oats.tasks}
