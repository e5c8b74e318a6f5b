# Archives, checksums and a .deb. docs/install.md says how to make a release.
version: 2
project_name: patchbay

before:
  hooks:
    - sh packaging/completions.sh

builds:
  - main: ./cmd/patchbay
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X {{ .ModulePath }}/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    wrap_in_directory: true
    files: [LICENSE, README.md, CONTRIBUTING.md, docs/*.md, docs/images/*, completions/*]

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot.g{{ .ShortCommit }}"

nfpms:
  - formats: [deb]
    file_name_template: "{{ .PackageName }}_{{ .Version }}_{{ .Arch }}"
    homepage: https://github.com/patchbay-mcp/patchbay
    maintainer: The Patchbay project
    description: |-
      Many MCP servers behind one endpoint, with an audit trail
      Patchbay merges the tools, prompts and resources of Model Context Protocol
      servers, routes each call, and records it.
    section: net
    priority: optional
    dependencies: [ca-certificates, init-system-helpers, passwd, procps]
    suggests: [npm]
    mtime: "{{ .CommitDate }}"
    contents:
      - {src: packaging/deb/patchbay.service, dst: /usr/lib/systemd/system/patchbay.service, file_info: {mode: 0644}}
      - {src: packaging/deb/patchbay.yaml, dst: /etc/patchbay/patchbay.yaml, type: config, file_info: {mode: 0644}}
      - {src: completions/patchbay.bash, dst: /usr/share/bash-completion/completions/patchbay, file_info: {mode: 0644}}
      - {src: completions/patchbay.zsh, dst: /usr/share/zsh/vendor-completions/_patchbay, file_info: {mode: 0644}}
      - {src: completions/patchbay.fish, dst: /usr/share/fish/vendor_completions.d/patchbay.fish, file_info: {mode: 0644}}
      - {src: LICENSE, dst: /usr/share/doc/patchbay/copyright, file_info: {mode: 0644}}
      - {src: README.md, dst: /usr/share/doc/patchbay/README.md, file_info: {mode: 0644}}
      - {src: CONTRIBUTING.md, dst: /usr/share/doc/patchbay/CONTRIBUTING.md, file_info: {mode: 0644}}
      - {src: docs/*.md, dst: /usr/share/doc/patchbay/docs, file_info: {mode: 0644}}
      - {src: docs/images/*, dst: /usr/share/doc/patchbay/docs/images, file_info: {mode: 0644}}
    scripts:
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
      postremove: packaging/deb/postrm

release:
  github: {owner: patchbay-mcp, name: patchbay}
  draft: true
  prerelease: auto
