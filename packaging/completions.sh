#!/bin/sh
# Writes the shells' completion scripts to completions/, for the archives and the .deb.
set -eu
mkdir -p completions
for pair in bash:bash zsh:zsh fish:fish powershell:ps1; do
	# The release's own flags, so that its build finds every package compiled.
	CGO_ENABLED=0 go run -trimpath ./cmd/patchbay completion "${pair%:*}" >"completions/patchbay.${pair#*:}"
done
