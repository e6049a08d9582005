// Package script compiles and runs the Starlark in a graph: nodes, routers,
// reducers and the small expressions that shape requests and triggers.
//
// A [Script] is compiled once and is safe for concurrent use. JSON values go in
// and come out; no Starlark value leaves the package.
//
// Starlark counts only bytecode instructions, and one instruction can allocate
// gigabytes. So [Compile] rewrites the syntax tree to pass the operands of
// costly operations through guards, which charge the call's meter for the work
// before it is done. The bounds stop mistakes; they are not a sandbox.
package script
