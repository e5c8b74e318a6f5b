package config

import _ "embed" // for Schema

// Schema is the JSON Schema of a file that was written for Patchbay. It is for editors; the loader does not use it.
//
//go:embed schema.json
var Schema string
