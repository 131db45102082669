startup:
  setupWizard: false
