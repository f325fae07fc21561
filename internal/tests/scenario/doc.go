// Package scenario holds only tests. Each tells one incident: the daemon's real
// code and the real SDK meet the sandbox, in virtual time, and the outcome is
// judged from the sandbox's own record.
package scenario
