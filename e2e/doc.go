// Package e2e tests the commands as real processes. It has only tests.
package e2e
