// Package intercept lets the embedded DuckDB read sparse files.
//
// DuckDB's C API cannot add a file system, and the one for S3 is an extension that it would have to
// download. But DuckDB is linked statically and reads Parquet with pread, so the linker's --wrap
// sends those calls here. Until [Start] they cost one test of a flag, and only a program that
// imports an object store's driver is linked this way.
package intercept
