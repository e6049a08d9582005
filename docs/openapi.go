// Package docs holds the parts of the manual that the programs also serve.
package docs

import _ "embed" // for OpenAPI

// OpenAPI describes the HTTP API, in YAML.
//
//go:embed openapi.yaml
var OpenAPI string
