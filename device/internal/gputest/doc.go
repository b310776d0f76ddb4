// Package gputest holds only tests: those of the whole engine that steer or read the simulated GPU.
// The simulator's plan of failures and its counts belong to the process, so they run one at a time.
package gputest
