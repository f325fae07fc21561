// Package drainsim runs the daemons of one group through random notices and faults, in virtual
// time. It judges them by which hosts really serve.
package drainsim
