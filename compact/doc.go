// Package compact maintains a lake. It decides which rows to flush, compact or expire, which keeps reads quick
// and the lake's size bounded. Programs call it through the methods Flush, Compact, Checkpoint and Check
// of trickle.Lake.
//
// No maintenance changes what a retained snapshot holds, a row's id, or a delta. Each step is one commit
// of its own, so work that is cancelled or killed leaves the steps before it done, and the rest for
// the next time. Readers and writers carry on meanwhile.
package compact
