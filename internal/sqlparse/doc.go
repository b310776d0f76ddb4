// Package sqlparse reads SQL text without running it.
//
// Most questions about a statement are answered from its tokens, at far less cost than a parse: where it
// ends ([Statements]), which tables it names ([TableNames]), what it changes ([Changes]) and where it holds a
// query ([FrameOf]). For the rest DuckDB parses it, and a [Node] is the tree that DuckDB gives.
package sqlparse
