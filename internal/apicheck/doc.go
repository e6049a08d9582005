// Package apicheck compares the module's exported API with api.txt, so that a
// change that would break a user's program fails the build.
package apicheck
