name: shop
runtimes:
  scripted: {command: [sh, scripts/agent.sh]}
