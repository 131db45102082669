version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forcetypeassert
    - funlen
    - gochecknoinits
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # A file that was written to has its Close checked by hand.
      exclude-functions:
        - os.Remove
        - os.RemoveAll
        - fmt.Fprintf
        - fmt.Fprintln
    funlen: {lines: 70, statements: 55}
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming
    depguard:
      rules:
        only-main-wires-services:
          files: ["**/pkg/**", "**/internal/**", "**/tools/**", "**/capabilities/**"]
          deny:
            - {pkg: oats.example/oats/services, desc: reach a service over the bus}
        cli-has-no-domain-logic:
          files: ["**/internal/cli/**"]
          deny:
            - {pkg: oats.example/oats/internal/git, desc: ask a service}
            - {pkg: oats.example/oats/internal/yamlfile, desc: ask a service}
            - {pkg: oats.example/oats/internal/service, desc: use pkg/client}
        contract-stands-alone:
          files: ["**/pkg/events/**"]
          deny:
            - {pkg: oats.example/oats/internal, desc: the contract depends on nothing of ours}
        examples-use-only-pkg:
          files: ["**/examples/**"]
          deny:
            - {pkg: oats.example/oats/internal, desc: use pkg/}
            - {pkg: oats.example/oats/services, desc: use pkg/}
        # In each of these the longer prefix wins: a service may import its own packages only.
        resolver:
          files: ["**/services/resolver/**"]
          list-mode: lax
          allow: [oats.example/oats/services/resolver]
          deny: [{pkg: oats.example/oats/services, desc: a service never imports another}]
        lifecycle:
          files: ["**/services/lifecycle/**"]
          list-mode: lax
          allow: [oats.example/oats/services/lifecycle]
          deny: [{pkg: oats.example/oats/services, desc: a service never imports another}]
        sessions:
          files: ["**/services/sessions/**"]
          list-mode: lax
          allow: [oats.example/oats/services/sessions]
          deny: [{pkg: oats.example/oats/services, desc: a service never imports another}]
        scheduler:
          files: ["**/services/scheduler/**"]
          list-mode: lax
          allow: [oats.example/oats/services/scheduler]
          deny: [{pkg: oats.example/oats/services, desc: a service never imports another}]
        fleet:
          files: ["**/services/fleet/**"]
          list-mode: lax
          allow: [oats.example/oats/services/fleet]
          deny: [{pkg: oats.example/oats/services, desc: a service never imports another}]
        operations:
          files: ["**/services/operations/**"]
          list-mode: lax
          allow: [oats.example/oats/services/operations]
          deny: [{pkg: oats.example/oats/services, desc: a service never imports another}]
  exclusions:
    rules:
      - {linters: [errcheck], source: '^\s*defer .*\.Close\(\)'}
      - {linters: [forcetypeassert, funlen, noctx], path: _test\.go}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [oats.example]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
