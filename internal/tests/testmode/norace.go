//go:build !race

package testmode

// Sampling says that sweeps run only in part.
const Sampling = false
