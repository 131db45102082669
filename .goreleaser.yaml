# `make dist` runs this, once it has built the web app, the completions and the notices.
version: 2
project_name: oats

snapshot:
  version_template: "{{ .Env.OATS_VERSION }}"

builds:
  - main: ./cmd/oats
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*.md
      - docs/**/*
      - {src: bin/NOTICES, strip_parent: true}
      - {src: bin/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The OATS authors <maintainers@oats.example>
    description: Run teams of coding agents
    license: MIT
    section: devel
    dependencies: ["git (>= 1:2.31)"]
    suggests: [tmux, openssh-client, libnotify-bin]
    contents:
      - {src: bin/completions/oats.bash, dst: /usr/share/bash-completion/completions/oats}
      - {src: bin/completions/oats.zsh, dst: /usr/share/zsh/vendor-completions/_oats}
      - {src: bin/completions/oats.fish, dst: /usr/share/fish/vendor_completions.d/oats.fish}
      - {src: LICENSE, dst: /usr/share/doc/oats/copyright}
      - {src: bin/NOTICES, dst: /usr/share/doc/oats/NOTICES}
      - {src: README.md, dst: /usr/share/doc/oats/README.md}
      - {src: CHANGELOG.md, dst: /usr/share/doc/oats/CHANGELOG.md}
      - {src: docs, dst: /usr/share/doc/oats/docs, type: tree}

checksum:
  name_template: checksums.txt

release:
  disable: true
