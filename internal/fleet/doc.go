// Package fleet holds the tests that its packages store, lease and roster share.
// One contract runs against both the sandbox and moto; the tests of faults and
// of timing need the sandbox's virtual clock.
package fleet
