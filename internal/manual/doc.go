// Package manual has only a test, which runs the manual's console blocks: the commands that need a
// server or a GPU. scripts/install-test runs the sh blocks, which need neither.
package manual
